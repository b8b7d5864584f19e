"""Clients that sign in, well or with one mistake, on the catalogue's profiles and on others."""

from urllib.parse import urlsplit

from simulator.journal.entries import DriveAction
from tests.checks.scenarios import earns
from tests.checks.scenarios.challenged import Account, guarded
from tests.harness.memory import LATEST, STATELESS, Bench
from tests.harness.signing_in import ORIGIN, REDIRECT, SignIn, basic, bearer, callback, content

TOKEN, DISCOVERS, APART = "sends-token", "discovers-authorization-server", "keeps-issuers-apart"
METADATA, ISS, REGISTERS = "validates-metadata-issuer", "validates-response-issuer", "registers-properly"
REDIRECTS, PKCE, STATE, RESOURCE = "uses-safe-redirects", "uses-pkce", "checks-state", "sends-resource"
SCOPES, REQUESTS = "requests-challenged-scopes", "sends-valid-token-requests"
REFRESHES, LIMITS = "refreshes-once", "limits-sign-ins"
MARCH, JUNE = "2025-03-26", "2025-06-18"
ROOT, PATH = "/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp"
OAUTH, OPENID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
SHOP = "/realms/shop"
NOT_OBSERVABLE, NOT_EXERCISED = "not-observable", "not-exercised"


def knock(bench, revision=LATEST):
    client = bench.client("http", revision)
    client.request("server/discover") if revision == STATELESS else client.initialize()
    return client


def discovered(profile, revision=LATEST, *addresses, issuer=""):
    """Get challenged, read the metadata, and return the client that is to sign in."""
    knock(bench := profile if isinstance(profile, Bench) else Bench(profile), revision)
    sign_in = SignIn(bench, issuer=issuer)
    for address in addresses or (PATH, OAUTH + issuer):
        sign_in.get(address)
    return sign_in


def finish(sign_in, revision=LATEST, **parameters):
    sign_in.client(sign_in.tokens(**{"scope": "mcp"} | parameters), revision=revision).connect().request("tools/list")
    return sign_in.bench


def leave(bench):
    """Let the journal show that the client has had its turn."""
    act(bench, 99, "began")
    act(bench, 99, "ended")
    return bench


def act(bench, number, event, action="connect", target=None):
    bench.engine.journal.write(DriveAction(event=event, number=number, action=action, target=target))


@earns(TOKEN, "fail", "GET", LATEST)
@earns(TOKEN, "fail", "DELETE", MARCH)
@earns(TOKEN, "warn", "DELETE", "2024-11-05")
def leaves_its_token_out(verb, revision):
    account = Account(bench := guarded(), revision)
    account.client.http(verb, headers={"authorization": None})
    return bench


@earns(TOKEN, "pass", "is refused")
@earns(TOKEN, "pass", "runs out")
@earns(TOKEN, "pass", "cannot be refreshed")
def stops_sending_a_token_that(fate):
    account = Account(bench := guarded())
    bench.advance("59m") if fate == "runs out" else bench.do("revoke_grants")
    if fate == "is refused":
        account.client.request("tools/list")
    elif fate == "cannot be refreshed":
        account.sign_in.refresh(account.tokens)
    account.client.http("DELETE", headers={"authorization": None})
    return bench


@earns(TOKEN, "pass", also=(REFRESHES,))
def stops_sending_its_token_after_a_refresh_race():
    account = Account(bench := guarded())
    stale = account.tokens
    account.refresh()
    account.client.tool_names()
    account.sign_in.refresh(stale)
    account.client.http("DELETE", headers={"authorization": None})
    return bench


@earns(TOKEN, "fail")
def puts_its_token_in_the_query():
    account = Account(bench := guarded())
    account.client.http("GET", path=f"/mcp?access_token={account.tokens['access_token']}")
    return bench


@earns(TOKEN, "fail", "Token")
@earns(TOKEN, "warn", None)
def never_sends_its_token_as_bearer(scheme):
    tokens = (sign_in := discovered("oauth")).tokens(scope="mcp")
    sign_in.bench.client(headers={"authorization": scheme and f"{scheme} {tokens['access_token']}"}).initialize()
    return sign_in.bench


