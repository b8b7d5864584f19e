"""Real clients sign in, refresh and step up through the drivers that we ship. Where one cannot, its defect is named."""

import pytest

from simulator import Simulator

CLIENTS = ["python-v1", "python-v2", "fastmcp", "typescript-v1", "typescript-v2", "ai-sdk"]
DOCUMENT = "https://app.example/client.json"
ECHO = {"call": "echo", "arguments": {"text": "hi"}}
ORDER = {"call": "create_order", "arguments": {"item": "lamp"}}
# Without it, the Python clients would send one of their own after the first call.
LIST = {"list": "tools"}
EXPIRE = {"when": {"method": "tools/call", "nth": 1}, "do": ["answer", "expire_tokens"]}

each_client = pytest.mark.parametrize("client", CLIENTS)
each_scheme = pytest.mark.parametrize("scheme", ["http", "https"])


def oauth(scheme="http", **changes):
    return {"extends": "oauth", **changes} | ({"server": {"tls": "valid"}} if scheme == "https" else {})


def grants(met):
    return [entry["form"]["grant_type"] for entry in met.entries("received", endpoint="token")]


@each_scheme
@each_client
def test_it_signs_in_calls_and_refreshes(meet, client, scheme):
    # The token's end is both stated and enforced, since some clients go by their clock and others by a 401.
    short = {"when": {"endpoint": "token", "nth": 1}, "do": {"patch": {"set": {"expires_in": 1}}}}
    met = meet(client, "http", oauth(scheme, rules=[short, EXPIRE]), ["connect", LIST, ECHO, {"pause": "1s"}, ORDER])

    assert met.outcomes == ["ok"] * 4
    assert "Order 1" in met.results[-1]["content"][0]["text"]
    first, *later = grants(met)
    assert (first, set(later)) == ("authorization_code", {"refresh_token"})
    assert met.entries("received", endpoint="token")[0]["form"]["resource"].startswith(f"{scheme}://")
    assert "fail" not in met.verdicts.values(), met.verdicts


@each_client
def test_it_refreshes_a_token_that_ends_early(meet, client):
    met = meet(client, "http", oauth(rules=[EXPIRE]), ["connect", LIST, ECHO, ECHO])

    assert met.outcomes == ["ok"] * 4
    # `_auth_flow` of Python 1.x refreshes only by its clock, and answers every 401 with a new sign-in.
    assert grants(met) == ["authorization_code", "authorization_code" if client == "python-v1" else "refresh_token"]


@each_scheme
@each_client
def test_it_steps_up(meet, client, scheme):
    met = meet(client, "http", oauth(scheme, tools={"create_order": {"scopes": ["orders:write"]}}), ["connect", ORDER])

    if client == "typescript-v1":
        # `auth` refreshes whenever it has a refresh token, and a refresh cannot widen a scope.
        assert grants(met) == ["authorization_code", "refresh_token"]
        assert "403 after trying upscoping" in met.actions[1].message
    elif client == "ai-sdk":
        # Its transports sign in only on a 401.
        assert grants(met) == ["authorization_code"]
        assert "The token lacks a scope" in met.actions[1].message
    else:
        assert (met.outcomes, grants(met)) == (["ok", "ok"], ["authorization_code"] * 2)
        assert "orders:write" in met.entries("sign_in", event="issued")[-1]["scopes"]


@each_client
def test_tokens_outlast_a_reconnect_and_not_a_case(meet, client):
    for transport in ("http", "sse"):
        met = meet(client, transport, oauth(), ["connect", "reconnect", ECHO])

        assert (met.outcomes, grants(met)) == (["ok"] * 3, ["authorization_code"])
        assert "authorization" not in met.entries("received")[0]["headers"]


@each_client
def test_it_signs_in_on_a_call_as_the_client_that_it_is_told_to_be(meet, client):
    # The AI SDK has no setting for a metadata document.
    as_document = "client-1" if client == "ai-sdk" else DOCUMENT
    for auth, client_id in [({"registration": False}, "test-client"), ({"clients": {DOCUMENT: {}}}, as_document)]:
        met = meet(client, "http", oauth(auth=auth | {"protects": "tools/call"}), ["connect", ECHO])

        assert met.outcomes == ["ok", "ok"]
        assert [entry["client"] for entry in met.entries("sign_in", event="issued")] == [client_id]


@pytest.mark.parametrize("client", ["python-v2", "typescript-v2"])
def test_the_stand_in_for_the_browser_visits_no_other_origin(meet, client):
    with Simulator("oauth") as other:
        page = other.url.removesuffix("mcp") + "authorize"
        move = {"when": {"endpoint": "server_metadata"}, "do": {"patch": {"set": {"authorization_endpoint": page}}}}
        met = meet(client, "http", oauth(rules=[move]), ["connect"])

    assert (met.outcomes, len(met.entries("sign_in", event="registered"))) == (["error"], 1)
    assert [entry for entry in other.journal if entry["kind"] == "received"] == []
