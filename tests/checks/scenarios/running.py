from tests.checks.scenarios import earns, scripted
from tests.harness.memory import LATEST, STATELESS, Bench

CANCELS, REFRESHES, COALESCES = "cancels-abandoned-requests", "refreshes-on-notice", "coalesces-refreshes"
PINGS, IDS, ISOLATES, SHUTS = "answers-pings", "keeps-ids-unique", "isolates-hung-servers", "shuts-down-cleanly"
CHANGED = "notifications/tools/list_changed"


def hanging(**options):
    return Bench({"rules": [{"when": {"method": "tools/call", "nth": 1}, "do": [{"wait": "forever"}]}]}, **options)


@earns(CANCELS, "pass", "http", LATEST, ["hang up", "cancel", "ping"])
@earns(CANCELS, "pass", "http", LATEST, ["hang up", "ping", "cancel"])
@earns(CANCELS, "pass", "stdio", LATEST, ["cancel"])
@earns(CANCELS, "pass", "stdio", STATELESS, ["cancel"])
@earns(CANCELS, "pass", "http", STATELESS, ["hang up"])
@earns(CANCELS, "warn", "http", LATEST, ["hang up", "ping"])
@earns(CANCELS, "warn", "stdio", LATEST, ["repeat"])
@earns(CANCELS, "not-observable", "http", LATEST, ["hang up"])
@earns(CANCELS, "not-observable", "stdio", LATEST, ["ping"])
def waits_on_a_hung_call(transport, revision, moves):
    bench = hanging()
    client = bench.connect(transport, revision)
    call = client.call("echo", text="a")
    bench.advance("5s")
    for move in moves:
        if move == "hang up":
            call.http.hang_up()
        elif move == "cancel":
            client.notify("notifications/cancelled", {"requestId": call.id})
        else:
            client.request("ping") if move == "ping" else client.call("echo", text="a")
    return bench


@earns(CANCELS, "fail", "stdio")
@earns(CANCELS, "fail", "http")
def cancels_initialize(transport):
    bench = Bench("slow-initialize")
    client = bench.client(transport)
    client.notify("notifications/cancelled", {"requestId": client.initialize().id})
    return bench


@earns(REFRESHES, "pass", LATEST, "1s", ["tools/list"])
@earns(REFRESHES, "pass", STATELESS, "1s", ["tools/list"])
@earns(REFRESHES, "warn", LATEST, "1s", ["echo"])
@earns(REFRESHES, "warn", STATELESS, "1s", ["echo"])
@earns(REFRESHES, "warn", LATEST, "1ms", ["list_customers", "echo"])
@earns(REFRESHES, "not-observable", LATEST, "1ms", ["echo"])
@earns(REFRESHES, "not-observable", LATEST, "1m", [])
def is_told_of_a_change(revision, after, then):
    bench = Bench()
    client = bench.connect("http", revision)
    if revision == STATELESS:
        client.request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
    client.tool_names()
    bench.do({"change": {"tools": {"list_customers": None}}})
    bench.advance(after)
    for each in then:
        client.tool_names() if each == "tools/list" else client.call(each, text="a")
    return bench


@earns(REFRESHES, "not-exercised")
def has_no_stream_to_be_told_on():
    bench = Bench()
    client = bench.client()
    client.initialize()
    client.notify("notifications/initialized")
    client.tool_names()
    bench.do({"change": {"tools": {"list_customers": None}}})
    bench.advance("1s")
    client.call("echo", text="a")
    return bench


@earns(COALESCES, "warn", 50)
@earns(COALESCES, "pass", 2)
def is_sent_fifty_notices_and_lists(times):
    bench = Bench()
    client = bench.connect("stdio")
    client.tool_names()
    bench.do({"send": {"method": CHANGED, "times": 50}})
    for _ in range(times):
        client.tool_names()
    return bench


@earns(COALESCES, "warn", "1ms")
@earns(COALESCES, "pass", "200ms")
def has_each_list_followed_by_a_notice(pause):
    bench = scripted({"method": "tools/list"}, "answer", {"send": CHANGED})
    client = bench.connect("stdio")
    for _ in range(20):
        client.tool_names()
        bench.advance(pause)
    bench.advance("1s")
    client.call("echo", text="a")
    return bench


@earns("ends-pagination", "warn", True, 120)
@earns("ends-pagination", "pass", True, 2)
@earns("ends-pagination", "pass", False, 120)
@earns("ends-pagination", "not-observable", False, 1)
def follows_cursors(is_circle, most_pages):
    again = {"reply": {"result": {"tools": [], "nextCursor": "again"}}}
    bench = scripted({"method": "tools/list"}, again) if is_circle else Bench({"server": {"page_size": 1}})
    client, params = bench.connect("stdio"), {}
    for _ in range(most_pages):
        if "nextCursor" not in (result := client.request("tools/list", params).result):
            break
        params = {"cursor": result["nextCursor"]}
    return bench


