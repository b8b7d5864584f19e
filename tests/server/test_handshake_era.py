"""Sessions, their headers, and resumable streams."""

import pytest

from simulator import limits
from tests.harness.memory import HANDSHAKE_REVISIONS, LATEST, TRANSPORTS, Bench

NEW_TOOL = {"change": {"tools": {"new": {"inputSchema": {"type": "object"}}}}}
STEPPING = {"inputSchema": {"type": "object"}, "do": [{"log": "one"}, {"wait": "1s"}, {"log": "two"}], "result": "end"}


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize(
    ("offered", "wanted", "agreed"),
    [("all", "2025-03-26", "2025-03-26"), ("all", "1999-01-01", LATEST), (["2024-11-05"], LATEST, "2024-11-05")],
)
def test_the_revision_is_negotiated(transport, offered, wanted, agreed):
    client = Bench({"server": {"versions": offered}}).connect(transport, wanted)
    assert client.handshake.result["protocolVersion"] == agreed


def test_on_stdio_only_ping_works_before_initialize():
    client = Bench().client("stdio")
    assert client.request("ping").result == {}
    assert client.request("tools/list").error["message"] == "Server not initialized"


def test_a_malformed_initialize_takes_no_session_number():
    bench = Bench("narrowed-capabilities")
    assert bench.client().request("initialize", {"protocolVersion": 1}).error["code"] == -32602
    assert "resources" in bench.connect().handshake.result["capabilities"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"mcp-session-id": None}, 400),
        ({"mcp-session-id": "made-up"}, 404),
        ({"mcp-protocol-version": "1999-01-01"}, 400),
        ({"mcp-protocol-version": None}, 200),
        ({"accept": "application/json"}, 406),
        ({"accept": "*/*"}, 200),
        ({"content-type": "text/plain"}, 415),
        ({"content-type": "Application/JSON; charset=utf-8"}, 200),
    ],
)
def test_http_headers_are_checked(headers, status):
    assert Bench().connect().request("ping", headers=headers).http.status == status


def test_a_notification_gets_202_and_another_verb_405():
    client = Bench().connect()
    acknowledged, refused = client.notify("notifications/roots/list_changed").http, client.http("PUT")
    assert (acknowledged.status, acknowledged.body) == (202, b"")
    assert (refused.status, refused.headers["allow"]) == (405, "GET, POST, DELETE")


def test_delete_ends_the_session_its_stream_and_its_calls():
    bench = Bench({"tools": {"t": STEPPING}})
    client, other = bench.connect(), bench.connect()
    call = client.call("t")
    assert client.http("DELETE").status == 204
    assert (client.events.ending, call.http.ending, call.response) == ("end", "end", None)
    assert client.request("ping").http.status == 404
    assert other.request("ping").result == {}


def test_initialize_with_a_dead_session_id_is_404():
    bench = Bench()
    client = bench.connect()
    client.headers["mcp-session-id"] = client.session_id
    bench.do("expire_sessions")
    assert client.initialize().http.status == 404


def test_unsubscribing_stops_the_updates():
    bench = Bench()
    client = bench.connect()
    client.subscribe("sim://status")
    client.request("resources/unsubscribe", {"uri": "sim://status"})
    bench.do({"change": {"resources": {"sim://status": {"text": "new"}}}})
    assert client.events.body == b""


def test_the_race_of_the_get_stream_changes_no_byte():
    def events(get_first):
        bench = Bench({"server": {"replies": "sse"}})
        client = bench.client()
        client.initialize()
        if get_first:
            client.open_events()
        reply = client.call("echo", text="a").http.body
        bench.do(NEW_TOOL)
        return reply, (client.events or client.open_events()).body

    assert events(True) == events(False)
    assert b"list_changed" in events(False)[1]


def test_each_message_goes_on_one_stream_only():
    bench = Bench()
    client = bench.connect()
    first, second = client.events, client.open_events()
    bench.do(NEW_TOOL)
    second.hang_up()
    bench.do(NEW_TOOL)
    assert (len(first.messages), len(second.messages)) == (1, 1)


@pytest.mark.parametrize("revision", HANDSHAKE_REVISIONS)
def test_only_the_revision_that_has_priming_events_gets_them(revision):
    client = Bench({"server": {"replies": "sse", "retry": "2s"}}).connect("http", revision)
    events = client.call("echo", text="a").http.events
    assert [event["data"] == "" for event in events] == ([True, False] if revision == LATEST else [False])
    assert events[0].get("retry") == ("2000" if revision == LATEST else None)


@pytest.mark.parametrize("resumes_late", [True, False])
def test_a_broken_reply_stream_is_resumed_and_is_no_cancellation(resumes_late):
    bench = Bench({"tools": {"t": STEPPING}})
    client = bench.connect()
    call, other = client.call("t"), client.call("t")
    call.http.hang_up()
    if resumes_late:
        bench.advance("1s")
    resumed = client.open_events(call.http.events[-1]["id"])
    bench.advance("1s")
    assert [message.get("params", {}).get("data") or message["id"] for message in resumed.messages] == ["two", call.id]
    assert resumed.ending == "end"
    assert not {event["id"] for event in resumed.events} & {event["id"] for event in other.http.events}


def test_the_event_stream_replays_what_followed_the_last_id():
    bench = Bench()
    client = bench.connect()
    bench.do(*({"log": text} for text in "abc"))
    first_id = client.events.events[0]["id"]
    client.events.hang_up()
    bench.do({"log": "d"})
    assert [message["params"]["data"] for message in client.open_events(first_id).messages] == ["b", "c", "d"]


def test_the_replay_log_is_bounded_and_private():
    bench = Bench()
    client, other = bench.connect(), bench.connect()
    bench.do({"send": {"method": "notifications/x", "times": limits.REPLAY_EVENTS + 2}})
    ids = [event["id"] for event in client.events.events]
    assert client.open_events(ids[0]).status == 400
    assert len(client.open_events(ids[1]).messages) == limits.REPLAY_EVENTS
    assert other.open_events(ids[-1]).status == 400


def test_http_sse_never_holds_a_post_while_it_waits_for_an_answer():
    bench = Bench({"extends": "conformance", "rules": [{"when": {"http": "POST"}, "do": "answer"}]})
    call = bench.connect("sse", capabilities={"roots": {}}).call("test_input_required_result_list_roots")
    assert (call.http.status, call.response) == (202, None)


def test_http_sse_acknowledges_on_the_post_and_replies_on_the_stream():
    bench = Bench("slow-initialize")
    client = bench.client("sse")
    handshake = client.initialize()
    assert (handshake.http.status, handshake.response) == (202, None)
    bench.advance("5s")
    assert client.events.messages == [handshake.response]
    client.events.hang_up()
    assert client.request("ping").http.status == 404
    assert client.http("POST", b"{}", path="/sse").status == 405
