"""The engine in front of a backend that answers late and speaks first."""

import pytest

from simulator import ProfileError
from simulator.backend.interface import result_reply
from simulator.checks import judge
from simulator.protocol.jsonrpc import notification, request
from tests.backend.late import CAPABILITIES, GREETING, LateBackend
from tests.harness.memory import STATELESS, TRANSPORTS, Bench

UPDATED = notification("notifications/resources/updated", {"uri": "sim://status"})
on_every_transport = pytest.mark.parametrize("transport", TRANSPORTS)


class LateBench(Bench):
    def __init__(self, *rules, profile=None):
        self.backend = LateBackend()
        written = profile or {"rules": [{"when": when, "do": steps} for when, steps in rules]}
        super().__init__(written, backend=lambda *_: self.backend)

    def catch_up(self):
        self.backend.catch_up()
        self.settle()

    def connect(self, transport="http"):
        client = self.client(transport)
        client.initialize()
        self.catch_up()
        client.finish_handshake()
        client.conversation = self.backend.conversations[-1]
        return client


@on_every_transport
def test_a_session_opens_when_initialize_is_answered_and_then_hears_the_backend(transport):
    bench = LateBench()
    client = bench.client(transport)
    handshake = client.initialize()
    bench.advance("1h")
    assert (handshake.response, bench.journal(kind="session")) == (None, [])
    bench.catch_up()
    client.finish_handshake()
    assert [entry["capabilities"] for entry in bench.journal(kind="session")] == [CAPABILITIES]
    assert client.messages == [handshake.response, GREETING]
    assert [each.method for each in bench.backend.conversations[0].received] == [
        "initialize",
        "notifications/initialized",
    ]
    assert "fail" not in {verdict["verdict"] for verdict in judge(bench.journal())}


@pytest.mark.parametrize("transport", ["stdio", "sse"])
def test_what_is_sent_on_a_pipe_behind_initialize_reaches_the_same_conversation(transport):
    bench = LateBench()
    client = bench.client(transport)
    client.initialize()
    call = client.call("echo", text="early")
    bench.catch_up()
    assert (call.text, len(bench.backend.conversations)) == ("early", 1)


@pytest.mark.parametrize("transport", ["stdio", "sse"])
def test_a_client_that_leaves_before_initialize_is_answered_leaves_nothing(transport):
    bench = LateBench()
    client = bench.client(transport)
    client.initialize()
    client.launch.vanished() if transport == "stdio" else client.events.hang_up()
    [conversation] = bench.backend.conversations
    assert (len(conversation.abandoned), conversation.closed) == (1, ["disconnected"])
    assert (bench.engine.peers.live, len(bench.engine.pending)) == ({}, 0)


@on_every_transport
def test_progress_comes_before_the_reply_on_its_stream(transport):
    bench = LateBench()
    client = bench.connect(transport)
    call = client.request("tools/call", {"name": "echo", "arguments": {"text": "a"}, "_meta": {"progressToken": "p"}})
    bench.catch_up()
    stream = call.http if transport == "http" else client
    assert [message.get("method", "reply") for message in stream.messages[-2:]] == ["notifications/progress", "reply"]
    assert (bench.executions("echo"), "idempotent" in bench.journal(kind="execution")[0]) == (1, False)


@on_every_transport
def test_the_backends_question_and_its_answer_pass_through(transport):
    bench = LateBench()
    client = bench.connect(transport)
    client.conversation.events.emit(request("q", "roots/list"), None)
    client.respond(client.received("roots/list")[0], {"roots": []})
    assert client.conversation.received[-1].message == {"jsonrpc": "2.0", "id": "q", "result": {"roots": []}}


@on_every_transport
def test_the_answer_to_a_rules_question_stays_with_the_rule(transport):
    bench = LateBench()
    client = bench.connect(transport)
    bench.do({"ask": "ping"})
    client.respond(client.received("ping")[0], {})
    assert client.conversation.received[-1].method == "notifications/initialized"


@on_every_transport
def test_rules_act_on_a_late_reply(transport):
    bench = LateBench(
        ({"method": "tools/call"}, [{"patch": {"set": {"result.isError": True}}}, "answer", {"state": "b"}])
    )
    call = bench.connect(transport).call("echo", text="a")
    assert (call.response, bench.engine.rulebook.state) == (None, "start")
    bench.catch_up()
    assert (call.result["isError"], bench.engine.rulebook.state) == (True, "b")


