"""The `sending` trigger and the `drop` step."""

import pytest

from simulator import ProfileError
from simulator.catalogue.loading import load_profile
from simulator.checks import judge
from simulator.profile.notes import notes_on
from simulator.reports.timeline import plain_timeline
from tests.harness.memory import LATEST, PAIRINGS, STATELESS, TRANSPORTS, Bench

PROGRESS, UPDATED = "notifications/progress", "notifications/resources/updated"
CHANGED, ACKNOWLEDGED = "notifications/tools/list_changed", "notifications/subscriptions/acknowledged"
SECOND = {"sending": PROGRESS, "nth": 2}
TOOLS = {
    "work": {"inputSchema": {"type": "object"}, "do": ["progress"] * 3, "result": "done"},
    "roots": {"inputSchema": {"type": "object"}, "do": {"ask": {"roots": {}, "timeout": "5s"}}, "result": "done"},
}
on_every_transport = pytest.mark.parametrize("transport", TRANSPORTS)
in_every_pairing = pytest.mark.parametrize("pairing", PAIRINGS, ids="-".join)


def profile(*rules):
    return {"tools": TOOLS, "rules": [{"when": when, "do": steps} for when, steps in rules]}


def serve(*rules):
    return Bench(profile(*rules))


def work(client):
    return client.request("tools/call", {"name": "work", "arguments": {}, "_meta": {"progressToken": "t"}})


def heard(client):
    """Each progress value and each tool result's text, in order of arrival."""
    messages = [m for m in client.messages if m.get("method") == PROGRESS or "content" in m.get("result", {})]
    return [m["params"].get("progress") if "method" in m else m["result"]["content"][0]["text"] for m in messages]


def update(bench, text):
    bench.do({"change": {"resources": {"sim://status": {"text": text}}}})


@in_every_pairing
@pytest.mark.parametrize("step", ["drop", {"wait": "forever"}])
def test_only_the_caught_message_is_lost(pairing, step):
    bench = serve((SECOND, step))
    work(client := bench.connect(*pairing))
    assert heard(client) == [1, 3, "done"]
    [lost] = bench.journal(kind="unsent")
    assert (lost["message"]["params"]["progress"], lost["rule"]) == (2, bench.journal(kind="rule")[0]["rule"])
    assert [entry.get("rule") for entry in bench.journal(kind="sent", method=PROGRESS)] == [None, None]
    assert bench.unfired() == {}


@in_every_pairing
def test_a_patched_message_keeps_its_place_and_the_journal_its_original(pairing):
    bench = serve((SECOND, {"patch": {"set": {"params.progress": -1}}}))
    work(client := bench.connect(*pairing))
    assert heard(client) == [1, -1, 3, "done"]
    [entry] = bench.journal(patched=True)
    assert entry["original"]["params"]["progress"] == 2


@in_every_pairing
@pytest.mark.parametrize("step", [{"wait": "1s"}, {"hold": "gate"}])
def test_a_late_message_is_overtaken_but_not_lost(pairing, step):
    bench = serve((SECOND, step))
    call = work(client := bench.connect(*pairing))
    assert heard(client) == [1, 3, "done"]
    bench.advance("1s")
    bench.do({"release": "gate"})
    assert heard(client) == [1, 3, "done", 2]
    assert pairing[0] != "http" or call.http.ending == "end"
    assert "(delayed)" in plain_timeline(bench.journal())


def test_a_stream_that_was_kept_open_carries_a_replacement_and_then_ends():
    other = {"send": {"method": PROGRESS, "params": {"progress": 9}}}
    bench = serve((SECOND, [{"wait": "1s"}, "drop", other]))
    call = work(client := bench.connect())
    assert call.http.ending is None
    bench.advance("1s")
    assert (heard(client), call.http.ending) == ([1, 3, "done", 9], "end")


@on_every_transport
def test_a_frame_spoils_that_message_alone(transport):
    bench = serve((SECOND, {"frame": {"bad_utf8": True}}))
    work(client := bench.connect(transport))
    [line] = [line for wire in client.wires for line in wire.body.splitlines() if not line.isascii()]
    assert b'"progress":2' in line
    assert [entry["message"]["params"]["progress"] for entry in bench.journal(spoiled=True)] == [2]


