"""The life of a token: when the reference host refreshes, asks the user, and gives up."""

import asyncio
import os
import stat
import time

import httpx
import pytest

from simulator.host import DeadlineExceeded, FileStore, MemoryStore, OAuth, SignInFailed, TransportError
from tests.host.bench import HANDSHAKE, PATIENT, STATELESS, client_of, echo, hurried, order, requests, rule, seen
from tests.host.signing_in import (
    REFRESH,
    asked,
    at,
    counts,
    protected,
    setting,
    signed_in,
    signing_client,
    token_states,
)

WAYS = [("http", HANDSHAKE), ("http", STATELESS), ("sse", HANDSHAKE)]
SCOPED = {"create_order": {"scopes": ["orders:write"]}, "list_customers": {"scopes": ["customers:read"]}}


def pass_time(monkeypatch, seconds):
    """For the client alone, and only on the clock by which its tokens expire."""
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + seconds)


async def approve(url):
    async with httpx.AsyncClient(trust_env=False) as browser:
        return (await browser.get(url)).headers["location"]


@pytest.mark.parametrize(("transport", "era"), WAYS)
async def test_it_signs_in_refreshes_once_for_all_and_steps_up_in_one_session(transport, era):
    profile = {"server": era, "tools": SCOPED, "auth": {"step_up": "missing", "unknown_scopes": "refuse"}}
    async with signed_in(transport=transport, **profile) as (server, client):
        await echo(client)
        server.do("expire_tokens")
        assert await asyncio.gather(*(echo(client, text) for text in "abcd")) == list("abcd")
        assert counts(server) == (1, 1, 2)
        await asyncio.gather(order(client), client.call("list_customers"))
        await asyncio.gather(order(client), client.call("list_customers"))
        assert (counts(server), server.executions("create_order"), client.session.generation) == ((3, 3, 4), 2, 1)


async def test_the_configured_authority_is_trusted_for_signing_in_too():
    with protected(server=HANDSHAKE | {"tls": "valid"}) as server:
        async with client_of(server, oauth=OAuth(other_origins=()), ca_file=str(server.ca_file)) as client:
            server.do("expire_tokens")
            await echo(client)
        assert server.url.startswith("https:") and counts(server) == (1, 1, 2)


@pytest.mark.parametrize(("expires_in", "refreshes"), [(60, 1), ("60", 1), (0, 0), (None, 0), (True, 0), (-1, 0)])
async def test_a_stated_lifetime_is_kept_to_without_a_401(monkeypatch, expires_in, refreshes):
    async with signed_in(setting("token", expires_in=expires_in)) as (server, client):
        await echo(client)
        assert counts(server) == (1, 1, 1)
        pass_time(monkeypatch, 61)
        await echo(client)
        assert counts(server) == (1, 1, 1 + refreshes)


@pytest.mark.parametrize("failure", [{"reply": {"status": 503}}, {"reply": {"status": 404}}, {"close": "reset"}])
async def test_an_outage_of_the_token_endpoint_costs_no_sign_in(failure):
    async with signed_in(at("token", failure, match=REFRESH, state="down")) as (server, client):
        server.do([{"state": "down"}, "expire_tokens"])
        with pytest.raises(SignInFailed):
            await echo(client)
        server.do({"state": "up"})
        assert await echo(client) == "hi"
        assert counts(server)[:2] == (1, 1)


async def test_a_long_retry_after_of_the_token_endpoint_is_kept_to():
    busy = at("token", {"reply": {"status": 429, "headers": {"retry-after": 3600}}}, match=REFRESH)
    async with signed_in(busy) as (server, client):
        server.do("expire_tokens")
        with pytest.raises(TransportError, match="asks for no requests"):
            await echo(client)
    assert counts(server) == (1, 1, 2)


@pytest.mark.parametrize(("step", "expected"), [("revoke_grants", (1, 2, 3)), ("forget_clients", (2, 2, 3))])
async def test_a_refused_refresh_leads_to_one_sign_in(step, expected):
    async with signed_in() as (server, client):
        server.do(step)
        await asyncio.gather(echo(client), echo(client))
        assert counts(server) == expected


@pytest.mark.parametrize(("step", "last_state"), [("expire_tokens", "valid"), ("revoke_grants", "revoked")])
async def test_closing_refreshes_but_never_asks_the_user(step, last_state):
    async with signed_in() as (server, _):
        server.do(step)
    assert (requests(server, "DELETE")[-1]["token_state"], counts(server)) == (last_state, (1, 1, 2))


async def test_a_response_to_the_server_is_sent_again_with_a_new_token():
    ping = {"send": {"method": "ping", "id": "q"}}
    async with signed_in() as (server, _):
        server.do(["expire_tokens", ping])
        await seen(server, kind="received", type="response", count=2)
        assert [each["token_state"] for each in server.journal(kind="received", type="response")] == [
            "expired",
            "valid",
        ]


