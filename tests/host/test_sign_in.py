"""What the reference host believes while it signs in, and where it will go."""

import httpx
import pytest

from simulator.host import OAuth, SignInFailed, TransportError
from simulator.host.oauth.addresses import permitted_url
from simulator.host.oauth.challenge import Challenge, parse_challenge
from tests.host.bench import echo, serving
from tests.host.signing_in import asked, at, counts, protected, setting, signed_in, signing_client

DOCUMENT = "https://client.example/client.json"


async def failure_of(server, **settings):
    with pytest.raises(TransportError) as caught:
        async with signing_client(server, **settings):
            pass
    return str(caught.value)


@pytest.mark.parametrize(
    "headers",
    [
        ['Bearer scope="a b", resource_metadata="http://x/y?z=1"'],
        ['bearer SCOPE = "a b" ,Resource_Metadata=http://x/y?z=1'],
        ['Basic realm="x, Bearer scope=\\"no\\"", Bearer scope="a b", resource_metadata="http://x/y?z=1"'],
        ['Negotiate abc==, Bearer scope="a \\b" resource_metadata="http://x/y?z=1", DPoP scope="no", error="no"'],
        ['Basic scope="no"', 'Bearer scope="a"', 'Bearer realm="", scope="b a", resource_metadata="http://x/y?z=1"'],
    ],
)
def test_a_challenge_is_read_by_its_grammar(headers):
    assert parse_challenge(401, headers) == Challenge(scopes=("a", "b"), metadata_urls=("http://x/y?z=1",))


# These only judge text: nothing is requested.
@pytest.mark.parametrize(
    ("server", "url", "objection"),
    [
        ("https://mcp.example", "https://login.example/token", None),
        ("http://simulator:8000", "http://simulator:8000/token", None),
        ("http://127.0.0.1:1", "http://localhost:2/token", None),
        ("https://10.0.0.1", "https://10.0.0.1:8443/token", None),
        ("https://mcp.example", "http://login.example/token", "not HTTPS"),
        ("https://mcp.example", "http://mcp.example/token", "not HTTPS"),
        *(
            ("https://mcp.example", f"https://{host}/", "private")
            for host in ("localhost.", "127.0.0.1", "2130706433", "0x7f.1", "10.0.0.1", "[::1]", "[::ffff:10.0.0.1]")
        ),
        ("http://127.0.0.1:1", "https://192.168.0.1/", "private"),
        *(
            ("https://mcp.example", url, "it is not a")
            for url in ("file:///x", "javascript:x", "/token", "https://a:b@mcp.example", "https://x:99999", "\0")
        ),
    ],
)
def test_a_server_cannot_send_the_client_just_anywhere(server, url, objection):
    if objection is None:
        assert permitted_url(url, httpx.URL(server), OAuth()) == url
    else:
        with pytest.raises(SignInFailed, match=objection):
            permitted_url(url, httpx.URL(server), OAuth())


@pytest.mark.parametrize("status", [302, 307])
@pytest.mark.parametrize("endpoint", ["resource_metadata", "server_metadata", "register", "authorize", "token"])
async def test_no_request_of_a_sign_in_follows_a_redirect(endpoint, status):
    with serving() as elsewhere:
        redirect = at(endpoint, {"reply": {"status": status, "headers": {"location": elsewhere.url}}})
        with protected(redirect, auth={"issuer_path": "/tenant"}) as server:
            await failure_of(server, other_origins=None)
        assert not elsewhere.journal(kind="received")


@pytest.mark.parametrize("key", ["authorization_endpoint", "token_endpoint", "registration_endpoint"])
async def test_an_origin_that_is_not_listed_is_not_contacted(key):
    with serving() as elsewhere, protected(setting("server_metadata", **{key: elsewhere.url})) as server:
        assert "other_origins" in await failure_of(server)
        assert not elsewhere.journal(kind="received") and counts(server) == (0, 0, 0)


async def test_the_access_token_goes_to_the_mcp_server_alone():
    async with signed_in() as (server, client):
        server.do("revoke_grants")
        await echo(client)
        sign_in = [each for name in ("resource_metadata", "server_metadata", "token") for each in asked(server, name)]
        assert len(sign_in) == 7
        assert not [each for each in sign_in if "authorization" in each["headers"]]


