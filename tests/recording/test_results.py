"""A definition's `results`, and the miss of a call that they do not hold."""

import json
import sys

import httpx
import pytest

from simulator import ProfileError, Simulator
from simulator.catalogue.loading import load_profile
from simulator.cli import main
from simulator.engine.snapshot import restore, snapshot_of
from simulator.profile.notes import notes_on
from tests.harness.memory import PAIRINGS, STATELESS, Bench

pytest_plugins = ["pytester"]

ORDERS = [
    {"arguments": {"id": 7, "full": True}, "result": "pending"},
    {"arguments": {"id": 8}, "error": {"code": -32602, "message": "No such order", "data": [8]}},
    {"arguments": {"full": True, "id": 7.0}, "result": "shipped"},
]


def shop(results=ORDERS, server=None, rules=(), **fields):
    tool = {"inputSchema": {"type": "object"}, "results": results, **fields}
    return {"extends": [], "server": server or {}, "tools": {"get_order": tool}, "rules": list(rules)}


@pytest.mark.parametrize(("transport", "revision"), PAIRINGS)
def test_equal_arguments_are_answered_in_order_and_the_last_repeats(transport, revision):
    client = Bench(shop()).connect(transport, revision)
    assert client.call("get_order", id=7, full=True).text == "pending"
    assert client.call("get_order", id=8).error == ORDERS[1]["error"]
    assert [client.call("get_order", id=7, full=True).text for _ in range(2)] == ["shipped", "shipped"]
    assert "results" not in client.request("tools/list").result["tools"][0]


def test_a_miss_names_the_nearest_call_and_does_no_work():
    bench = Bench(shop())
    error = bench.connect().call("get_order", id=7, full=1).error
    assert error["code"] == -32603
    assert 'get_order {"id":7,"full":true}, which differs in `full`' in error["message"]
    assert bench.executions("get_order") == 0


def test_a_miss_is_journalled_without_secrets_even_if_its_reply_is_lost():
    bench = Bench(shop(rules=[{"when": {"method": "tools/call"}, "do": ["execute", "close"]}]))
    bench.connect().call("get_order", id=9, password="hunter2")
    assert [entry["arguments"]["id"] for entry in bench.journal(kind="unrecorded")] == [9]
    assert "hunter2" not in json.dumps([bench.journal(), bench.engine.misses])


def test_a_written_result_or_the_setting_takes_the_place_of_a_miss():
    assert Bench(shop(result="unknown")).connect().call("get_order", id=1).text == "unknown"
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    bench = Bench(shop(server={"unrecorded": "fake"}, outputSchema=schema))
    assert type(bench.connect().call("get_order", id=1).result["structuredContent"]["n"]) is int
    assert not bench.engine.misses


def test_one_entry_can_ask_for_made_up_data():
    client = Bench(shop([{"arguments": {"id": 1}, "fake": True}])).connect()
    assert client.call("get_order", id=1).text == "get_order is done."
    assert client.call("get_order", id=2).error


def test_a_removed_secret_matches_any_value():
    client = Bench(
        shop([{"arguments": {"pin": "[redacted 1]", "url": "a?k=[redacted 2]&b"}, "result": "in"}])
    ).connect()
    assert client.call("get_order", pin=1234, url="a?k=real&b").text == "in"
    assert client.call("get_order", pin=1234, url="a?k=real&c").error


def test_a_reply_that_a_rule_displaces_takes_no_turn():
    client = Bench(
        shop(rules=[{"when": {"method": "tools/call", "nth": 1}, "do": {"reply": {"status": 503}}}])
    ).connect()
    assert client.call("get_order", id=7, full=True).http.status == 503
    assert client.call("get_order", id=7, full=True).text == "pending"


def test_turns_go_on_in_the_next_launch():
    first, second = Bench(shop()), Bench(shop())
    first.connect("stdio").call("get_order", id=7, full=True)
    restore(second.engine, json.loads(json.dumps(snapshot_of(first.engine))))
    assert second.connect("stdio").call("get_order", id=7, full=True).text == "shipped"


def test_an_entry_has_steps_of_its_own():
    client = Bench(shop([{"do": [{"log": "looking"}], "result": "found"}, {"result": "cached"}])).connect("stdio")
    assert [client.call("get_order").text for _ in range(2)] == ["found", "cached"]
    assert len(client.received("notifications/message")) == 1