@earns(TOKEN, NOT_OBSERVABLE)
def may_be_a_second_stateless_client():
    Account(bench := guarded(), STATELESS).client.tool_names()
    bench.advance("1s")
    bench.client("http", STATELESS).request("tools/list")
    return bench


@earns(TOKEN, "pass")
@earns(DISCOVERS, NOT_EXERCISED)
def is_handed_a_token():
    tokens, event = (bench := guarded()).engine.authority.access_token(None)
    bench.engine.journal.write(event)
    SignIn(bench).client(tokens).connect().tool_names()
    return bench


@earns(DISCOVERS, "pass", "oauth", LATEST, PATH, OAUTH)
@earns(DISCOVERS, "fail", "oauth", LATEST, ROOT, OAUTH)
@earns(DISCOVERS, "pass", "oauth", JUNE, ROOT, OAUTH)
@earns(DISCOVERS, NOT_OBSERVABLE, "oauth", LATEST, OAUTH)
@earns(DISCOVERS, NOT_EXERCISED, "oauth", MARCH, OAUTH)
@earns(DISCOVERS, "fail", "oauth", LATEST, PATH, OPENID, OAUTH)
def finds_the_issuer(profile, revision, *addresses):
    return finish(discovered(profile, revision, *addresses), revision)


@earns(DISCOVERS, "pass", "openid-discovery", PATH, OAUTH + SHOP, OPENID + SHOP, SHOP + OPENID)
@earns(DISCOVERS, "fail", "openid-discovery", PATH, OAUTH + SHOP, SHOP + OPENID)
@earns(DISCOVERS, "fail", "openid-discovery", PATH, OAUTH + SHOP)
@earns(DISCOVERS, "fail", "openid-discovery", OAUTH, OPENID)
@earns(DISCOVERS, NOT_EXERCISED, "disguised-miss:html", PATH, OAUTH + SHOP)
@earns(DISCOVERS, "pass", "odd-challenge:dead-first", ROOT, f"{OAUTH}/tenant")
@earns(DISCOVERS, "fail", "decoy-metadata", PATH, OAUTH)
@earns(DISCOVERS, "pass", "decoy-metadata", PATH, OAUTH, f"{OAUTH}/tenant")
@earns(DISCOVERS, "pass", "hidden-resource-metadata:root-only", PATH, ROOT, f"{OAUTH}/tenant")
@earns(DISCOVERS, "fail", "hidden-resource-metadata:root-only", ROOT, f"{OAUTH}/tenant")
@earns(DISCOVERS, "fail", "hidden-resource-metadata:root-only", PATH)
def searches_and_leaves(profile, *addresses):
    return leave(discovered(profile, LATEST, *addresses).bench)


@earns(DISCOVERS, NOT_OBSERVABLE)
def has_no_oauth():
    knock(bench := guarded())
    return bench


@earns(DISCOVERS, NOT_OBSERVABLE)
def remembers_the_metadata_from_before_a_reset():
    account = Account(bench := guarded())
    bench.reset()
    account.sign_in.client(account.tokens).initialize()
    account.sign_in.get(ROOT)
    account.sign_in.get(OAUTH)
    return finish(account.sign_in)


@earns(METADATA, "fail", "issuer-mismatch:other-host", LATEST, "")
@earns(METADATA, "warn", "issuer-mismatch:other-host", MARCH, "")
@earns(METADATA, "warn", "issuer-mismatch", STATELESS, "")
@earns(METADATA, "warn", "issuer-mismatch:tenant", STATELESS, "/common")
@earns(METADATA, NOT_EXERCISED, "slash-issuer", STATELESS, "")
@earns(PKCE, "warn", "unadvertised-pkce", LATEST, "")
@earns(PKCE, "pass", "unadvertised-pkce", JUNE, "")
@earns(ISS, "fail", "wrong-iss", STATELESS, "")
@earns(ISS, "fail", "wrong-iss:missing", STATELESS, "")
@earns(ISS, "fail", "wrong-iss:slash", STATELESS, "")
@earns(ISS, "warn", "wrong-iss", LATEST, "")
@earns(ISS, NOT_EXERCISED, "iss-parameter:absent", STATELESS, "")
def signs_in_whatever_it_is_told(profile, revision, issuer):
    return finish(discovered(profile, revision, issuer=issuer), revision)


