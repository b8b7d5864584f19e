"""2026-07-28: metadata, mirrored headers, listening and rounds."""

import pytest

from tests.harness.memory import META, STATELESS, Bench

both_transports = pytest.mark.parametrize("transport", ["stdio", "http"])
FORMS = {"elicitation": {}}
YES = {"action": "accept", "content": {"name": "team"}}


@both_transports
def test_one_connection_serves_both_eras(transport):
    bench = Bench()
    client = bench.connect(transport)
    client.revision = STATELESS
    discovered = client.request("server/discover").result
    assert discovered["supportedVersions"][0] == STATELESS
    assert (discovered["ttlMs"], discovered["cacheScope"]) == (0, "private")
    assert discovered["_meta"][f"{META}serverInfo"]["name"] == "mcp-simulator"
    client.revision = "2025-11-25"
    assert "resultType" not in client.call("echo", text="a").result


@both_transports
@pytest.mark.parametrize(
    ("method", "meta", "code", "status"),
    [
        ("tools/list", {f"{META}clientCapabilities": None}, -32602, 400),
        ("tools/list", {f"{META}logLevel": "loud"}, -32602, 400),
        ("ping", {}, -32601, 404),
        ("initialize", {}, -32601, 404),
        ("resources/subscribe", {}, -32601, 404),
    ],
)
def test_bad_metadata_and_removed_methods_are_refused(transport, method, meta, code, status):
    call = Bench().client(transport, STATELESS).request(method, {"_meta": meta})
    assert call.error["code"] == code
    assert call.http is None or call.http.status == status


def test_an_unknown_revision_is_refused_with_the_known_ones():
    client = Bench().client("stdio", STATELESS)
    error = client.request("tools/list", {"_meta": {f"{META}protocolVersion": "2099-01-01"}}).error
    assert (error["code"], error["data"]["requested"]) == (-32022, "2099-01-01")
    assert STATELESS in error["data"]["supported"]


def test_a_stateless_server_names_its_revision_to_an_older_client():
    client = Bench({"server": {"versions": "stateless"}}).client()
    assert client.initialize().error["data"]["supported"] == [STATELESS]
    assert client.session_id is None
    assert (client.http("GET").status, client.http("DELETE").status) == (405, 405)


@pytest.mark.parametrize(
    ("arguments", "headers", "is_accepted"),
    [
        ({"region": "eu"}, {"mcp-param-region": "eu"}, True),
        ({"region": "é"}, {"mcp-param-region": "=?base64?w6k=?="}, True),
        ({}, {}, True),
        ({"region": "eu"}, {}, False),
        ({"region": "eu"}, {"mcp-param-region": "us"}, False),
        ({"region": "é"}, {"mcp-param-region": "=?base64?!?="}, False),
        ({}, {"mcp-param-region": "eu"}, False),
        ({}, {"mcp-name": "echo"}, False),
        ({}, {"mcp-method": None}, False),
        ({}, {"mcp-protocol-version": "2025-11-25"}, False),
    ],
)
def test_headers_must_mirror_the_body(arguments, headers, is_accepted):
    client = Bench("conformance").client("http", STATELESS)
    call = client.request("tools/call", {"name": "test_header_mirror", "arguments": arguments}, headers=headers)
    assert (call.http.status, call.response.get("error", {}).get("code")) == (
        (200, None) if is_accepted else (400, -32020)
    )


@both_transports
def test_a_listener_hears_only_what_it_was_granted_until_it_leaves(transport):
    bench = Bench({"server": {"capabilities": {"tools": {"listChanged": True}, "prompts": {}}}})
    client = bench.client(transport, STATELESS)
    wanted = {"toolsListChanged": True, "promptsListChanged": True, "resourceSubscriptions": ["sim://status"]}
    listening = client.request("subscriptions/listen", {"notifications": wanted})
    assert client.messages[0]["params"]["notifications"] == {"toolsListChanged": True}
    change = {"change": {"tools": {"t": {}}, "prompts": {"p": {}}}}
    bench.do(change)
    if transport == "http":
        assert not any("id" in event for event in listening.http.events)
        listening.http.hang_up()
    else:
        client.notify("notifications/cancelled", {"requestId": listening.id})
    bench.do(change)
    assert [message["method"] for message in client.messages[1:]] == ["notifications/tools/list_changed"]
    assert not bench.engine.peers.live


def test_steps_before_a_question_are_not_repeated_in_later_rounds():
    ask = {"ask": {"elicitation": {"message": "?"}}}
    steps = [{"log": "first"}, ask, {"log": "second"}, ask]
    bench = Bench({"tools": {"echo": {"do": steps, "result": "${answer.elicitation.content.name}"}}})
    client, params = bench.client("stdio", STATELESS, FORMS), {"name": "echo", "arguments": {"text": "a"}}
    params["_meta"] = {f"{META}logLevel": "info"}
    call, states = client.request("tools/call", params), []
    while call.result["resultType"] == "input_required":
        states.append(call.result["requestState"])
        call = client.request(
            "tools/call", params | {"requestState": states[-1], "inputResponses": {"elicitation": YES}}
        )
    assert (len(set(states)), call.text, bench.executions("echo")) == (2, "team", 1)
    assert [message["params"]["data"] for message in client.received("notifications/message")] == ["first", "second"]


@pytest.mark.parametrize("tampering", ["edited", "another tool", "other arguments", "another server"])
def test_a_request_state_is_good_for_its_own_request_alone(tampering):
    name = "test_input_required_result_request_state"
    state = Bench("conformance").client("http", STATELESS, FORMS).call(name).result["requestState"]
    retry = {"name": name, "requestState": state, "inputResponses": {"confirm": YES}}
    assert Bench("conformance").client("http", STATELESS, FORMS).request("tools/call", retry).text == "state-ok"
    retry |= {
        "edited": {"requestState": "X" + state[1:]},
        "another tool": {"name": "test_input_required_result_tampered_state"},
        "other arguments": {"arguments": {"a": 1}},
    }.get(tampering, {})
    bench = Bench("conformance", name="other" if tampering == "another server" else "default")
    assert bench.client("http", STATELESS, FORMS).request("tools/call", retry).error["code"] == -32602


def test_a_missing_answer_is_asked_for_again():
    client = Bench("conformance").client("http", STATELESS, FORMS | {"sampling": {}, "roots": {}})
    name = "test_input_required_result_multiple_inputs"
    state = client.call(name).result["requestState"]
    again = client.request("tools/call", {"name": name, "requestState": state, "inputResponses": {"elicitation": YES}})
    assert list(again.result["inputRequests"]) == ["sampling", "roots"]