def test_resources_and_prompts_have_results_too():
    resources = {
        "shop://status": {"name": "status", "results": [{"result": "open"}, {"result": "closed"}]},
        "shop://orders/{id}": {"name": "order", "results": [{"uri": "shop://orders/7", "result": "seven"}]},
    }
    prompts = {"greet": {"results": [{"arguments": {"who": "Ada"}, "result": "Hello, Ada"}]}}
    client = Bench({"extends": [], "resources": resources, "prompts": prompts}).connect()

    def read(uri):
        return client.request("resources/read", {"uri": uri})

    def greet(who):
        return client.request("prompts/get", {"name": "greet", "arguments": {"who": who}})

    assert [read("shop://status").text for _ in range(3)] == ["open", "closed", "closed"]
    assert read("shop://orders/7").text == "seven"
    assert "nearest recorded read is of shop://orders/7" in read("shop://orders/8").error["message"]
    assert greet("Ada").result["messages"][0]["content"]["text"] == "Hello, Ada"
    assert "differs in `who`" in greet("Bob").error["message"]


@pytest.mark.parametrize("results", [5, ["a"], [{"arguments": {}}], [{"result": "a", "score": 1}]])
def test_results_of_another_shape_go_out_as_written(results):
    bench = Bench(shop(results))
    assert bench.connect().request("tools/list").result["tools"][0]["results"] == results
    assert any("go out in the list" in note for note in notes_on(bench.engine.profile))


def test_results_in_a_pasted_list_go_out_as_written():
    tool = {"name": "a", "inputSchema": {"type": "object"}, "results": [{"arguments": {}, "result": "x"}]}
    assert Bench({"extends": [], "tools": [tool]}).connect().request("tools/list").result["tools"] == [tool]


def test_a_malformed_error_is_refused():
    with pytest.raises(ProfileError, match="integer `code`"):
        load_profile(shop([{"error": "oops"}]))


def test_a_recording_is_not_trimmed_for_an_older_client():
    server = {"recorded": True, "info": {"title": "Shop"}}
    client = Bench(shop(server=server, title="Orders")).connect("http", "2025-03-26")
    assert client.handshake.result["serverInfo"]["title"] == "Shop"
    assert client.request("tools/list").result["tools"][0]["title"] == "Orders"


def test_a_recording_combines_with_a_fault_and_keeps_its_own_tools():
    recording = {"extends": [], "server": {"recorded": True}, "tools": {"echo": {"inputSchema": {}, "results": []}}}
    for profiles in ([recording, "session-expiry"], ["session-expiry", recording]):
        assert Bench(profiles).connect().tool_names() == ["echo"]


MISS = f"""
meta = {{"io.modelcontextprotocol/protocolVersion": "{STATELESS}", "io.modelcontextprotocol/clientCapabilities": {{}}}}
params = {{"name": "get_order", "arguments": {{"id": 9}}, "_meta": meta}}
headers = {{"mcp-protocol-version": "{STATELESS}", "mcp-method": "tools/call", "mcp-name": "get_order"}}
httpx.post(url, json={{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}}, headers=headers)
"""
SAID = 'tools/call get_order {"id":9} was never recorded: the nearest recorded call is get_order {"id":8}'


def test_a_miss_fails_assert_client_ok():
    with Simulator(shop()) as server:
        exec(MISS, {"httpx": httpx, "url": server.url})
        with pytest.raises(AssertionError) as failure:
            server.assert_client_ok()
        assert SAID in str(failure.value)
        assert SAID in server.status().unrecorded[0]


def test_a_miss_fails_a_test_that_swallowed_it(pytester):
    test = f"def test_it(mcp_simulator):\n    exec({MISS!r}, {{'httpx': httpx, 'url': mcp_simulator({shop()!r}).url}})"
    pytester.makepyfile(f"import httpx\n{test}")
    result = pytester.runpytest_inprocess("-p", "simulator.pytest_plugin")
    result.assert_outcomes(passed=1, errors=1)
    assert SAID in result.stdout.str()


def test_a_miss_fails_run_and_report(tmp_path, capsys):
    (profile := tmp_path / "shop.json").write_text(json.dumps(shop()))
    client = [sys.executable, "-c", f"import httpx, sys; url = sys.argv[1]{MISS}", "{url}"]
    assert main(["run", "-p", str(profile), "--journal", str(tmp_path / "j"), "--", *client]) == 1
    assert SAID in "".join(capsys.readouterr())
    assert main(["report", str(tmp_path / "j")]) == 1