async def test_a_reply_is_resumed_with_a_new_token_and_the_tool_runs_once():
    cut = rule([{"close": {"retry": "1ms"}}, "answer", "expire_tokens"])
    async with signed_in(cut, server={"versions": "2025-11-25"}) as (server, client):
        await order(client)
        assert (server.executions("create_order"), counts(server)) == (1, (1, 1, 2))


@pytest.mark.parametrize("transport", ["http", "sse"])
async def test_a_401_with_no_challenge_for_a_lost_session_costs_no_token(transport):
    async with signed_in(rule({"reply": {"status": 401}}, nth=1), transport=transport) as (server, client):
        await echo(client)
        assert (client.session.generation, counts(server)) == (2, (1, 1, 1))


async def test_useless_tokens_end_the_sign_ins_but_not_the_client(monkeypatch):
    refuse = {"reply": {"status": 401, "headers": {"www-authenticate": 'Bearer error="invalid_token"'}}}
    async with signed_in(rule(refuse, http="POST", state="down")) as (server, client):
        server.do({"state": "down"})
        for _ in range(3):
            with pytest.raises(SignInFailed, match=r"the server refused.*invalid_token"):
                await echo(client)
            assert counts(server) == (1, 2, 4)
        server.do({"state": "up"})
        pass_time(monkeypatch, 7200)
        assert await echo(client) == "hi"
        assert counts(server) == (1, 2, 5)


async def test_a_scope_that_never_helps_is_given_up_for_good():
    challenge = {"www-authenticate": 'Bearer error="insufficient_scope", scope="admin"'}
    async with signed_in(rule({"reply": {"status": 403, "headers": challenge}}, name="create_order")) as (
        server,
        client,
    ):
        for _ in range(2):
            with pytest.raises(SignInFailed, match="admin"):
                await order(client)
            assert len(asked(server, "authorize")) == 3
        assert await echo(client) == "hi"


async def test_a_denied_step_up_keeps_the_old_grant_and_is_not_asked_again_until_connect():
    deny = at("authorize", {"patch": {"remove": ["code"], "set": {"error": "access_denied"}}}, nth=2)
    async with signed_in(deny, tools=SCOPED) as (server, client):
        for _ in range(2):
            with pytest.raises(SignInFailed, match="access_denied"):
                await order(client)
        server.do("expire_tokens")
        await echo(client)
        assert len(asked(server, "authorize")) == 2
        await client.connect()
        await order(client)


@pytest.mark.parametrize("kind", ["memory", "file"])
async def test_clients_of_one_store_sign_in_and_refresh_once_between_them(tmp_path, kind):
    path, memory = tmp_path / "credentials.json", MemoryStore()
    with protected() as server:
        clients = [signing_client(server, store=FileStore(path) if kind == "file" else memory) for _ in range(3)]
        try:
            await asyncio.gather(*(client.connect() for client in clients))
            server.do("expire_tokens")
            await asyncio.gather(*map(echo, clients))
        finally:
            await asyncio.gather(*(client.close() for client in clients))
        assert counts(server) == (1, 1, 2)
        assert "revoked" not in token_states(server)
    assert kind == "memory" or os.name != "posix" or stat.S_IMODE(path.stat().st_mode) == 0o600


async def test_a_file_that_is_not_a_store_is_named_and_left_alone(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with protected() as server, pytest.raises(SignInFailed, match=r"notes\.txt is not a file of credentials"):
        await signing_client(server, store=FileStore(path)).connect()
    assert path.read_text() == "mine"


async def test_the_users_time_counts_against_no_deadline(monkeypatch):
    async def dawdle(url):
        loop = asyncio.get_running_loop()
        now = loop.time
        monkeypatch.setattr(loop, "time", lambda: now() + 2 * PATIENT.call)
        return await approve(url)

    with protected(auth={"protects": "tools/call"}) as server:
        async with signing_client(server, browse=dawdle) as client:
            assert await echo(client) == "hi"


async def test_a_deadline_runs_again_after_a_sign_in():
    async with signed_in(rule({"wait": "forever"}), auth={"protects": "tools/call"}) as (_, client):
        await client.list("tools")
        with hurried(client, call=0.3), pytest.raises(DeadlineExceeded, match="no answer to tools/call"):
            await echo(client)


async def test_closing_ends_a_sign_in_that_waits_for_the_user():
    is_waiting = asyncio.Event()

    async def never(url):
        is_waiting.set()
        await asyncio.Event().wait()

    with protected() as server:
        client = signing_client(server, browse=never)
        connecting = asyncio.create_task(client.connect())
        await is_waiting.wait()
        await client.close()
        with pytest.raises(TransportError, match="closed"):
            await connecting


async def test_a_user_who_never_comes_back_is_asked_only_once_more():
    prompts = []

    async def never(url):
        prompts.append(url)
        await asyncio.Event().wait()

    with protected() as server, pytest.raises(SignInFailed, match="did not redirect"):
        async with signing_client(server, limits={"consent": 0.01}, browse=never):
            pass
    assert len(prompts) == 2