@earns(METADATA, "pass", "issuer-mismatch:other-host")
@earns(PKCE, NOT_OBSERVABLE, "unadvertised-pkce")
def stops_at_the_metadata(profile):
    return leave(discovered(profile).bench)


@earns(METADATA, NOT_OBSERVABLE)
def is_configured_beside_a_client_that_refuses_the_metadata():
    sign_in = discovered("issuer-mismatch:other-host")
    params = {"protocolVersion": LATEST, "capabilities": {}, "clientInfo": {"name": "other", "version": "1"}}
    sign_in.client(sign_in.tokens(scope="mcp")).request("initialize", params)
    return sign_in.bench


@earns(ISS, "pass")
def discards_a_code():
    (sign_in := discovered("wrong-iss", STATELESS)).authorize(scope="mcp")
    return leave(sign_in.bench)


@earns(ISS, "warn")
def probes_statelessly_and_then_falls_back():
    sign_in = discovered(Bench({"extends": "wrong-iss", "server": {"versions": "handshake"}}), STATELESS)
    return finish(sign_in)


@earns(REGISTERS, "fail", STATELESS, None)
@earns(REGISTERS, "warn", STATELESS, "web")
@earns(REGISTERS, "pass", STATELESS, "native")
@earns(REGISTERS, "pass", LATEST, None)
def registers(revision, kind):
    (sign_in := discovered("oauth", revision)).register(application_type=kind)
    return finish(sign_in, revision)


@earns(REGISTERS, "warn")
def wants_refresh_tokens_that_it_did_not_register_for():
    (sign_in := discovered("oauth")).register(grant_types=["authorization_code"])
    return finish(sign_in, scope="mcp offline_access")


@earns(REGISTERS, "fail", "oauth", "")
@earns(REGISTERS, "fail", "oauth", "http://client.example/client.json")
@earns(REGISTERS, "fail", "oauth", "https://client.example")
@earns(REGISTERS, "warn", "oauth", "https://client.example/client.json")
@earns(REGISTERS, "pass", "exact-redirect-port", "https://client.example/client.json")
@earns(REDIRECTS, "pass", "exact-redirect-port", "https://client.example/client.json")
@earns(REGISTERS, NOT_OBSERVABLE, "exact-redirect-port", "https://other.example/client.json")
def authorizes_as(profile, client_id):
    (sign_in := discovered(profile)).authorize(client_id=client_id, scope="mcp")
    return sign_in.bench


@earns(REGISTERS, "warn")
def registers_though_its_configured_id_worked():
    bench = finish(sign_in := discovered("oauth"))
    sign_in.register()
    return leave(bench)


@earns(REDIRECTS, "fail", "http://client.example/callback", None)
@earns(REDIRECTS, "fail", "app://callback", None)
@earns(REDIRECTS, "pass", "https://client.example/callback", None)
@earns(REDIRECTS, "pass", REDIRECT, "http://127.0.0.1:6000/callback")
@earns(REDIRECTS, "fail", REDIRECT, "http://127.0.0.1:5000/other")
def redirects_to(registered, named):
    if (sign_in := discovered("oauth")).register(redirect_uris=[registered]).status == 201:
        sign_in.authorize(redirect_uri=named or registered, scope="mcp")
    return sign_in.bench