def test_a_reply_that_a_rule_replaces_never_reaches_the_backend():
    bench = LateBench(({"method": "tools/call"}, {"reply": {"result": {}}}))
    client = bench.connect()
    assert client.call("echo", text="a").result == {}
    assert "tools/call" not in [each.method for each in client.conversation.received]
    assert "original" not in bench.journal(kind="sent", method="tools/call")[0]


@on_every_transport
def test_a_cancelled_request_is_abandoned_and_its_late_reply_is_dropped(transport):
    bench = LateBench()
    client = bench.connect(transport)
    call = client.call("echo", text="a")
    client.notify("notifications/cancelled", {"requestId": call.id})
    [abandoned] = client.conversation.abandoned
    client.conversation.events.reply(abandoned, result_reply(call.id, {}))
    assert (call.response, client.conversation.received[-1].method) == (None, "notifications/cancelled")


@on_every_transport
def test_an_expired_session_is_closed_once_its_calls_have_finished(transport):
    bench = LateBench()
    client = bench.connect(transport)
    call = client.call("echo", text="under way")
    bench.do("expire_sessions")
    client.call("echo", text="too late")
    assert client.conversation.closed == []
    bench.catch_up()
    assert (call.text, bench.executions("echo"), client.conversation.closed) == ("under way", 1, ["forgotten"])


@on_every_transport
def test_a_dropped_subscription_silences_the_backend_until_it_is_renewed(transport):
    bench = LateBench()
    client = bench.connect(transport)
    counts = []
    for move in (lambda: client.subscribe("sim://status"), lambda: bench.do("drop_subscriptions")) * 2:
        move()
        bench.catch_up()
        client.conversation.events.emit(UPDATED, None)
        counts.append(len(client.received(UPDATED["method"])))
    assert counts == [1, 1, 2, 2]


def test_a_sent_rule_sees_what_the_backend_says():
    bench = LateBench(({"sent": "notifications/message"}, {"state": "greeted"}))
    bench.connect()
    assert bench.engine.rulebook.state == "greeted"


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_listen_stream_opens_late_carries_notices_and_is_ended_by_its_reply(transport):
    bench = LateBench()
    client = bench.client(transport, STATELESS)
    listen = client.subscribe("sim://status")
    bench.catch_up()
    [conversation] = bench.backend.conversations
    conversation.events.emit(UPDATED, None)
    conversation.events.reply(conversation.received[0], result_reply(listen.id, {}))
    methods = [message.get("method", "reply") for message in client.messages]
    assert methods == ["notifications/subscriptions/acknowledged", UPDATED["method"], "reply"]
    assert (bench.engine.peers.live, len(bench.engine.pending), conversation.abandoned) == ({}, 0, [])


def test_a_listen_stream_that_the_client_closes_is_abandoned():
    bench = LateBench()
    listen = bench.client("http", STATELESS).subscribe("sim://status")
    bench.catch_up()
    listen.http.hang_up()
    assert [each.method for each in bench.backend.conversations[0].abandoned] == ["subscriptions/listen"]


@on_every_transport
def test_a_lost_conversation_fails_its_calls_and_ends_its_session_with_no_rule_to_blame(transport):
    bench = LateBench()
    client, other = bench.connect(transport), bench.connect(transport)
    call, others_call = client.call("echo", text="a"), other.call("echo", text="b")
    client.conversation.events.lost("it exited with status 3")
    bench.catch_up()
    [sent] = bench.journal(kind="sent", method="tools/call", session=1, type="response")
    assert "it exited with status 3" in call.error["message"]
    assert ("rule" in sent, others_call.text) == (False, "b")
    [loss] = bench.journal(kind="session", cause="it exited with status 3")
    assert (loss["event"], loss["session"], loss["upstream"], "rule" in loss) == ("expired", 1, True, False)
    assert client.conversation.closed == ["it exited with status 3"]


def test_stopping_closes_every_conversation_once():
    bench = LateBench()
    for client in (bench.connect("stdio"), bench.connect("http"), bench.client("http", STATELESS)):
        client.call("echo", text="a")
    bench.engine.stop()
    assert [(len(each.abandoned), len(each.closed)) for each in bench.backend.conversations] == [(1, 1)] * 3


def test_a_step_that_needs_an_editor_is_refused_with_its_place():
    nested = {"repeat": {"times": 1, "do": {"change": {"tools": {"echo": None}}}}}
    with pytest.raises(ProfileError, match=r"rules\.0\.do\.repeat\.do\.change: .*backend cannot"):
        LateBench(({"method": "ping"}, nested))
    with pytest.raises(ProfileError, match="backend cannot"):
        LateBench().do(nested)


