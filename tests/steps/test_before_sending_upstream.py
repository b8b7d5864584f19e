"""`sending` rules in front of a real server, which here is a second simulator."""

import json
from contextlib import ExitStack

import pytest

from simulator import Simulator
from tests.harness.memory import META, STATELESS, parse_events, parsed
from tests.harness.processes import COMMAND
from tests.harness.raw import INITIALIZE, PATIENCE, Connection, message

PROGRESS, CHANGED = "notifications/progress", "notifications/tools/list_changed"
BEHIND = {
    "tools": {
        "work": {"inputSchema": {"type": "object"}, "do": ["progress"] * 4, "result": "done"},
        "roots": {"inputSchema": {"type": "object"}, "do": {"ask": "roots"}, "result": "done"},
    },
    "rules": [{"when": {"method": "ping"}, "do": ["answer", {"send": {"method": CHANGED, "times": 2}}]}],
}
IN_FRONT = {
    "rules": [
        {"name": "lose", "when": {"sending": PROGRESS, "nth": 1}, "do": "drop"},
        {"name": "edit", "when": {"sending": PROGRESS, "nth": 2}, "do": {"patch": {"set": {"params.progress": 20}}}},
        {"name": "delay", "when": {"sending": PROGRESS, "nth": 3}, "do": {"hold": "late"}},
        {"name": "lose-notice", "when": {"sending": CHANGED, "nth": 1}, "do": "drop"},
        {"name": "mark", "when": {"sending": "roots/list"}, "do": {"patch": {"set": {"params": {"marked": 1}}}}},
    ]
}


@pytest.fixture(params=["http", "sse", pytest.param("stdio", marks=pytest.mark.full)])
def server(request, tmp_path):
    with ExitStack() as stack:
        if request.param == "stdio":
            (path := tmp_path / "behind.json").write_text(json.dumps(BEHIND))
            upstream = [*COMMAND, "stdio", "-p", str(path)]
        else:
            url = stack.enter_context(Simulator(BEHIND)).url
            upstream = url if request.param == "http" else url.replace("/mcp", "/sse")
        yield stack.enter_context(Simulator(IN_FRONT, upstream=upstream))


def connect(server):
    connection = Connection(server.url)
    opened = connection.ask(message("initialize", INITIALIZE | {"capabilities": {"roots": {}}}))
    connection.session_id = opened.headers["mcp-session-id"]
    connection.ask(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}')
    return connection


def assert_each_report_has_its_fate(server, connection):
    server.wait_for("tools/call", kind="sent", type="response", timeout=PATIENCE)
    server.do({"release": "late"})
    messages = parsed(event.get("data", "") for event in parse_events(connection.response().body))
    assert [each["params"]["progress"] if "method" in each else "reply" for each in messages] == [20, 4, "reply", 3]
    entries = [each for each in server.journal() if each.get("method") == PROGRESS and "message" in each]
    assert [(each["kind"], each.get("rule")) for each in entries] == [
        *(("unsent", "lose"), ("sent", "edit"), ("sent", None), ("sent", "delay"))
    ]


def test_its_progress_is_lost_edited_and_delayed(server):
    with connect(server) as connection:
        connection.send(message("tools/call", {"name": "work", "_meta": {"progressToken": "t"}}, 2))
        assert_each_report_has_its_fate(server, connection)


@pytest.mark.parametrize("server", ["http"], indirect=True)
def test_so_it_is_with_no_session(server):
    meta = {f"{META}protocolVersion": STATELESS, f"{META}clientCapabilities": {}, "progressToken": "t"}
    with Connection(server.url) as connection:
        call = message("tools/call", {"name": "work", "_meta": meta})
        connection.send(call, mcp_protocol_version=STATELESS, mcp_method="tools/call", mcp_name="work")
        assert_each_report_has_its_fate(server, connection)


def test_what_it_says_unprompted_is_caught(server):
    with connect(server) as connection, Connection(server.url, connection.session_id) as events:
        events.send(verb="GET")
        server.wait_for(kind="stream", timeout=PATIENCE)
        connection.ask(message("ping", id=2))
        events.read_until(CHANGED.encode())
        assert [each["kind"] for each in server.journal() if each.get("method") == CHANGED] == [
            "rule",
            "unsent",
            "sent",
        ]


def test_its_edited_question_can_still_be_answered(server):
    with connect(server) as connection, Connection(server.url, connection.session_id) as events:
        events.send(verb="GET")
        connection.send(message("tools/call", {"name": "roots"}, 2))
        question = server.wait_for("roots/list", kind="sent", timeout=PATIENCE)["message"]
        assert question["params"] == {"marked": 1}
        with Connection(server.url, connection.session_id) as other:
            other.ask(json.dumps({"jsonrpc": "2.0", "id": question["id"], "result": {"roots": []}}).encode())
        assert b'"text":"done"' in connection.response().body