@earns(PINGS, "pass", "http", {"result": {}})
@earns(PINGS, "pass", "stdio", {"result": {}})
@earns(PINGS, "fail", "stdio", {"error": {"code": -32601, "message": "Method not found"}})
@earns(PINGS, "fail", "http", "stays")
@earns(PINGS, "fail", "sse", "stays")
@earns(PINGS, "not-observable", "http", "leaves")
def is_pinged(transport, reaction):
    bench = Bench()
    client = bench.connect(transport)
    bench.do({"ask": "ping"})
    if reaction == "leaves":
        client.http("DELETE")
    elif reaction != "stays":
        client.send({"jsonrpc": "2.0", "id": client.received("ping")[0]["id"], **reaction})
    bench.advance("1s")
    bench.engine.stop()
    return bench


@earns(IDS, "fail", LATEST, [7, 7])
@earns(IDS, "pass", LATEST, [7, "7"])
@earns(IDS, "pass", STATELESS, [7, 7])
def numbers_its_requests(revision, ids):
    bench = Bench()
    client = bench.connect("stdio", revision)
    for each in ids:
        client.request("tools/list", id=each)
    return bench


@earns(IDS, "fail", "stdio")
@earns(IDS, "not-observable", "http")
def takes_the_id_of_an_open_stateless_call(transport):
    bench = hanging()
    client = bench.connect(transport, STATELESS)
    client.request("tools/list", id=client.call("echo", text="a").id)
    return bench


@earns(IDS, "fail")
def keeps_its_id_for_a_second_round():
    bench = scripted({"method": "tools/call"}, {"ask": {}})
    client = bench.connect("stdio", STATELESS)
    first = client.call("list_customers")
    params = {"name": "list_customers", "arguments": {}, "requestState": first.result["requestState"]}
    client.request("tools/call", params, id=first.id)
    return bench


@earns(IDS, "pass", 307)
@earns(IDS, "pass", 401)
def posts_the_same_body_again_after(status):
    bench = scripted({"method": "tools/list", "nth": 1}, {"reply": {"status": status}})
    client = bench.connect()
    client.request("tools/list", id=client.request("tools/list").id)
    return bench


@earns(IDS, "pass")
def counts_from_one_in_each_session():
    bench = Bench()
    bench.connect().tool_names()
    bench.connect().tool_names()
    return bench


@earns(ISOLATES, "pass", "1s")
@earns(ISOLATES, "warn", "5001ms")
@earns(ISOLATES, "not-observable", "8s")
def gives_up_after_five_seconds_and_calls_a_sibling_at(time):
    hung, sibling = hanging(name="hung"), Bench(name="sibling")
    first, second = hung.connect("stdio"), sibling.connect("stdio")
    hung.advance("10ms")
    call = first.call("echo", text="a")
    hung.advance("4990ms")
    first.notify("notifications/cancelled", {"requestId": call.id})
    sibling.advance(time)
    second.call("echo", text="b")
    return hung, sibling


@earns(ISOLATES, "not-observable")
def waits_for_a_slow_answer_that_it_may_need():
    slow, sibling = scripted({"method": "tools/call"}, {"wait": "5s"}), Bench(name="sibling")
    first, second = slow.connect(), sibling.connect()
    first.call("echo", text="a")
    slow.advance("5s")
    sibling.advance("5001ms")
    second.call("echo", text="b")
    return slow, sibling


@earns(SHUTS, "pass", False, ["stdin_closed"])
@earns(SHUTS, "warn", False, ["sigterm"])
@earns(SHUTS, "warn", False, ["vanished"])
@earns(SHUTS, "pass", True, ["stdin_closed", "sigterm"])
@earns(SHUTS, "warn", True, ["stdin_closed"])
def ends_its_process(lingers, moves):
    bench = scripted({"event": "stdin_closed"}, {"wait": "8s"}) if lingers else Bench()
    client = bench.connect("stdio")
    for move in moves:
        getattr(client.launch, move)()
        bench.advance("2s")
    bench.advance("10s")
    return bench


@earns(SHUTS, "not-exercised")
def terminates_a_process_that_it_only_probed():
    bench = Bench()
    client = bench.client("stdio", STATELESS)
    client.request("server/discover")
    client.launch.sigterm()
    return bench


@earns(SHUTS, "pass", "http", ["hang up", "delete", "stop"])
@earns(SHUTS, "warn", "http", ["hang up", "stop"])
@earns(SHUTS, "not-observable", "http", ["hang up"])
@earns(SHUTS, "not-exercised", "http", ["stop"])
@earns(SHUTS, "pass", "sse", ["hang up", "stop"])
def leaves_its_session(transport, moves):
    bench = Bench()
    client = bench.connect(transport)
    client.tool_names()
    for move in moves:
        {"hang up": client.events.hang_up, "delete": lambda: client.http("DELETE"), "stop": bench.engine.stop}[move]()
    return bench


@earns(CANCELS, "not-exercised")
def cancels_a_probe_with_the_id_of_an_earlier_initialize():
    bench = scripted({"method": "server/discover"}, {"wait": "forever"})
    earlier, client = bench.connect(), bench.client("http", STATELESS)
    client.request("server/discover", id=earlier.handshake.id)
    client.revision = LATEST
    client.notify("notifications/cancelled", {"requestId": earlier.handshake.id})
    return bench


@earns(PINGS, "not-observable")
def gets_half_of_a_ping():
    bench = scripted({"method": "tools/call"}, {"frame": {"cut": 20}}, {"ask": "ping"})
    client = bench.connect()
    client.call("echo", text="a")
    assert not client.received("ping")
    bench.advance("2s")
    client.tool_names()
    return bench
