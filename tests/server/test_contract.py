"""One contract, held by every transport in every revision."""

import pytest

from tests.harness.memory import META, STATELESS, Bench

EVERYTHING = {"sampling": {}, "elicitation": {}, "roots": {}}
SLOW = {"tools": {"slow": {"inputSchema": {"type": "object"}, "do": [{"wait": "1s"}], "result": "done"}}}


def test_the_lists_and_what_is_in_them(pairing):
    client = Bench().connect(*pairing)
    assert client.tool_names() == ["echo", "list_customers", "create_order"]
    assert client.call("echo", text="é\n\u2028").text == "é\n\u2028"
    assert [client.call("create_order", item="a").text[:7] for _ in range(2)] == ["Order 1", "Order 2"]
    assert client.request("resources/read", {"uri": "sim://status"}).text == "All is well."
    assert client.request("resources/templates/list").result["resourceTemplates"] == []
    prompt = client.request("prompts/get", {"name": "greet", "arguments": {"name": "team"}}).result
    assert prompt["messages"] == [{"role": "user", "content": {"type": "text", "text": "Write a short greeting. team"}}]
    reference = {"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "name", "value": "W"}}
    assert client.request("completion/complete", reference).result["completion"]["values"] == ["world"]


@pytest.mark.parametrize("request_id", [0, "0", "", -5, 2**70])
def test_an_id_comes_back_as_it_was_sent(pairing, request_id):
    assert Bench().connect(*pairing).request("tools/list", id=request_id).result["tools"]


def test_results_are_shaped_for_the_revision(pairing):
    revision, client = pairing[1], Bench().connect(*pairing)
    tool, result = client.request("tools/list").result["tools"][1], client.call("list_customers").result
    assert ("annotations" in tool) == (revision >= "2025-03-26")
    assert ("outputSchema" in tool) == ("structuredContent" in result) == (revision >= "2025-06-18")
    assert ("resultType" in result) == (revision == STATELESS)


def test_later_content_types_become_text_in_earlier_revisions(pairing):
    revision, client = pairing[1], Bench("conformance").connect(*pairing)
    types = [client.call(tool).result["content"][0]["type"] for tool in ("test_audio_content", "test_resource_link")]
    assert types[0] == ("audio" if revision >= "2025-03-26" else "text")
    assert types[1] == ("resource_link" if revision >= "2025-06-18" else "text")


def test_mistakes_get_the_errors_of_the_revision(pairing):
    revision, bench = pairing[1], Bench()
    client = bench.connect(*pairing)
    assert client.request("no/such").error["code"] == -32601
    assert client.call("no_such").error["code"] == -32602
    assert client.request("prompts/get", {"name": "no_such"}).error["code"] == -32602
    assert client.request("tools/list", {"cursor": "made up"}).error["code"] == -32602
    missing = client.request("resources/read", {"uri": "sim://no"}).error
    assert (missing["code"], missing["data"]) == (-32602 if revision == STATELESS else -32002, {"uri": "sim://no"})
    wrong = client.call("create_order", item=5)
    assert wrong.result["isError"] if revision >= "2025-11-25" else wrong.error["code"] == -32602
    assert bench.executions("create_order") == 0


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"{nope", -32700),
        (b'"\xff"', -32700),
        (b"[" * 5000, -32700),
        (b"7", -32600),
        (b"[]", -32600),
        (b'{"id":1,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":true,"method":"ping"}', -32600),
        (b'{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}', -32600),
    ],
    ids=lambda value: repr(value)[:50],
)
def test_a_bad_message_is_refused_and_journalled_and_disturbs_nothing(pairing, data, code):
    bench = Bench()
    client = bench.connect(*pairing)
    before = len(client.messages)
    refused = client.send(data)
    assert [message["error"]["code"] for message in client.messages[before:]] == [code]
    assert refused.http is None or refused.http.status == 400
    assert bench.journal(kind="received")[-1]["type"] in ("invalid", "batch")
    assert client.request("tools/list", id="after").result["tools"]


def test_half_a_surrogate_pair_is_read(pairing):
    assert Bench().connect(*pairing).call("echo", text="a\ud83d 🎉 \\ud83d").text == "a\ufffd 🎉 \\ud83d"


def test_pages_hold_every_tool_once(pairing):
    client = Bench({"server": {"page_size": 2}}).connect(*pairing)
    first = client.request("tools/list").result
    second = client.request("tools/list", {"cursor": first["nextCursor"]}).result
    assert [tool["name"] for tool in first["tools"] + second["tools"]] == ["echo", "list_customers", "create_order"]
    assert "nextCursor" not in second
    assert client.request("prompts/list", {"cursor": first["nextCursor"]}).error["code"] == -32602


def test_a_waiting_call_holds_up_no_other(pairing):
    bench = Bench(SLOW)
    client = bench.connect(*pairing)
    slow = client.call("slow")
    assert client.call("echo", text="fast").text == "fast"
    assert slow.response is None
    bench.advance("1s")
    assert slow.text == "done"