def test_how_replies_travel_can_be_changed_with_any_backend():
    bench = LateBench()
    client = bench.connect()
    bench.do({"change": {"server": {"replies": "sse"}}})
    call = client.call("echo", text="a")
    bench.catch_up()
    assert (call.http.headers["content-type"], call.text) == ("text/event-stream", "a")


def test_session_expiry_works_in_front_of_it():
    bench = LateBench(profile="session-expiry")
    client, statuses = bench.connect(), []
    for _ in range(5):
        call = client.call("echo", text="a")
        bench.catch_up()
        statuses.append(call.http.status)
    assert (statuses[0], statuses[-1], bench.unfired()) == (200, 404, {})


def test_a_question_goes_out_while_the_reply_is_withheld():
    bench = LateBench(({"method": "tools/call"}, "execute"))
    client = bench.connect("stdio")
    client.call("echo", text="a")
    for message in (UPDATED, request("q", "roots/list")):
        client.conversation.events.emit(message, client.conversation.received[-1])
    assert (len(client.received("roots/list")), client.received(UPDATED["method"])) == (1, [])


@pytest.mark.parametrize("backend_is_first", [True, False])
def test_the_questions_of_a_rule_and_of_the_backend_never_share_an_id(backend_is_first):
    bench = LateBench()
    client = bench.connect("stdio")
    moves = [lambda: client.conversation.events.emit(request(1, "roots/list"), None), lambda: bench.do({"ask": "ping"})]
    for move in moves if backend_is_first else reversed(moves):
        move()
    [roots], [ping] = client.received("roots/list"), client.received("ping")
    client.conversation.events.emit(notification("notifications/cancelled", {"requestId": 1}), None)
    client.respond(roots, {"roots": []})
    assert client.messages[-1]["params"]["requestId"] == roots["id"] != ping["id"]
    assert client.conversation.received[-1].message == {"jsonrpc": "2.0", "id": 1, "result": {"roots": []}}


def test_what_belongs_to_an_abandoned_request_reaches_no_one():
    bench = LateBench()
    gone, other = (bench.client("http", STATELESS).subscribe("sim://status") for _ in range(2))
    bench.catch_up()
    gone.http.hang_up()
    [conversation] = bench.backend.conversations
    conversation.events.emit(UPDATED, conversation.abandoned[0])
    assert (other.client.received(UPDATED["method"]), len(bench.journal(kind="unsent"))) == ([], 1)


def test_a_lost_conversation_cannot_take_its_successor_with_it():
    bench = LateBench()
    client = bench.client("http", STATELESS)
    first = client.call("echo", text="a")
    bench.backend.conversations[0].events.lost("it exited")
    second = client.call("echo", text="b")
    bench.backend.conversations[0].events.lost("it exited")
    bench.catch_up()
    assert (first.http.status, second.text) == (502, "b")


def test_a_listen_that_ends_while_a_rule_holds_it_shut_is_ended_once_it_opens():
    bench = LateBench(({"method": "subscriptions/listen"}, ["execute", {"wait": "1s"}, "answer"]))
    listen = bench.client("http", STATELESS).subscribe("sim://status")
    bench.catch_up()
    bench.backend.conversations[0].events.lost("it exited")
    bench.advance("1s")
    assert ("it exited" in listen.error["message"], listen.http.ending) == (True, "end")


def test_a_handshake_that_is_sent_all_at_once_and_twice_ends_in_the_second_session():
    bench = LateBench()
    client = bench.client("stdio")
    client.initialize()
    client.initialize()
    bench.backend.conversations[0].catch_up()
    client.finish_handshake()
    bench.catch_up()
    assert [(each.number, each.status) for each in bench.engine.peers.live] == [(2, "ready")]


@on_every_transport
def test_sending_rules_catch_what_the_backend_says(transport):
    bench = LateBench(
        ({"sending": "notifications/message"}, "drop"),
        ({"sending": "notifications/progress"}, {"patch": {"set": {"params.progress": 7}}}),
    )
    client = bench.connect(transport)
    call = client.request("tools/call", {"name": "echo", "arguments": {"text": "a"}, "_meta": {"progressToken": 1}})
    bench.catch_up()
    assert [each["params"] for each in client.messages if "method" in each] == [{"progressToken": 1, "progress": 7}]
    assert (call.text, bench.journal(kind="unsent")[0]["message"]) == ("a", GREETING)
