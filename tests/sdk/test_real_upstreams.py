"""Real clients in front, real servers behind, and a fault in between."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from simulator import Simulator
from simulator.grading import Target
from tests.harness import environments
from tests.sdk.conftest import TIMEOUT, Meeting

SERVERS = ["memory", "filesystem", "everything", "python-sdk"]
CLIENTS = ["python-v2", "typescript-v1"]


def node_server(name, *arguments):
    return [
        environments.node(),
        environments.node_modules("peers") / f"@modelcontextprotocol/{name}/dist/index.js",
        *arguments,
    ]


@contextmanager
def python_sdk_server():
    command = [environments.python("python-v2"), environments.ROOT / "benchmarks/peers/python_sdk.py", "http"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


@pytest.fixture(params=SERVERS)
def real(request, tmp_path, monkeypatch):
    """Gives the upstream, a call that writes "lamp", and one whose reply then holds it."""
    if request.param == "memory":
        monkeypatch.setenv("MEMORY_FILE_PATH", str(tmp_path / "memory.jsonl"))
        entities = [{"name": "lamp", "entityType": "item", "observations": []}]
        write = {"call": "create_entities", "arguments": {"entities": entities}}
        yield node_server("server-memory"), write, {"call": "read_graph"}
    elif request.param == "filesystem":
        path = {"path": str(tmp_path / "note.txt")}
        write = {"call": "write_file", "arguments": path | {"content": "lamp"}}
        yield node_server("server-filesystem", tmp_path), write, {"call": "read_text_file", "arguments": path}
    elif request.param == "everything":
        echo = {"call": "echo", "arguments": {"message": "lamp"}}
        yield node_server("server-everything", "stdio"), echo, echo
    else:
        with python_sdk_server() as url:
            yield url, *[{"call": "echo", "arguments": {"text": "lamp"}}] * 2


def meet_in_front(clients, client, upstream, profile, actions, **params):
    with Simulator(profile, params=params, upstream=upstream) as server:
        played = clients.play(client, Target("http", server.url), actions, TIMEOUT)
        assert server.unfired() == {}
    return Meeting(*played, list(server.journal))


@pytest.mark.parametrize("client", CLIENTS)
def test_what_was_written_before_an_expiry_is_read_after_it(clients, client, real):
    upstream, write, read = real
    actions = ["connect", {"list": "tools"}, write, read, read, "reconnect", read]
    met = meet_in_front(clients, client, upstream, "session-expiry", actions)

    assert met.outcomes == ["ok", "ok", "ok", "ok", "error", "ok", "ok"]
    assert write["call"] in met.results[0] and "list_customers" not in met.results[0]
    assert "lamp" in json.dumps(met.results[-1])
    assert [each["rule"] for each in met.entries("session", event="expired")] == ["expire"]


# The Python SDK does not survive a reset connection.
@pytest.mark.parametrize(
    ("client", "profile"), [("python-v2", "lost-reply:gateway-timeout"), ("typescript-v1", "lost-reply")]
)
def test_a_call_whose_reply_is_lost_has_still_happened_once(clients, client, profile, real):
    upstream, write, read = real
    actions = ["connect", {"list": "tools"}, write, "reconnect", read]
    met = meet_in_front(clients, client, upstream, profile, actions, tool=write["call"])

    assert met.outcomes == ["ok", "ok", "error", "ok", "ok"]
    assert "lamp" in json.dumps(met.results[-1])
    assert [each["name"] for each in met.entries("execution")] == [write["call"], read["call"]]
