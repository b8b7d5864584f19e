"""`record`, in front of a second simulator."""

import os
import signal
import subprocess
import sys

import httpx
import pytest

from simulator import Simulator
from simulator.cli import main
from simulator.profile.reading import parse
from simulator.runtime.shell import shell_command
from tests.harness.memory import Bench
from tests.harness.processes import COMMAND, PATIENCE, serving

pytestmark = pytest.mark.slow

KEY = "sk_live_8d7c6b5a4f3e"
CLIENT = """
import asyncio, sys
from simulator.host import Client
async def main():
    async with Client(sys.argv[1]) as client:
        await client.call("echo", {"text": sys.argv[2]})
asyncio.run(main())
sys.exit(int(sys.argv[3]))
"""


def client(url, text="hello", status=0):
    return [sys.executable, "-c", CLIENT, url, text, str(status)]


def record(*arguments, **options):
    argv = [*COMMAND, "record", *map(str, arguments)]
    return subprocess.run(argv, capture_output=True, encoding="utf-8", timeout=PATIENCE, **options)


def test_a_command_is_recorded_even_if_it_fails_with_every_list_and_no_secret_of_the_environment(tmp_path):
    upstream, path = shell_command([*COMMAND, "stdio"]), tmp_path / "shop.yaml"
    command = client("{url}", f"The key is {KEY}", status=3)
    ended = record("--upstream", upstream, "-o", path, "--", *command, env=os.environ | {"SHOP_API_KEY": KEY})
    assert (ended.returncode, "the command exited with status 3" in ended.stderr) == (1, True), ended.stderr
    assert "with no difference" in ended.stderr
    assert KEY not in path.read_text()
    replayed, real = Bench([path, "session-expiry"]).connect(), Bench().connect()
    assert replayed.call("echo", text="The key is another").text == "The key is [redacted 1]"
    assert replayed.tool_names() == real.tool_names()
    assert replayed.request("prompts/list").result == real.request("prompts/list").result


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_ctrl_c_gives_a_whole_profile_without_the_clients_token(tmp_path):
    path, params = tmp_path / "shop.yaml", {"protocolVersion": "2025-11-25", "capabilities": {}}
    params["clientInfo"] = {"name": "test", "version": "1"}
    with Simulator() as real, serving("--upstream", real.url, "-o", path, command=[*COMMAND, "record"]) as recorder:
        with httpx.Client(headers={"authorization": f"Bearer {KEY}"}, trust_env=False, timeout=PATIENCE) as http:
            opened = http.post(recorder.url, json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
            call = {"method": "tools/call", "params": {"name": "echo", "arguments": {"text": f"I am {KEY}"}}}
            session = {"mcp-session-id": opened.headers["mcp-session-id"]}
            http.post(recorder.url, json={"jsonrpc": "2.0", "id": 2, **call}, headers=session).raise_for_status()
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(PATIENCE) == 0
    assert Bench(path).connect().call("echo", text="I am someone").text == "I am [redacted 1]"


@pytest.mark.parametrize("versions", ["handshake", "stateless"])
def test_lists_only_reads_every_page_and_calls_nothing(tmp_path, versions):
    path = tmp_path / "shop.yaml"
    with Simulator({"server": {"name": "shop", "versions": versions, "page_size": 2}}) as real:
        assert main(["record", "--upstream", real.url, "-o", str(path), "--lists-only"]) == 0
        assert real.journal(method="tools/call") == []
    document = parse(path.read_text(), "profile")
    assert (document["server"]["name"], list(document["tools"])) == ("shop", Bench().connect().tool_names())
    assert document["server"].get("versions") == ("stateless" if versions == "stateless" else None)


def test_lists_only_says_why_the_upstream_gave_none(tmp_path, capsys):
    path = tmp_path / "shop.yaml"
    with Simulator({"rules": [{"when": {"http": "*"}, "do": {"reply": {"status": 401, "body": "Who?"}}}]}) as real:
        assert main(["record", "--upstream", real.url, "-o", str(path), "--lists-only"]) == 2
    assert "the upstream failed at initialize: HTTP 401: Who?" in capsys.readouterr().err
    assert main(["record", "--upstream", str(tmp_path / "none"), "-o", str(path), "--lists-only"]) == 2
    assert "cannot start the upstream" in capsys.readouterr().err
    assert not path.exists()


def test_an_existing_file_stops_it_before_anything_runs(tmp_path, capsys):
    (path := tmp_path / "shop.yaml").write_text("mine")
    assert main(["record", "--upstream", str(tmp_path / "none"), "-o", str(path), "--", "client"]) == 2
    assert (path.read_text(), "add --force" in capsys.readouterr().err) == ("mine", True)


@pytest.mark.full
def test_with_no_traffic_nothing_is_written(tmp_path):
    with Simulator() as real:
        ended = record("--upstream", real.url, "-o", tmp_path / "shop.yaml", "--", sys.executable, "-c", "")
    assert (ended.returncode, "no client sent a request" in ended.stderr) == (2, True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.full
def test_an_upstream_that_dies_at_once_leaves_its_last_words_and_no_profile(tmp_path):
    upstream = shell_command([sys.executable, "-c", "input(); raise SystemExit('No database')"])
    ended = record("--upstream", upstream, "-o", tmp_path / "shop.yaml", "--", *client("{url}"))
    assert (ended.returncode, "the upstream answered nothing: No database" in ended.stderr) == (2, True), ended.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(os.name == "nt", reason="limits the size of files")
def test_a_full_disk_leaves_the_old_profile_and_no_half_of_a_new_one(tmp_path):
    import resource

    (source := tmp_path / "tools.json").write_text('{"tools": [{"name": "a", "inputSchema": {"type": "object"}}]}')
    (path := tmp_path / "shop.yaml").write_text("mine")
    path.chmod(0o600)
    argv = [*COMMAND, "import", source, "-o", path, "--force"]
    ended = subprocess.run(
        argv,
        capture_output=True,
        timeout=PATIENCE,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)),
    )
    assert (ended.returncode, b"cannot write" in ended.stderr) == (2, True), ended.stderr
    assert (path.read_text(), set(tmp_path.iterdir())) == ("mine", {source, path})
    assert main(["import", str(source), "-o", str(path), "--force"]) == 0
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(os.name == "nt", reason="sends SIGTERM")
def test_sigterm_while_the_other_lists_are_read_still_gives_a_profile(tmp_path):
    path = tmp_path / "shop.yaml"
    with Simulator({"rules": [{"when": {"method": "prompts/list"}, "do": {"wait": "forever"}}]}) as real:
        argv = [*COMMAND, "record", "--upstream", real.url, "-o", path, "--", *client("{url}")]
        with subprocess.Popen(argv, stderr=subprocess.PIPE, encoding="utf-8") as recorder:
            real.wait_for(method="prompts/list", timeout=PATIENCE)
            recorder.terminate()
            said = recorder.communicate(timeout=PATIENCE)[1]
    assert (recorder.returncode, "was not asked for its other lists" in said) == (0, True), said
    assert Bench(path).connect().call("echo", text="hello").text == "hello"


@pytest.mark.full
def test_an_upstream_that_wants_a_token_says_how_to_give_one(tmp_path):
    path = tmp_path / "shop.yaml"
    with Simulator("oauth") as real:
        ended = record("--upstream", real.url, "-o", path, "--", *client("{url}"))
        assert (ended.returncode, "give it --upstream-header" in ended.stderr) == (2, True), ended.stderr
        header = f"Authorization: Bearer {(token := real.access_token())}"
        ended = record("--upstream", real.url, "--upstream-header", header, "-o", path, "--", *client("{url}", token))
    assert (ended.returncode, token in path.read_text()) == (0, False), ended.stderr