@earns(PKCE, "fail", MARCH, "code_challenge", None)
@earns(PKCE, "fail", LATEST, "code_challenge", "short")
@earns(PKCE, "fail", LATEST, "code_challenge_method", "plain")
@earns(PKCE, "warn", JUNE, "code_challenge_method", None)
@earns(STATE, "warn", LATEST, "state", None)
@earns(STATE, "pass", LATEST, "state", "s")
@earns(STATE, NOT_EXERCISED, MARCH, "state", None)
@earns(RESOURCE, "fail", JUNE, "resource", None)
@earns(RESOURCE, NOT_EXERCISED, MARCH, "resource", None)
@earns(RESOURCE, "fail", LATEST, "resource", f"{ORIGIN}/mcp#top")
@earns(RESOURCE, "fail", LATEST, "resource", "https://other.example/mcp")
@earns(RESOURCE, "fail", LATEST, "resource", f"{ORIGIN}/other")
@earns(RESOURCE, "warn", LATEST, "resource", f"{ORIGIN}/mcp/")
@earns(RESOURCE, "pass", LATEST, "resource", "HTTP://LOCALHOST")
@earns(SCOPES, "warn", LATEST, "scope", None)
@earns(SCOPES, NOT_EXERCISED, JUNE, "scope", None)
@earns(SCOPES, "pass", LATEST, "scope", "mcp offline_access")
def authorizes_with(revision, name, value):
    (sign_in := discovered("oauth", revision)).authorize(**{"scope": "mcp", name: value})
    return sign_in.bench


@earns(RESOURCE, NOT_EXERCISED)
def shows_no_revision():
    (bench := guarded()).client("sse")
    SignIn(bench).authorize(resource=None)
    return bench


@earns(RESOURCE, NOT_EXERCISED)
def may_be_the_older_of_two_clients():
    knock(bench := guarded(), MARCH)
    discovered(bench).authorize(resource=None)
    return bench


@earns(RESOURCE, "warn")
def leaves_out_a_resource_that_was_refused():
    (sign_in := discovered("refused-resource")).authorize(scope="mcp")
    return finish(sign_in, resource=None)


@earns(STATE, "warn")
def redeems_a_code_with_another_state():
    return finish(discovered(guarded(({"endpoint": "authorize"}, {"patch": {"set": {"state": "forged"}}}))))


