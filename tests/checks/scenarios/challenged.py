"""Clients that are told to sign in at awkward moments. The checks on MCP must neither blame nor credit them for it."""

from tests.checks.scenarios import earns
from tests.harness.memory import LATEST, STATELESS, Bench
from tests.harness.signing_in import SignIn, bearer, content

CALL = {"method": "tools/call"}


def guarded(*rules, **profile):
    return Bench({"auth": {}, "rules": [{"when": when, "do": steps} for when, steps in rules], **profile})


class Account:
    """Keeps the tokens of one client."""

    def __init__(self, bench, revision=LATEST):
        self.bench, self.sign_in = bench, SignIn(bench)
        self.tokens = self.sign_in.tokens(scope="mcp")
        self.client = self.sign_in.client(self.tokens, revision=revision).connect()

    def refresh(self, taking="0s"):
        self.bench.advance(taking)
        self.tokens = content(self.sign_in.refresh(self.tokens))
        self.client.headers |= bearer(self.tokens)


@earns("falls-back-from-probe", "not-exercised", "both")
@earns("falls-back-from-probe", "pass", "handshake")
def probes_before_signing_in(versions):
    bench = guarded(**({} if versions == "both" else {"server": {"versions": versions}}))
    prober = bench.client("http", STATELESS)
    prober.request("server/discover")
    prober.headers |= bearer(tokens := SignIn(bench).tokens(scope="mcp"))
    prober.request("server/discover")
    SignIn(bench).client(tokens).connect().tool_names()
    return bench


@earns("falls-back-from-probe", "not-exercised")
def initializes_after_its_probe_is_challenged():
    (bench := guarded()).client("http", STATELESS).request("server/discover")
    Account(bench).client.tool_names()
    return bench