def test_rules_run_in_order_until_one_drops_the_message():
    bench = serve(
        ({"sending": PROGRESS}, {"patch": {"set": {"params.progress": 10}}}),
        ({"sending": PROGRESS, "match": {"params.progress": 1}}, "drop"),
        ({"sending": "notifications/*"}, {"patch": {"set": {"params.message": "was ${request.params.progress}"}}}),
        ({"sent": PROGRESS}, {"send": "notifications/seen"}),
    )
    work(client := bench.connect("stdio"))
    params = [each["params"] for each in client.received(PROGRESS)]
    assert [(each["progress"], each["message"]) for each in params] == [(10, "was 2"), (10, "was 3")]
    assert len(client.received("notifications/seen")) == 2


@on_every_transport
def test_what_a_sending_rule_sends_is_not_caught_again(transport):
    copy = {"method": PROGRESS, "params": "${request.params}"}
    work(client := serve(({"sending": PROGRESS}, {"send": copy})).connect(transport))
    assert heard(client) == [1, 1, 2, 2, 3, 3, "done"]


def test_sending_and_sent_rules_cannot_set_one_another_off_forever():
    bench = serve(({"sending": "a"}, {"send": "b"}), ({"sent": "b"}, {"send": "a"}))
    bench.connect("stdio")
    bench.do({"send": "a"})
    assert "the chain ends" in bench.journal(kind="skipped")[0]["reason"]


@pytest.mark.parametrize("revision", [LATEST, STATELESS])
def test_a_message_to_several_clients_is_caught_for_each(revision):
    bench = serve(({"sending": UPDATED, "name": "sim://status", "per": "subscription", "nth": 1}, "drop"))
    clients = [bench.connect("http", revision) for _ in range(2)]
    clients[0].subscribe("sim://status")
    update(bench, "one")
    clients[1].subscribe("sim://status")
    update(bench, "two")
    update(bench, "three")
    assert [len(client.received(UPDATED)) for client in clients] == [2, 1]


def test_a_patch_for_one_client_does_not_reach_another():
    bench = serve(({"sending": "note", "session": 1}, {"patch": {"set": {"params.a": 2}}}))
    clients = [bench.connect(), bench.connect()]
    bench.do({"send": {"method": "note", "params": {"a": 1}}})
    assert [client.received("note")[0]["params"] for client in clients] == [{"a": 2}, {"a": 1}]


def test_each_copy_of_a_flood_has_its_own_fate():
    bench = serve(({"sending": "note", "nth": "2..3"}, "drop"))
    client = bench.connect()
    bench.do({"send": {"method": "note", "times": 5}})
    assert len(client.received("note")) == len(bench.journal(kind="sent", method="note")) == 3


def test_a_dropped_event_is_not_replayed_and_a_patched_one_is_replayed_as_patched():
    rules = ({"sending": "note", "nth": 2}, "drop"), ({"sending": "note", "nth": 3}, {"patch": {"set": {"a": 1}}})
    bench = Bench(profile(*rules) | {"server": {"resumable": True}})
    client = bench.connect()
    bench.do({"send": "note"})
    last = client.events.events[-1]["id"]
    client.events.hang_up()
    bench.do({"send": {"method": "note", "times": 2}})
    assert [each.get("a") for each in client.open_events(last).messages] == [1]
    assert len(bench.journal(kind="unsent", reason="a rule dropped it")) == 1


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_listen_whose_acknowledgement_is_dropped_still_gets_its_updates(transport):
    bench = serve(({"sending": ACKNOWLEDGED}, "drop"))
    (client := bench.connect(transport, STATELESS)).subscribe("sim://status")
    update(bench, "one")
    assert [each["method"] for each in client.messages] == [UPDATED]


@on_every_transport
def test_a_question_that_is_dropped_times_out_and_no_client_is_blamed(transport):
    bench = serve(({"sending": "roots/list"}, "drop"))
    call = (client := bench.connect(transport, capabilities={"roots": {}})).call("roots")
    bench.advance("5s")
    assert (client.received("roots/list"), call.result["isError"]) == ([], True)
    assert not [each for each in judge(bench.journal()) if each["verdict"] in ("fail", "warn")]


@on_every_transport
def test_a_question_that_is_late_can_still_be_answered(transport):
    bench = serve(({"sending": "roots/list"}, {"wait": "1s"}))
    call = (client := bench.connect(transport, capabilities={"roots": {}})).call("roots")
    assert client.received("roots/list") == []
    bench.advance("1s")
    client.respond(client.received("roots/list")[0], {"roots": []})
    assert call.text == "done"


@on_every_transport
def test_a_held_message_goes_with_its_cancelled_request(transport):
    bench = serve(({"method": "tools/call"}, ["progress", {"wait": "1h"}]), ({"sending": PROGRESS}, {"wait": "1s"}))
    call = work(client := bench.connect(transport))
    client.notify("notifications/cancelled", {"requestId": call.id})
    bench.advance("1s")
    assert heard(client) == []
    assert "cancelled while a rule held it" in bench.journal(kind="unsent")[0]["reason"]
    assert transport != "http" or call.http.ending == "end"


