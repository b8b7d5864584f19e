"""What a profile lays over an upstream, and what its rules do in front of one."""

import pytest

from tests.backend.memory_upstream import UpstreamBench
from tests.harness.memory import LATEST, STATELESS, TRANSPORTS

OBJECT = {"type": "object"}
UPDATED = "notifications/resources/updated"
SHOP = {
    "server": {"name": "shop", "page_size": 1},
    "tools": dict.fromkeys(("echo", "list_customers", "create_order"))
    | {"buy": {"inputSchema": OBJECT, "result": "bought"}, "browse": {"inputSchema": OBJECT, "result": "shelves"}},
    "resources": {"sim://status": None, "shop://stock": {"name": "stock", "text": "full"}},
}


def shop(profile="healthy", **params):
    return UpstreamBench(profile, params, behind=SHOP)


def all_tools(client):
    names, params = [], {}
    while True:
        page = client.request("tools/list", params).result
        names += [tool.get("name") for tool in page["tools"]]
        if "nextCursor" not in page:
            return names
        params = {"cursor": page["nextCursor"]}


def test_nothing_of_healthy_shows():
    client = shop().connect()
    assert (client.handshake.result["serverInfo"]["name"], all_tools(client)) == ("shop", ["buy", "browse"])
    assert client.call("echo", text="hi").error["code"] == -32602


def test_versions_refuses_the_probe_without_asking_the_upstream():
    bench = shop({"server": {"versions": "handshake"}})
    probe = bench.client("http", STATELESS).request("server/discover")
    assert (probe.http.status, bench.processes) == (400, [])


def test_the_upstream_is_asked_for_a_revision_that_the_profile_allows():
    bench = shop({"server": {"versions": ["2025-03-26"]}})
    assert bench.client().initialize().result["protocolVersion"] == "2025-03-26"
    assert bench.behind.journal(kind="session")[0]["revision"] == "2025-03-26"


def test_a_profiles_definitions_add_replace_and_hide():
    tools = {"own": {"inputSchema": OBJECT, "result": "mine"}, "buy": {"inputSchema": OBJECT, "result": "sold out"}}
    bench = shop({"tools": tools | {"browse": None}})
    client = bench.connect()
    assert sorted(all_tools(client)) == ["buy", "own"]
    assert (client.call("own").text, client.call("buy").text) == ("mine", "sold out")
    assert (client.call("browse").error["code"], bench.behind.journal(method="tools/call")) == (-32602, [])


def test_a_definition_with_only_steps_leaves_the_answer_to_the_upstream():
    bench = shop({"tools": {"buy": {"do": [{"wait": "5s"}]}}})
    call = bench.connect().call("buy")
    assert (call.response, bench.behind.executions("buy")) == (None, 0)
    bench.advance("5s")
    assert (call.text, bench.executions("buy"), bench.behind.executions("buy")) == ("bought", 1, 1)


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_capabilities_narrow_for_the_second_session(transport):
    bench = shop("narrowed-capabilities", removed_tool="buy")
    first, second = bench.connect(transport), bench.connect(transport)
    assert (all_tools(first), all_tools(second)) == (["buy", "browse"], ["browse"])
    assert list(second.handshake.result["capabilities"]) == ["tools"]
    reads = [client.request("resources/read", {"uri": "shop://stock"}) for client in (first, second)]
    assert (reads[0].text, reads[1].error["code"]) == ("full", -32601)


def test_initialize_is_slow():
    bench = shop("slow-initialize")
    handshake = bench.client().initialize()
    bench.advance("4999ms")
    assert handshake.response is None
    bench.advance("1ms")
    assert handshake.result["serverInfo"]["name"] == "shop"


def test_broken_tools_join_the_real_ones():
    client = shop("malformed-schemas").connect()
    assert (all_tools(client), client.call("buy").text) == (
        ["buy", "browse", "no_input_schema", "array_root"],
        "bought",
    )


@pytest.mark.parametrize("revision", [LATEST, STATELESS])
@pytest.mark.parametrize("uri", ["shop://stock", "sim://status"])
def test_a_subscription_goes_dead_whether_or_not_the_upstream_has_the_resource(revision, uri):
    bench = shop("dropped-subscriptions", uri=uri)
    client = bench.connect("http", revision)
    client.subscribe(uri)
    bench.advance("2s")
    assert [each["params"]["uri"] for each in client.received(UPDATED)] == [uri] * 2
    assert client.request("resources/read", {"uri": uri}).text == "All is well, at revision 4."


@pytest.mark.parametrize("revision", [LATEST, STATELESS])
def test_the_upstreams_own_updates_go_dead_too(revision):
    bench = shop("dropped-subscriptions")
    client = bench.connect("http", revision)
    client.subscribe("shop://stock")
    for left in "321":
        bench.behind.do({"change": {"resources": {"shop://stock": {"text": left}}}})
        bench.settle()
    assert (len(client.received(UPDATED)), client.request("resources/read", {"uri": "shop://stock"}).text) == (2, "1")


@pytest.mark.parametrize(
    ("steps", "runs"),
    [
        (["execute", {"close": "reset"}], 1),
        (["execute", "execute", "answer"], 1),
        (["execute", {"reply": {"status": 504}}], 1),
        ([{"patch": {"set": {"result.isError": True}}}], 1),
        ([{"reply": {"status": 503}}], 0),
        ([{"reply": {"error": {"code": -32603, "message": "no"}}}], 0),
        ([{"close": "reset"}], 0),
        (["expire_sessions"], 0),
    ],
)
def test_a_tool_runs_once_if_the_steps_say_so_and_otherwise_never(steps, runs):
    bench = shop({"rules": [{"when": {"method": "tools/call"}, "do": steps}]})
    bench.connect().call("buy")
    assert len(bench.behind.journal(kind="received", method="tools/call")) == bench.executions("buy") == runs


def test_a_reply_is_lost_only_after_the_upstream_has_given_it():
    bench = shop("lost-reply", tool="buy")
    client = bench.connect()
    bench.is_paused = True
    call = client.call("buy")
    assert call.http.ending is None
    bench.is_paused = False
    bench.settle()
    assert (call.http.ending, call.response, bench.behind.executions("buy")) == ("reset", None, 1)


def test_a_reset_ends_the_processes_and_keeps_the_upstream():
    bench = shop()
    bench.connect()
    bench.reset()
    assert (bench.connect().call("buy").text, [each.is_ended for each in bench.processes]) == ("bought", [True, False])


@pytest.mark.parametrize(
    ("profile", "param"),
    [
        ("lost-reply:gateway-timeout", "tool"),
        ("server-questions", "during"),
        ("unknown-method", "during"),
        ("broken-output", "broken_tool"),
    ],
)
def test_a_profile_for_one_of_healthys_tools_says_at_the_start_how_to_name_another(profile, param):
    [note] = UpstreamBench(profile).journal(kind="start")[0]["notes"]
    assert f"--set {param}=NAME" in note
    bench = UpstreamBench(profile, {param: "ship"}, behind={"tools": {"ship": {"inputSchema": {}, "result": "ok"}}})
    bench.connect(capabilities={"roots": {}}).call("ship")
    assert "notes" not in bench.journal(kind="start")[0]
    assert bench.journal(kind="rule")
