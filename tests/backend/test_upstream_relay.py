"""What passes between a client and an upstream, and who is named when the upstream goes wrong."""

import pytest

from simulator import limits
from simulator.checks import judge
from simulator.reports.timeline import plain_timeline
from tests.backend.memory_upstream import UpstreamBench
from tests.harness.memory import LATEST, PAIRINGS, STATELESS, TRANSPORTS, Bench

on_every_transport = pytest.mark.parametrize("transport", TRANSPORTS)
ASKS = {
    "tools": {
        "confirm": {
            "inputSchema": {"type": "object"},
            "do": [{"ask": {"elicitation": {"message": "Behind?", "requestedSchema": {"type": "object"}}}}],
            "result": "confirmed",
        }
    }
}


def paused(transport, profile="healthy", **options):
    bench = UpstreamBench(profile)
    client = bench.connect(transport, **options)
    bench.is_paused = True
    return bench, client


def complaints(bench):
    return [each for each in judge(bench.journal()) if each["verdict"] in ("fail", "warn")]


@pytest.mark.parametrize(("transport", "revision"), PAIRINGS)
def test_a_client_gets_what_it_would_from_the_server_alone(transport, revision):
    def transcript(bench):
        client = bench.connect(transport, revision)
        for method in ("tools/list", "resources/list", "prompts/list", "resources/templates/list", "no/such"):
            client.request(method)
        client.call("echo", text="héllo ☃")
        client.call("no_such_tool")
        client.request("resources/read", {"uri": "sim://status"})
        return client.messages

    assert transcript(UpstreamBench()) == transcript(Bench())


@on_every_transport
def test_unknown_methods_and_fields_pass_as_they_were_written(transport):
    bench, client = paused(transport)
    sent = b'{"id": 7, "x": 1.0, "method": "vendor/thing", "jsonrpc": "2.0", "params": {"n": 1e2}}'
    answer = b'{"jsonrpc": "2.0", "extra": true, "id": 7, "result": {"n": 10.50}}'
    client.send(sent)
    client.notify("notifications/vendor", {"a": 1})
    bench.say({"method": "notifications/theirs", "params": {"b": 2}}, answer)
    assert (bench.processes[0].lines[-2], bench.processes[0].methods[-1]) == (sent + b"\n", "notifications/vendor")
    assert client.received("notifications/theirs")[0]["params"] == {"b": 2}
    assert any(answer in wire.body for wire in client.wires)


@on_every_transport
def test_progress_a_question_and_its_answer_pass_during_a_call(transport):
    bench, client = paused(transport, capabilities={"elicitation": {}})
    call = client.request("tools/call", {"name": "slow", "_meta": {"progressToken": "t"}})
    progress = {"method": "notifications/progress", "params": {"progressToken": "t", "progress": 1}}
    bench.say(progress, {"id": "q", "method": "elicitation/create"})
    client.respond(client.received("elicitation/create")[0], {"action": "decline"})
    assert bench.processes[0].received[-1] == {"jsonrpc": "2.0", "id": "q", "result": {"action": "decline"}}
    bench.say({"id": call.id, "result": {"content": []}})
    heard = call.http.messages if transport == "http" else client.messages[1:]
    assert [each.get("method") for each in heard] == ["notifications/progress", "elicitation/create", None]


@pytest.mark.parametrize("has_event_stream", [True, False])
def test_a_request_for_roots_joins_a_call_only_if_it_has_no_other_way(has_event_stream):
    bench, client = paused("http", capabilities={"roots": {}})
    if not has_event_stream:
        client.events.hang_up()
    call = client.call("slow")
    bench.say({"id": "q", "method": "roots/list"})
    assert [each["method"] for each in (client.events if has_event_stream else call.http).messages] == ["roots/list"]