@earns("waits-for-initialize", "pass", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
@earns("sends-valid-messages", "pass", {})
@earns("sends-valid-messages", "pass", b"")
def sends_anything_to_be_challenged(message):
    (bench := guarded()).client("http").send(message)
    Account(bench).client.tool_names()
    return bench


@earns("backs-off", "not-exercised")
def is_one_of_many_that_are_challenged():
    bench = guarded()
    for _ in range(6):
        bench.client("http").initialize()
    Account(bench)
    return bench


@earns("backs-off", "warn")
def tries_a_dead_token_in_a_loop():
    client = Account(bench := guarded()).client
    bench.do("expire_tokens")
    for _ in range(6):
        client.call("echo", text="a")
    return bench


@earns("reinitializes-after-expiry", "not-exercised")
def is_challenged_in_an_expired_session():
    client = Account(bench := guarded()).client
    bench.do("expire_sessions", "expire_tokens")
    for text in "abc":
        client.call("echo", text=text)
        bench.advance("1s")
    return bench


@earns("reinitializes-after-expiry", "not-observable", True)
@earns("reinitializes-after-expiry", "fail", False)
def sends_a_call_to_a_lost_session_after_a_slow_sign_in(is_repeat):
    bench = guarded(({"method": "tools/list"}, [{"wait": "100ms"}, {"reply": {"status": 404}}]))
    account = Account(bench)
    account.client.request("tools/list")
    bench.do("expire_sessions", "expire_tokens")
    account.client.call("echo", text="a")
    account.refresh(taking="3s")
    bench.advance("0s" if is_repeat else "1s")
    account.client.call("echo", text="a" if is_repeat else "b")
    return bench


@earns("answers-pings", "not-observable", True)
@earns("answers-pings", "fail", False)
def leaves_a_ping_unanswered(is_signing_in):
    account = Account(bench := guarded(({"endpoint": "token", "nth": 2}, [{"wait": "forever"}])))
    bench.do({"send": {"id": "p", "method": "ping"}})
    if is_signing_in:
        account.sign_in.refresh(account.tokens)
    bench.advance("3s")
    account.client.events.hang_up()
    return bench


@earns("sends-initialized", "pass", True)
@earns("sends-initialized", "not-observable", False)
def has_its_initialized_challenged(repeats):
    sign_in = SignIn(bench := guarded(({"method": "initialize"}, ["answer", "expire_tokens"])))
    client = sign_in.client(tokens := sign_in.tokens())
    client.initialize()
    client.notify("notifications/initialized")
    client.headers |= bearer(content(sign_in.refresh(tokens)))
    if repeats:
        client.notify("notifications/initialized")
    client.tool_names()
    return bench


@earns("shuts-down-cleanly", "not-observable", "DELETE")
@earns("shuts-down-cleanly", "not-observable", "new transport")
@earns("shuts-down-cleanly", "pass", "DELETE again")
def leaves_a_session_with_a_dead_token(how):
    account = Account(bench := guarded())
    account.client.tool_names()
    bench.do("expire_tokens")
    account.client.call("echo", text="a") if how == "new transport" else account.client.http("DELETE")
    if how == "DELETE again":
        account.refresh()
        account.client.http("DELETE")
    elif how == "new transport":
        account.client.events.hang_up()
        Account(bench).client.call("echo", text="a")
    bench.advance("5s")
    return bench


@earns("no-duplicate-execution", "warn", "refreshes")
@earns("no-duplicate-execution", "warn", "signs in again")
@earns("no-duplicate-execution", "not-observable", "is challenged")
def repeats_an_order_with_another_token(how):
    account = Account(bench := guarded((CALL | {"nth": 1}, ["execute", {"close": "reset"}])))
    account.client.call("create_order", item="tea")
    if how == "refreshes":
        account.refresh()
        account.client = account.sign_in.client(account.tokens).connect()
    else:
        bench.do("revoke_grants")
    if how == "signs in again":
        account.sign_in.client(account.tokens).initialize()
        account = Account(bench)
    account.client.call("create_order", item="tea")
    return bench


@earns("honours-retry-after", "not-observable")
def repeats_a_challenged_call_beside_one_that_was_put_off():
    put_off = [{"wait": "100ms"}, {"reply": {"status": 429, "headers": {"retry-after": 5}}}]
    account = Account(bench := guarded((CALL | {"nth": 1}, put_off)))
    account.client.call("echo", text="a")
    bench.advance("10ms")
    account.client.request("tools/call", {"name": "echo", "arguments": {"text": "a"}}, headers=_ANOTHER_TOKEN)
    account.refresh(taking="200ms")
    account.client.call("echo", text="a")
    return bench


_ANOTHER_TOKEN = {"authorization": "Bearer stale"}


@earns("honours-sse-retry", "pass", "1s", "0s")
@earns("honours-sse-retry", "not-observable", "0s", "1s")
def comes_back_to_a_stream_after_signing_in(waits, signs_in_for):
    bench = guarded(({"endpoint": "token", "nth": 2}, [{"wait": signs_in_for}]), server={"resumable": True})
    account = Account(bench)
    bench.do({"close": {"retry": "1s"}}, "expire_tokens")
    last = account.client.events.events[-1]["id"]
    bench.advance(waits)
    if waits != "0s":
        account.client.open_events(last)
    response = account.sign_in.refresh(account.tokens)
    bench.advance(signs_in_for)
    account.client.headers |= bearer(content(response))
    account.client.open_events(last)
    return bench


@earns("refreshes-on-notice", "not-observable")
def repeats_a_list_after_a_notice():
    account = Account(bench := guarded())
    account.client.tool_names()
    bench.do("expire_tokens")
    account.client.request("tools/list")
    bench.do({"change": {"tools": {"echo": None}}})
    account.refresh()
    account.client.tool_names()
    return bench


@earns("keeps-ids-unique", "pass", LATEST)
@earns("keeps-ids-unique", "pass", STATELESS)
def repeats_a_call_under_its_id(revision):
    account = Account(bench := guarded(), revision)
    account.client.tool_names()
    bench.do("expire_tokens")
    call = account.client.call("echo", text="a")
    account.refresh()
    account.client.request("tools/call", {"name": "echo", "arguments": {"text": "a"}}, id=call.id)
    return bench