def test_a_cancelled_call_is_neither_done_nor_answered(pairing):
    bench = Bench(SLOW)
    client, other = bench.connect(*pairing), bench.connect(*pairing)
    cancelled, kept = client.call("slow"), other.call("slow")
    assert cancelled.id == kept.id
    if pairing == ("http", STATELESS):
        cancelled.http.hang_up()
    else:
        client.notify("notifications/cancelled", {"requestId": cancelled.id})
    bench.advance("1s")
    assert (cancelled.response, kept.text, bench.executions("slow")) == (None, "done", 1)
    assert not [exchange for exchange in bench.engine.pending if exchange.is_request]


def test_a_call_that_a_rule_has_abandoned_can_still_be_cancelled(pairing):
    bench = Bench({"rules": [{"when": {"method": "tools/call"}, "do": {"wait": "forever"}}]})
    client = bench.connect(*pairing)
    call = client.call("echo", text="a")
    if pairing == ("http", STATELESS):
        call.http.hang_up()
    else:
        client.notify("notifications/cancelled", {"requestId": call.id})
    assert [entry["method"] for entry in bench.journal(kind="cancelled")] == ["tools/call"]


def test_only_subscribers_hear_of_a_change(pairing):
    bench = Bench()
    subscriber, other = bench.connect(*pairing), bench.connect(*pairing)
    listening = subscriber.subscribe("sim://status")
    bench.do({"change": {"resources": {"sim://status": {"text": "new"}}}})
    (update,) = subscriber.received("notifications/resources/updated")
    tag = {"_meta": {f"{META}subscriptionId": listening.id}} if pairing[1] == STATELESS else {}
    assert update["params"] == {"uri": "sim://status", **tag}
    assert not other.received("notifications/resources/updated")
    assert other.request("resources/read", {"uri": "sim://status"}).text == "new"


def test_progress_goes_only_to_a_call_with_a_token(pairing):
    bench = Bench("conformance")
    client = bench.connect(*pairing)
    client.call("test_tool_with_progress")
    client.request("tools/call", {"name": "test_tool_with_progress", "_meta": {"progressToken": "t"}})
    bench.advance("1s")
    reports = [message["params"] for message in client.received("notifications/progress")]
    assert [(each["progressToken"], each["progress"]) for each in reports] == [("t", 0), ("t", 50), ("t", 100)]
    assert ("message" in reports[1]) == (pairing[1] != "2024-11-05")


@pytest.mark.parametrize(("level", "expected"), [("info", 3), ("error", 0)])
def test_logs_respect_the_level(pairing, level, expected):
    bench = Bench("conformance")
    client = bench.connect(*pairing)
    if pairing[1] != STATELESS:
        assert client.request("logging/setLevel", {"level": level}).result == {}
    client.request("tools/call", {"name": "test_tool_with_logging", "_meta": {f"{META}logLevel": level}})
    bench.advance("1s")
    assert len(client.received("notifications/message")) == expected


def test_a_template_is_read_with_its_variables(pairing):
    client = Bench("conformance").connect(*pairing)
    assert client.request("resources/read", {"uri": "test://template/a%20b/data"}).text == "Data for a b."
    assert client.request("resources/read", {"uri": "test://template/a/b/data"}).error


def test_one_ask_takes_the_form_of_the_revision(pairing):
    client = Bench("conformance").connect(*pairing, EVERYTHING)
    answer = {"role": "assistant", "model": "m", "content": {"type": "text", "text": "blue"}}
    call = client.call("test_sampling", prompt="Colour?")
    if pairing[1] == STATELESS:
        question, state = call.result["inputRequests"]["sampling"], call.result["requestState"]
        retry = {"arguments": {"prompt": "Colour?"}, "requestState": state, "inputResponses": {"sampling": answer}}
        call = client.request("tools/call", {"name": "test_sampling", **retry})
    else:
        (question,) = client.received("sampling/createMessage")
        assert call.response is None
        client.respond(question, answer)
    assert question["params"]["messages"][0]["content"]["text"] == "Colour?"
    assert call.text == "LLM response: blue"


def test_nothing_is_asked_of_a_client_that_cannot_answer(pairing):
    client = Bench("conformance").connect(*pairing)
    call = client.call("test_sampling", prompt="Colour?")
    assert not client.received("sampling/createMessage")
    if pairing[1] == STATELESS:
        assert (call.error["code"], call.error["data"]) == (-32021, {"requiredCapabilities": {"sampling": {}}})
    else:
        assert call.result["isError"]


def test_batches_exist_in_one_revision(pairing):
    client = Bench().connect(*pairing)
    before = len(client.messages)
    ping, note = {"jsonrpc": "2.0", "id": "a", "method": "ping"}, {"jsonrpc": "2.0", "method": "notifications/x"}
    client.send([ping, note, 7, {**ping, "id": "b", "method": "initialize"}])
    (reply,) = client.messages[before:]
    if pairing[1] == "2025-03-26":
        assert [(each["id"], each.get("error", {}).get("code")) for each in reply] == [
            *(("a", None), (None, -32600), ("b", -32600))
        ]
        client.send([note])
        assert len(client.messages) == before + 1
    else:
        assert reply["error"]["code"] == -32600