def test_headers_are_checked_for_an_upstream_that_never_sees_them():
    schema = {"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}
    client = UpstreamBench(behind={"tools": {"ship": {"inputSchema": schema, "result": "ok"}}}).client(
        "http", STATELESS
    )
    client.request("tools/list")
    params = {"name": "ship", "arguments": {"region": "eu"}}
    calls = [client.request("tools/call", params, headers={"mcp-param-region": each}) for each in ("eu", "us", None)]
    assert [call.http.status for call in calls] == [200, 400, 400]


@on_every_transport
def test_a_cancellation_reaches_the_upstream_once(transport):
    bench, client = paused(transport)
    call = client.call("slow")
    client.notify("notifications/cancelled", {"requestId": call.id, "reason": "bored"})
    cancellations = [each for each in bench.processes[0].received if each["method"] == "notifications/cancelled"]
    assert [each["params"] for each in cancellations] == [{"requestId": call.id, "reason": "bored"}]


def test_each_session_has_a_process_that_ends_with_it():
    bench = UpstreamBench("session-expiry")
    first, second = bench.connect(), bench.connect()
    assert [first.call("echo", text=text).text for text in "ab"] == ["a", "b"]
    assert first.call("echo", text="c").http.status == 404
    assert [each.is_ended for each in bench.processes] == [True, False]
    second.http("DELETE")
    assert (bench.processes[1].is_ended, bench.behind.executions("echo")) == (True, 2)


def test_clients_with_no_session_share_a_process_and_keep_their_own_ids_and_tokens():
    bench = UpstreamBench()
    bench.is_paused = True
    params = {"name": "slow", "_meta": {"progressToken": "t"}}
    calls = [bench.client("http", STATELESS).request("tools/call", params, id=1) for _ in range(2)]
    [process] = bench.processes
    for number, asked in reversed(list(enumerate(process.received))):
        progress = {"progressToken": asked["params"]["_meta"]["progressToken"], "progress": number}
        bench.say(
            {"method": "notifications/progress", "params": progress}, {"id": asked["id"], "result": {"n": number}}
        )
    for number, call in enumerate(calls):
        progress, reply = call.http.messages
        assert progress["params"] == {"progressToken": "t", "progress": number}
        assert (reply["id"], reply["result"]) == (1, {"n": number})


def test_a_stateless_client_that_hangs_up_cancels_only_its_own_call():
    bench = UpstreamBench()
    bench.is_paused = True
    _, second = (bench.client("http", STATELESS).call("slow") for _ in range(2))
    second.http.hang_up()
    bench.settle()
    _, asked, cancellation = bench.processes[0].received
    assert cancellation["params"]["requestId"] == asked["id"] != second.id


def test_with_no_session_ids_the_simulator_shakes_hands_for_the_calls():
    bench = UpstreamBench({"server": {"session_ids": False, "versions": "handshake"}})
    clients = [bench.connect() for _ in range(2)]
    assert [client.call("echo", text="hi").text for client in clients] == ["hi", "hi"]
    [shared] = [each for each in bench.processes if not each.is_ended]
    assert shared.methods == ["initialize", "notifications/initialized", "tools/call", "tools/call"]


def test_the_rounds_of_a_rule_and_of_the_upstream_do_not_mix():
    question = {"elicitation": {"message": "In front?", "requestedSchema": {"type": "object"}}}
    bench = UpstreamBench({"rules": [{"when": {"method": "tools/call"}, "do": {"ask": question}}]}, behind=ASKS)
    client, asked, more = bench.client("http", STATELESS, {"elicitation": {}}), [], {}
    for _ in range(3):
        result = client.request("tools/call", {"name": "confirm", **more}).result
        requests = result.get("inputRequests", {})
        asked += [each["params"]["message"] for each in requests.values()]
        answers = {key: {"action": "accept", "content": {}} for key in requests}
        more = {"requestState": result.get("requestState"), "inputResponses": answers}
    assert (asked, result["content"][0]["text"]) == (["In front?", "Behind?"], "confirmed")
    assert (bench.executions("confirm"), bench.behind.executions("confirm")) == (1, 1)


def test_past_the_limit_of_processes_a_session_is_refused_until_one_ends(monkeypatch):
    monkeypatch.setattr(limits, "UPSTREAM_PROCESSES", 1)
    bench = UpstreamBench()
    first, refused = bench.connect(), bench.client().initialize()
    assert (refused.http.status, "limit of 1 upstream processes" in refused.error["message"]) == (503, True)
    first.http("DELETE")
    assert bench.connect().call("echo", text="hi").text == "hi"


@on_every_transport
def test_rubbish_reaches_the_client_under_the_upstreams_name(transport):
    bench, client = paused(transport)
    bench.say(b"Listening on stdio...")
    assert any(b"Listening on stdio..." in wire.body for wire in client.wires)
    [entry] = bench.journal(upstream=True)
    assert (entry["raw"], "rule" in entry, complaints(bench)) == ("Listening on stdio...", False, [])
    assert "upstream" in plain_timeline(bench.journal()).splitlines()[-1]


@on_every_transport
@pytest.mark.parametrize("reply", [{"error": {"code": -32000, "message": "no"}}, {"result": 5}, {}])
def test_a_refusal_or_a_broken_reply_passes_unrepaired_and_marked(transport, reply):
    bench, client = paused(transport)
    call = client.call("any")
    bench.say({"id": call.id, **reply})
    assert call.response == {"jsonrpc": "2.0", "id": call.id, **reply}
    assert [each["kind"] for each in bench.journal(upstream=True)] == ["sent"]


def test_a_refusal_that_a_rule_patches_names_both():
    rule = {"name": "edit", "when": {"method": "tools/call"}, "do": {"patch": {"set": {"error.code": 1}}}}
    bench, client = paused("http", {"rules": [rule]})
    call = client.call("any")
    bench.say({"id": call.id, "error": {"code": -32000, "message": "no"}})
    assert [each["event"] for each in bench.journal(upstream=True)] == ["refused"]
    assert (call.error["code"], bench.journal(kind="sent", method="tools/call")[0]["rule"]) == (1, "edit")


def test_a_stdio_client_gets_the_upstreams_last_words_and_its_exit_status():
    bench, client = paused("stdio")
    call = client.call("any")
    bench.processes[0].listener.stderr(b"out of memory")
    bench.processes[0].listener.exited(3)
    bench.settle()
    assert (client.stderr.body, client.exit_status, call.response) == (b"out of memory\n", 3, None)
    assert (bench.journal(kind="process", event="exited")[0]["upstream"], complaints(bench)) == (True, [])


def test_an_http_client_loses_its_session_with_the_upstream_and_can_start_another():
    bench, client = paused("http")
    call = client.call("any")
    bench.processes[0].listener.exited(-9)
    bench.is_paused = False
    assert "signal 9" in call.error["message"]
    assert client.call("echo", text="a").http.status == 404
    assert client.connect().call("echo", text="b").text == "b"
    assert (bench.journal(kind="rule"), bench.journal(kind="error"), complaints(bench)) == ([], [], [])


def test_a_client_that_keeps_a_session_which_the_upstream_lost_is_told_so():
    bench, client = paused("http")
    bench.processes[0].listener.exited(1)
    client.tcp = 1
    for _ in range(5):
        bench.advance("1s")
        client.call("echo", text="a")
    assert "reinitializes-after-expiry" in [each["check"] for each in complaints(bench)]


def test_a_hang_is_the_upstreams_and_no_timer_of_ours_ends_it():
    bench, client = paused("http")
    call = client.call("any")
    bench.advance("1h")
    assert call.response is None
    client.notify("notifications/cancelled", {"requestId": call.id})
    assert [each["event"] for each in bench.journal(kind="upstream")] == ["unanswered"]


def test_an_endless_line_ends_the_session_and_names_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "UPSTREAM_MESSAGE_BYTES", 1000)
    bench, client = paused("http", revision=LATEST)
    call = client.call("any")
    bench.processes[0].listener.stdout(b"x" * 1001)
    bench.settle()
    assert ("limit of 1,000 bytes" in call.error["message"], bench.processes[0].is_ended) == (True, True)