@pytest.mark.parametrize(
    ("change", "words", "expected"),
    [
        (setting("resource_metadata", resource="${auth.origin}/mc"), "is for", (0, 0, 0)),
        (setting("resource_metadata", resource=7), "is for", (0, 0, 0)),
        (setting("resource_metadata", authorization_servers=[]), "names no", (0, 0, 0)),
        (setting("server_metadata", issuer="${auth.issuer}/"), "/'", (0, 0, 0)),
        (setting("server_metadata", authorization_endpoint=None), "no authorization_endpoint", (0, 0, 0)),
        (setting("server_metadata", code_challenge_methods_supported=["plain"]), "S256", (0, 0, 0)),
        (setting("server_metadata", registration_endpoint=None), "a client id for", (0, 0, 0)),
        (at("register", {"reply": {"status": 403, "body": "No\x1b[2J"}}), "a client id for", (1, 0, 0)),
        (setting("register", client_id=""), "no client_id", (1, 0, 0)),
        (setting("register", client_id="x" * 70_000), "cannot make", (1, 0, 0)),
        (setting("register", client_secret="s", token_endpoint_auth_method="tls"), "cannot do", (1, 0, 0)),
        (setting("authorize", state="other"), "state", (1, 1, 0)),
        (setting("authorize", iss="${auth.issuer}/", error="HIDDEN"), "iss is", (1, 1, 0)),
        (at("authorize", {"patch": {"remove": ["iss"]}}), "iss is missing", (1, 1, 0)),
        (at("authorize", {"patch": {"remove": ["code"]}}), "no code", (1, 1, 0)),
        (at("authorize", {"reply": {"status": 302, "headers": {"location": "app:x"}}}), "cannot sign", (1, 1, 0)),
        (at("authorize", {"reply": {"status": 400}}), "HTTP 400", (2, 2, 0)),
        (at("token", {"reply": {"status": 503}}), "HTTP 503", (1, 1, 1)),
        (at("token", {"reply": {"result": {"error": "bad_code"}}}), "bad_code", (1, 1, 1)),
        (setting("token", access_token="HIDDEN\r\nX: y"), "fits in a header", (1, 1, 1)),
        (setting("token", token_type="DPoP"), "not Bearer", (1, 1, 1)),
    ],
)
async def test_a_bad_answer_ends_the_sign_in_there_and_is_named(change, words, expected):
    with protected(change) as server:
        message = await failure_of(server)
        assert words in message and message.isprintable() and "HIDDEN" not in message
        assert counts(server) == expected


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (at("server_metadata", {"patch": {"remove": ["code_challenge_methods_supported"]}}), {"assume_pkce": True}),
        (at("token", {"reply": {"error": "no"}}, match={"form.resource": {"absent": False}}), {"send_resource": False}),
    ],
)
async def test_it_departs_from_the_spec_only_if_told_to(change, settings):
    with protected(change) as server:
        await failure_of(server)
        async with signing_client(server, **settings) as client:
            assert await echo(client) == "hi"


@pytest.mark.parametrize(
    ("change", "auth"),
    [
        (at("token", {"patch": {"headers": {"content-type": "application/x-www-form-urlencoded"}}}), {}),
        (at("server_metadata", {"reply": {"status": 503}}, nth=1), {}),
        (at("register", {"reply": {"status": 503}}, nth=1), {}),
        (at("challenge", {"patch": {"headers": {"www-authenticate": None}}}), {}),
        (at("challenge", {"patch": {"headers": {"www-authenticate": "Bearer"}}}), {"resource_metadata_at": []}),
    ],
)
async def test_an_unusual_provider_takes_one_prompt(change, auth):
    async with signed_in(change, auth=auth) as (server, client):
        assert await echo(client) == "hi"
        assert len(asked(server, "authorize")) == 1


@pytest.mark.parametrize(("ports", "expected"), [("any", (0, 1, 1)), ("exact", (1, 2, 1))])
async def test_a_metadata_document_is_preferred_to_registering(ports, expected):
    auth = {"loopback_ports": ports, "clients": {DOCUMENT: {"redirect_uris": ["http://127.0.0.1/callback"]}}}
    with protected(auth=auth) as server:
        async with signing_client(server, client_metadata_url=DOCUMENT):
            assert counts(server) == expected


async def test_a_configured_client_is_not_taken_to_another_issuer():
    with protected(auth={"registration": False, "clients": {"a:b": {"secret": "s:% t"}}}) as server:
        issuer = server.url.removesuffix("/mcp")
        async with signing_client(server, client_id="a:b", client_secret="s:% t", issuer=issuer) as client:
            server.do({"change": {"auth": {"issuer_path": "/new"}}})
            with pytest.raises(SignInFailed, match="belongs to another issuer"):
                await echo(client)
        assert counts(server) == (0, 1, 1)


def test_a_secret_needs_its_issuer():
    with pytest.raises(ValueError, match="`issuer`"):
        OAuth("id", "secret")