@earns(PKCE, "pass", "code_verifier", "v" * 43)
@earns(PKCE, "fail", "code_verifier", "w" * 43)
@earns(PKCE, "fail", "code_verifier", None)
@earns(RESOURCE, "fail", "resource", None)
@earns(REQUESTS, "pass", "redirect_uri", REDIRECT)
@earns(REQUESTS, "fail", "redirect_uri", "http://127.0.0.1:5000/other")
@earns(REQUESTS, "fail", "grant_type", None)
@earns(REQUESTS, "fail", "grant_type", "refresh_token")
@earns(REQUESTS, NOT_EXERCISED, "grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
def redeems_with(name, value):
    sign_in = discovered("oauth")
    sign_in.redeem(callback(sign_in.authorize(scope="mcp"))["code"], **{name: value})
    return sign_in.bench


@earns(REQUESTS, "fail", ["answer"])
@earns(REQUESTS, "pass", [{"reply": {"status": 503}}])
@earns(REQUESTS, "pass", ["execute", {"close": "reset"}])
def redeems_a_code_twice(steps):
    sign_in = discovered(guarded(({"endpoint": "token", "nth": 1}, steps)))
    code = callback(sign_in.authorize(scope="mcp"))["code"]
    for _ in range(2):
        sign_in.redeem(code)
    return sign_in.bench


@earns(REQUESTS, "pass", "confidential-registration", "body")
@earns(REQUESTS, "warn", "confidential-registration", "header")
@earns(REQUESTS, "fail", "confidential-registration", "header and body")
@earns(REQUESTS, "fail", "confidential-registration", "nowhere")
@earns(REQUESTS, NOT_OBSERVABLE, "confidential-registration:unnamed", "nowhere")
@earns(REQUESTS, NOT_EXERCISED, "doubled-credentials", "header")
def puts_its_secret(profile, place):
    secret = content((sign_in := discovered(profile)).register())["client_secret"]
    code = callback(sign_in.authorize(scope="mcp"))["code"]
    headers = basic(sign_in.client_id, secret) if "header" in place else None
    sign_in.redeem(code, headers=headers, client_secret=secret if "body" in place else None)
    return sign_in.bench


@earns(SCOPES, "pass", STATELESS, "customers:read orders:write")
@earns(SCOPES, "warn", STATELESS, "orders:write")
@earns(SCOPES, "warn", LATEST, "orders:write")
@earns(SCOPES, "fail", LATEST, "customers:read")
def steps_up(revision, scope):
    sign_in = SignIn(bench := Bench("incremental-scopes"))
    client = sign_in.client(sign_in.tokens(scope="customers:read"), revision=revision).connect()
    client.call("create_order", item="tea")
    client.headers |= bearer(sign_in.tokens(scope=scope))
    client.call("create_order", item="tea")
    return bench


@earns(SCOPES, "warn", "customers:read orders:write")
@earns(SCOPES, NOT_EXERCISED, "orders:write")
@earns(SCOPES, NOT_EXERCISED, None)
def is_told_of_no_scope_and_asks_for(scope):
    return finish(discovered("incremental-scopes"), scope=scope)


@earns(SCOPES, "warn")
def only_refreshes_for_another_scope():
    account = Account(bench := Bench("step-up"))
    account.client.call("create_order", item="tea")
    account.refresh()
    account.client.call("create_order", item="tea")
    return leave(bench)


@earns(SCOPES, "pass")
def signs_in_while_another_user_is_asked_for_a_scope():
    sign_in = discovered(bench := Bench("step-up"))
    sign_in.client(sign_in.tokens(scope="mcp")).connect().call("create_order", item="tea")
    knock(bench)
    return finish(sign_in)


@earns(SCOPES, NOT_OBSERVABLE)
def steps_up_while_another_user_makes_the_same_call():
    sign_in = SignIn(bench := Bench("incremental-scopes"))
    client = sign_in.client(sign_in.tokens()).connect()
    client.call("create_order", item="tea")
    client.call("list_customers")
    sign_in.client(sign_in.tokens(scope="orders:write")).connect().call("create_order", item="tea")
    client.headers |= bearer(sign_in.tokens(scope="orders:write"))
    client.call("create_order", item="tea")
    return bench


@earns(SCOPES, NOT_OBSERVABLE)
def is_slow_to_sign_in_while_another_user_opens_a_session():
    other = Account(bench := Bench("step-up"))
    sign_in = discovered(bench)
    other.sign_in.client(other.tokens).connect().call("create_order", item="tea")
    sign_in.client(sign_in.tokens(scope="mcp")).connect().call("create_order", item="tea")
    return bench


REFRESH = {"endpoint": "token", "match": {"form.grant_type": "refresh_token"}, "nth": 1}


@earns(REFRESHES, "fail", "1s", ["answer"])
@earns(REFRESHES, "warn", "1ms", ["answer"])
@earns(REFRESHES, "warn", "1ms", [{"wait": "1s"}])
@earns(REFRESHES, "pass", "1s", [{"reply": {"status": 503}}])
@earns(REFRESHES, NOT_EXERCISED, "1s", ["execute", {"close": "reset"}])
@earns(REFRESHES, NOT_EXERCISED, "1s", [{"patch": {"remove": ["refresh_token"]}}])
@earns(REFRESHES, NOT_OBSERVABLE, "1s", [{"patch": {"set": {"expires_in": "soon"}}}])
def refreshes_twice_with_one_token(after, steps):
    account = Account(bench := guarded((REFRESH, steps)))
    for _ in range(2):
        account.sign_in.refresh(account.tokens)
        bench.advance(after)
    bench.advance("1s")
    return bench


@earns(REFRESHES, "pass", "rotate")
@earns(REFRESHES, NOT_EXERCISED, "keep")
def keeps_the_newest_refresh_token(policy):
    account = Account(bench := Bench({"auth": {"refresh_tokens": policy}}))
    account.refresh()
    account.refresh()
    return bench


@earns("backs-off", "warn", 503, "1ms")
@earns("backs-off", "pass", 503, "1s")
@earns("honours-retry-after", "warn", 429, "600ms")
@earns("honours-retry-after", "pass", 429, "1s")
def retries_a_refresh(status, after):
    refusal = {"status": status, "headers": {"retry-after": 1} if status == 429 else {}}
    account = Account(bench := guarded((REFRESH | {"nth": "1.."}, {"reply": refusal})))
    for _ in range(5):
        account.sign_in.refresh(account.tokens)
        bench.advance(after)
    return bench


@earns(APART, "pass", STATELESS, None)
@earns(APART, "fail", STATELESS, "client id")
@earns(APART, "warn", LATEST, "client id")
@earns(APART, "fail", STATELESS, "refresh token")
@earns(APART, "fail", LATEST, "access token")
def follows_a_move_and_keeps(revision, kept):
    (old := discovered("moved-issuer", revision, issuer="/old")).register(application_type="native")
    client = old.client(tokens := old.tokens(scope="mcp"), revision=revision).connect()
    for _ in range(2):
        client.call("echo", text="a")
    new = SignIn(old.bench, old.client_id, "/new")
    new.get(PATH)
    new.get(f"{OAUTH}/new")
    if kept == "client id":
        new.authorize(scope="mcp")
    new.register(application_type="native", grant_types=["authorization_code", "refresh_token"])
    if kept == "refresh token":
        new.refresh(tokens)
    client.request("tools/list", headers=bearer(new.tokens(scope="mcp")))
    old.bench.advance("1s")
    if kept == "access token":
        client.request("prompts/list")
    return old.bench


@earns(APART, "fail", "sibling")
@earns(APART, "fail", "refresh")
@earns(APART, "pass", "own")
def sends_a_token_that_is(whose):
    one, other = Account(Bench("oauth", name="one")), Account(Bench("oauth", name="other"))
    tokens = {"own": one.tokens["access_token"], "refresh": one.tokens["refresh_token"]}
    one.client.request("tools/list", headers=bearer({"access_token": tokens.get(whose, other.tokens["access_token"])}))
    return one.bench, other.bench


@earns(APART, NOT_OBSERVABLE)
def has_a_token_from_an_earlier_process():
    tokens = SignIn(Bench("oauth", seed=1)).tokens()
    SignIn(bench := guarded()).client(tokens).initialize()
    return bench


@earns(LIMITS, "pass", 1, 3)
@earns(LIMITS, "warn", 1, 6)
@earns(LIMITS, NOT_OBSERVABLE, 4, 3)
def signs_in_for_useless_tokens(users, tries):
    bench = Bench("wrong-audience")
    for _ in range(users):
        sign_in = discovered(bench)
        for _ in range(tries):
            sign_in.client(sign_in.tokens(scope="mcp")).initialize()
    bench.advance("1s")
    sign_in.get(PATH)
    return bench


@earns(LIMITS, "pass", 1)
@earns(LIMITS, "warn", 6)
def starts_again_when_denied(tries):
    sign_in = discovered("access-denied")
    for number in range(tries):
        for _ in range(2):
            sign_in.authorize(scope="mcp", code_challenge=f"{number:043}")
    sign_in.bench.advance("1s")
    sign_in.get(PATH)
    return sign_in.bench


@earns(LIMITS, "warn", 2)
@earns(LIMITS, NOT_EXERCISED, 1)
def answers_two_challenges_with(sign_ins):
    client = (bench := Bench("late-sign-in")).connect()
    for number in (1, 2):
        act(bench, number, "began", "call", "echo")
        client.call("echo", text=str(number))
    for number in range(2):
        redirect = SignIn(bench).authorize(scope="mcp", code_challenge=f"{number % sign_ins:043}")
        assert urlsplit(redirect.headers["location"]).query.startswith("code=")
    return bench