@on_every_transport
def test_a_notification_or_a_question_keeps_its_bytes(transport):
    bench, client = paused(transport)
    log = rb'{"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": ["\ud83d", 0.10, 1e400]}}'
    question = rb'{"method": "sampling/createMessage", "id": 1, "params": {"text": "\ud83d"}, "jsonrpc": "2.0"}'
    bench.say(log, question)
    assert [any(each in wire.body for wire in client.wires) for each in (log, question)] == [True, True]


def test_equal_log_lines_all_wait_for_the_event_stream():
    bench, client = paused("http")
    client.events.hang_up()
    bench.say(*[{"method": "notifications/message", "params": {"level": "info", "data": "tick"}}] * 3)
    client.open_events()
    assert len(client.received("notifications/message")) == 3


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_client_that_falls_back_from_a_probe_has_one_process(transport):
    bench = UpstreamBench(behind={"server": {"versions": "handshake"}})
    client = bench.client(transport, STATELESS)
    assert client.request("server/discover").error
    client.revision = LATEST
    assert client.connect().call("echo", text="a").text == "a"
    [process] = bench.processes
    assert process.methods[:2] == ["server/discover", "initialize"]
    process.listener.exited(1)
    bench.settle()
    assert bench.journal(kind="upstream", event="exited")[0]["session"] == 1


def test_a_process_that_serves_stateless_clients_stays_theirs():
    bench = UpstreamBench()
    bench.client("http", STATELESS).request("server/discover")
    bench.connect()
    assert [each.methods[0] for each in bench.processes] == ["server/discover", "initialize"]


def test_a_refusal_behind_a_lost_reply_is_journalled():
    bench, client = paused("http", "lost-reply:silent")
    bench.say({"id": client.call("create_order").id, "error": {"code": -32000, "message": "read-only disk"}})
    [entry] = bench.journal(upstream=True)
    assert ("read-only disk" in entry["detail"], bench.executions("create_order")) == (True, 0)


def test_a_call_that_its_client_hung_up_on_does_not_swallow_later_questions():
    bench, client = paused("http", capabilities={"elicitation": {}})
    client.call("slow").http.hang_up()
    bench.say({"id": "q", "method": "elicitation/create"})
    assert [each["method"] for each in client.events.messages] == ["elicitation/create"]


def test_a_log_line_goes_to_the_stateless_call_that_asked_for_logs():
    bench, client = paused("http", revision=STATELESS)
    asking = client.request("tools/call", {"name": "slow", "_meta": {"io.modelcontextprotocol/logLevel": "info"}})
    other = bench.client("http", STATELESS).call("slow")
    bench.say({"method": "notifications/message", "params": {"level": "info", "data": "tick"}})
    assert (len(asking.http.messages), other.http.messages) == (1, [])
