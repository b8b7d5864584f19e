"""Recordings of real servers, and a HAR file from a real browser."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from simulator import Simulator
from simulator.runtime.shell import shell_command
from tests.harness import environments
from tests.harness.processes import COMMAND, PATIENCE, run

pytestmark = pytest.mark.full


def assert_replays_equal(upstream, calls, directory):
    """`upstream` is a context that gives the target. Returns what the client got."""
    profile = directory / "recording.yaml"
    client = [environments.python("python-v2"), Path(__file__).with_name("sdk_client.py"), "{url}", json.dumps(calls)]
    with upstream as target:
        argv = [*COMMAND, "record", "--upstream", target, "-o", profile, "--", *client]
        recorded = subprocess.run(argv, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    assert (recorded.returncode, "with no difference" in recorded.stderr) == (0, True), recorded.stderr
    with Simulator(profile) as server:
        replayed = run(*(server.url if word == "{url}" else word for word in client))
        server.assert_client_ok()
    assert json.loads(replayed) == json.loads(recorded.stdout)
    return replayed


@contextmanager
def reference_server(name, *arguments):
    script = environments.node_modules("peers") / f"@modelcontextprotocol/server-{name}/dist/index.js"
    yield shell_command([str(environments.node()), str(script), *map(str, arguments)])


def test_server_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_FILE_PATH", str(tmp_path / "memory.jsonl"))
    entity = {"name": "Ada", "entityType": "person", "observations": ["Wrote ${notes}"]}
    read = ["call_tool", "read_graph", {}]
    calls = [read, ["call_tool", "create_entities", {"entities": [entity]}], read]
    _, before, _, after = json.loads(assert_replays_equal(reference_server("memory"), calls, tmp_path))
    assert (before["structured_content"]["entities"], after["structured_content"]["entities"]) == ([], [entity])


def test_server_filesystem(tmp_path):
    (root := tmp_path.resolve() / "files").mkdir()
    read = ["call_tool", "read_text_file", {"path": str(root / "a.txt")}]
    calls = [read, ["call_tool", "write_file", {"path": str(root / "a.txt"), "content": "één\n  two\n"}], read]
    _, before, _, after = json.loads(assert_replays_equal(reference_server("filesystem", root), calls, tmp_path))
    assert (before["is_error"], after["content"][0]["text"]) == (True, "één\n  two\n")


def test_server_everything(tmp_path):
    calls = [
        ["call_tool", "get-sum", {"a": 1, "b": 2.5}],
        ["call_tool", "get-sum", {"a": "one"}],
        ["call_tool", "get-tiny-image", {}],
        ["call_tool", "get-structured-content", {"location": "Chicago"}],
        ["call_tool", "get-resource-links", {"count": 2}],
        ["list_resources"],
        ["list_resource_templates"],
        ["read_resource", "demo://resource/dynamic/text/1"],
        ["read_resource", "demo://resource/dynamic/blob/2"],
        ["list_prompts"],
        ["get_prompt", "args-prompt", {"city": "Oslo"}],
    ]
    assert "3.5" in assert_replays_equal(reference_server("everything", "stdio"), calls, tmp_path)


@contextmanager
def python_server():
    argv = [environments.python("python-v2"), environments.ROOT / "benchmarks/peers/python_sdk.py", "http"]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.kill()


def test_a_python_sdk_server_over_http(tmp_path):
    calls = [["call_tool", "echo", {"text": "hello"}], ["call_tool", "echo", {}], ["list_prompts"]]
    assert "hello" in assert_replays_equal(python_server(), calls, tmp_path)


INCIDENT = {
    "server": {"name": "shop", "versions": "handshake", "replies": "sse"},
    "rules": [
        {"when": {"method": "initialize", "nth": 1}, "do": {"wait": "1500ms"}},
        {"when": {"method": "tools/call", "nth": 2}, "do": {"reply": {"status": 503, "body": "Try later"}}},
        {"when": {"method": "tools/call", "nth": 4}, "do": [{"progress": 1}, {"close": "clean"}]},
        {"when": {"method": "tools/call", "nth": 5}, "do": ["answer", "expire_sessions"]},
        {"when": {"method": "initialize", "session": 2}, "do": {"change": {"capabilities": {"tools": {}}}}},
    ],
}
# A page's own small client. It returns the status and the messages of each response, and whether it was slow.
APPLICATION = """async url => {
  const seen = []; let id = 0, session = {};
  const post = async (method, params) => {
    const headers = {accept: "application/json, text/event-stream", "content-type": "application/json",
                     authorization: "Bearer tok_9f8e7d6c5b4a", ...session};
    const body = JSON.stringify({jsonrpc: "2.0", ...(params && {id: ++id, params}), method});
    const began = performance.now(), response = await fetch(url, {method: "POST", headers, body});
    const text = await response.text(), messages = [...text.matchAll(/^data: (.+)/gm)].map(each => JSON.parse(each[1]));
    seen.push([response.status, response.ok ? messages : text, seen.length ? null : performance.now() - began > 1000]);
    return response;
  };
  const connect = async () => {
    session = {};
    const params = {protocolVersion: "2025-11-25", capabilities: {}, clientInfo: {name: "page", version: "1"}};
    session = {"mcp-session-id": (await post("initialize", params)).headers.get("mcp-session-id")};
    await post("notifications/initialized");
    await post("tools/list", {});
  };
  await connect();
  for (const text of ["a", "b", "b", "c", "d", "e", "e"]) {
    const response = await post("tools/call", {name: "echo", arguments: {text}, _meta: {progressToken: 1}});
    if (response.status === 404) await connect();
  }
  return seen;
}"""


def test_a_har_file_from_chromium_reproduces_its_incident(tmp_path):
    pytest.importorskip("playwright")
    from tests.web.support import chromium

    har, profile = tmp_path / "incident.har", tmp_path / "incident.yaml"

    def use(browser, url, **options):
        with browser.new_context(**options) as context:
            page = context.new_page()
            page.goto(url.replace("/mcp", "/home"))
            return page.evaluate(APPLICATION, url)

    with chromium() as browser:
        with Simulator(INCIDENT) as real:
            suffered = use(browser, real.url, record_har_path=har)
        run(*COMMAND, "import", har, "-o", profile)
        with Simulator(profile) as stand_in:
            assert use(browser, stand_in.url) == suffered
            assert stand_in.unfired() == {}
    assert {503, 404} <= {status for status, _, _ in suffered}
    for rule in ("slow-handshake", "http-503-echo", "cut-stream-echo", "lost-session", "fewer-capabilities"):
        assert f"name: {rule}" in profile.read_text()