def test_a_held_message_goes_with_its_session():
    bench = serve(({"sending": "note"}, {"wait": "1s"}))
    client = bench.connect()
    bench.do({"send": "note"}, "expire_sessions")
    bench.advance("1s")
    assert client.received("note") == []
    assert "ended while a rule held it" in bench.journal(kind="unsent")[0]["reason"]


def test_the_connection_can_be_cut_in_place_of_a_message():
    bench = serve((SECOND, {"close": {"what": "connection", "how": "reset"}}))
    call = work(client := bench.connect())
    assert (heard(client), call.http.ending) == ([1], "reset")


def verdicts_on_a_real_clock(bench):
    entries = [entry | {"clock": "real"} if entry["kind"] == "start" else entry for entry in bench.journal()]
    return {each["check"]: each["verdict"] for each in judge(entries)}


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        ({"wait": "1ms"}, "fail"),
        ({"frame": {"cut": 5}}, "not-observable"),
        ({"patch": {"set": {"params": {"_meta": 1}}}}, "not-observable"),
    ],
)
def test_a_client_is_blamed_only_for_a_ping_that_it_could_read(step, verdict):
    bench = serve(({"sending": "ping"}, step))
    client = bench.connect("stdio")
    bench.do({"ask": "ping"})
    bench.advance("3s")
    client.request("ping")
    assert verdicts_on_a_real_clock(bench)["answers-pings"] == verdict


@pytest.mark.parametrize(
    ("step", "is_blamed"), [({"wait": "1ms"}, True), ("drop", False), ({"frame": {"cut": 5}}, False)]
)
def test_a_client_is_blamed_only_for_a_notice_that_it_could_read(step, is_blamed):
    bench = serve(({"sending": CHANGED}, step))
    (client := bench.connect("stdio")).tool_names()
    bench.do({"change": {"tools": {"echo": None}}})
    bench.advance("3s")
    client.call("echo", text="")
    client.call("work")
    assert (verdicts_on_a_real_clock(bench).get("refreshes-on-notice") == "warn") is is_blamed


@pytest.mark.parametrize(("transport", "verdict"), [("stdio", "fail"), ("http", "not-observable")])
def test_a_client_need_not_read_a_stream_past_its_reply(transport, verdict):
    ping = {"send": {"id": "p", "method": "ping"}}
    bench = serve(({"method": "tools/list"}, ping), ({"sending": "ping"}, {"wait": "1s"}))
    (client := bench.connect(transport)).tool_names()
    bench.advance("5s")
    client.call("work")
    assert verdicts_on_a_real_clock(bench)["answers-pings"] == verdict


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (profile(({"method": "ping"}, "drop")), "`drop` needs the `sending` trigger"),
        (profile(({"sent": "ping"}, {"repeat": {"times": 1, "do": "drop"}})), "`drop` needs the `sending` trigger"),
        ({"tools": {"echo": {"do": "drop"}}}, "`drop` needs the `sending` trigger"),
        (profile((SECOND, "answer")), "this `answer` acts on a request"),
        (profile((SECOND, {"patch": {"status": 500}})), "this `patch` acts on a request"),
        (profile((SECOND, {"frame": {"compress": "gzip"}})), "this `frame` acts on a request"),
    ],
)
def test_a_step_with_nothing_to_act_on_is_refused(written, said):
    with pytest.raises(ProfileError, match=said):
        load_profile(written)


@pytest.mark.parametrize(
    ("method", "said"), [("tools/call", "has the trigger `method`"), ("notification/progress", f"mean `{PROGRESS}`")]
)
def test_a_method_that_no_server_sends_is_noted(method, said):
    [note] = notes_on(load_profile(profile(({"sending": method}, "drop"))))
    assert said in note


@pytest.mark.parametrize(
    ("rule", "revision", "said"),
    [
        (({"sending": UPDATED}, "drop"), LATEST, f"had no {UPDATED} to send, only {PROGRESS}"),
        (({"sending": "roots/list"}, "drop"), STATELESS, "the server sends no requests"),
        ((SECOND, {"patch": {"remove": ["params.nothing"]}}), LATEST, "the message has no params.nothing"),
    ],
)
def test_a_rule_that_did_nothing_says_why(rule, revision, said):
    bench = serve(rule)
    work(bench.connect("http", revision))
    [reason] = bench.unfired().values()
    assert said in reason
