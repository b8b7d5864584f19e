"""The profiles that everyone starts with do what they say, on every transport."""

import pytest

from tests.harness.memory import LATEST, STATELESS, TRANSPORTS, Bench

every_transport = pytest.mark.parametrize("transport", TRANSPORTS)
stateless_transports = pytest.mark.parametrize("transport", ["stdio", "http"])
both_eras = pytest.mark.parametrize(
    ("transport", "revision"), [*((each, LATEST) for each in TRANSPORTS), ("stdio", STATELESS), ("http", STATELESS)]
)
UPDATED = "notifications/resources/updated"


def assert_session_is_gone(call):
    if call.http is None:
        assert call.error == {"code": -32600, "message": "Server not initialized"}
    else:
        assert call.http.status == 404


@every_transport
def test_a_session_expires_after_two_calls_and_a_new_one_works(transport):
    bench = Bench("session-expiry")
    client, bystander = bench.connect(transport), bench.connect(transport)
    assert [client.call("echo", text=text).text for text in "ab"] == ["a", "b"]
    assert_session_is_gone(client.call("echo", text="c"))
    assert bystander.call("echo", text="untouched").text == "untouched"
    assert client.connect().call("echo", text="d").text == "d"
    assert bench.executions("echo") == 4
    refusal = next(entry for entry in bench.journal(kind="sent") if "error" in entry.get("message", {}))
    assert refusal["rule"] == "expire"


def test_the_event_stream_of_an_expired_session_stays_open_and_mute():
    bench = Bench("session-expiry", {"calls": 1})
    client = bench.connect()
    client.call("echo", text="a")
    bench.do({"change": {"tools": {"echo": None}}})
    assert (client.events.ending, client.events.body) == (None, b"")


@every_transport
def test_an_idle_session_expires_exactly_at_its_deadline(transport):
    bench = Bench("session-expiry:idle")
    client = bench.connect(transport)
    for _ in range(3):
        bench.advance("29999ms")
        assert client.request("ping").result == {}
    bench.advance("30s")
    assert_session_is_gone(client.request("ping"))


@stateless_transports
def test_a_request_state_expires_and_a_fresh_call_works(transport):
    bench = Bench("session-expiry:stateless")
    client = bench.connect(transport, STATELESS)

    def two_rounds():
        state = client.call("confirm_order").result["requestState"]
        return client.request("tools/call", {"name": "confirm_order", "requestState": state})

    assert two_rounds().error == {"code": -32602, "message": "Invalid params: requestState has expired"}
    assert bench.executions("confirm_order") == 0
    assert two_rounds().text == "The order is confirmed."


@every_transport
def test_the_second_session_is_narrower_and_the_first_keeps_everything(transport):
    bench = Bench("narrowed-capabilities")
    first, second = bench.connect(transport), bench.connect(transport)
    assert list(second.handshake.result["capabilities"]) == ["tools"]
    assert second.tool_names() == ["echo", "list_customers"]
    assert second.request("resources/list").error["code"] == -32601
    assert second.request("prompts/get", {"name": "greet"}).error["code"] == -32601
    assert "create_order" in first.tool_names()
    assert first.request("resources/read", {"uri": "sim://status"}).text == "All is well."


@every_transport
def test_forced_narrowing_ends_the_first_session(transport):
    client = Bench("narrowed-capabilities:forced").connect(transport)
    assert client.call("echo", text="a").text == "a"
    assert_session_is_gone(client.call("echo", text="b"))
    assert list(client.connect().handshake.result["capabilities"]) == ["tools"]


@stateless_transports
def test_capabilities_shrink_after_a_restart(transport):
    bench = Bench("narrowed-capabilities:stateless")
    client = bench.connect(transport, STATELESS)
    assert "resources" in client.request("server/discover").result["capabilities"]
    assert client.call("echo", text="a").text == "a"
    later = bench.connect(transport, STATELESS)
    assert list(later.request("server/discover").result["capabilities"]) == ["tools"]
    assert later.request("resources/list").error["code"] == -32601


@every_transport
def test_slow_initialize_holds_up_only_its_own_client(transport):
    bench = Bench("slow-initialize")
    first = bench.client(transport).initialize()
    bench.advance("2s")
    second = bench.client(transport).initialize()
    bench.advance("2999ms")
    assert first.response is None
    bench.advance("1ms")
    assert first.result["protocolVersion"] == LATEST
    assert second.response is None
    bench.advance("2s")
    assert second.result["protocolVersion"] == LATEST


@stateless_transports
def test_slow_initialize_refuses_the_probe_at_once_with_an_old_error(transport):
    probe = Bench("slow-initialize").client(transport, STATELESS).request("server/discover")
    assert probe.error["code"] in (-32600, -32601)


@stateless_transports
def test_slow_discovery_holds_up_no_call(transport):
    bench = Bench("slow-initialize:stateless")
    client = bench.client(transport, STATELESS)
    probe = client.request("server/discover")
    assert client.call("echo", text="a").text == "a"
    assert probe.response is None
    bench.advance("5s")
    assert probe.result["supportedVersions"] == [STATELESS]


@both_eras
def test_a_subscription_dies_after_two_updates_and_can_be_renewed(transport, revision):
    bench = Bench("dropped-subscriptions")
    client = bench.connect(transport, revision)
    client.subscribe("sim://status")
    bench.advance("5s")
    assert len(client.received(UPDATED)) == 2
    assert client.request("resources/read", {"uri": "sim://status"}).text == "All is well, at revision 10."
    client.subscribe("sim://status")
    bench.advance("5s")
    assert len(client.received(UPDATED)) == 4


@both_eras
def test_broken_tools_stand_beside_working_ones(transport, revision):
    client = Bench("malformed-schemas").connect(transport, revision)
    tools = {tool["name"]: tool for tool in client.request("tools/list").result["tools"]}
    assert "inputSchema" not in tools["no_input_schema"]
    assert tools["array_root"]["inputSchema"]["type"] == "array"
    assert client.call("echo", text="a").text == "a"
