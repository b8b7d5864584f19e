"""Keeping notifications coming."""

import asyncio

import pytest

from simulator.host import ProtocolError
from tests.host.bench import HANDSHAKE, STATELESS, connected, echo, received, rule, seen

NEWS = {"change": {"resources": {"sim://status": {"text": "news"}}}}
FOR_A_RESOURCE = {"params.notifications.resourceSubscriptions": {"absent": False}}


@pytest.mark.parametrize("era", [HANDSHAKE, STATELESS])
async def test_a_change_with_no_notice_is_found_and_the_subscription_renewed(era):
    updates = asyncio.Queue()
    async with connected(server=era, on_update=updates.put_nowait, limits={"quiet": 0.05}) as (server, client):
        await client.subscribe("sim://status")
        await seen(server, "resources/read", kind="sent")
        server.do("drop_subscriptions", NEWS)
        assert await updates.get() == "sim://status"
        renewal = "subscriptions/listen" if era is STATELESS else "resources/subscribe"
        await seen(server, renewal, kind="sent", after=server.journal(event="dropped")[-1].seq)


async def test_a_subscriber_that_only_listens_gets_a_new_session():
    updates = asyncio.Queue()
    async with connected(on_update=updates.put_nowait) as (server, client):
        await client.subscribe("sim://status")
        server.do("restart")
        await seen(server, "resources/subscribe", kind="sent", session=2)
        server.do(NEWS)
        assert await updates.get() == "sim://status"


async def test_a_subscriber_finds_out_that_its_session_is_dead():
    refuse = rule({"reply": {"status": 503}}, "*", session="expired")
    async with connected(refuse, limits={"quiet": 0.05}) as (server, client):
        await client.subscribe("sim://status")
        server.do("expire_sessions")
        renewal = await seen(server, "resources/subscribe", kind="sent", session=2)
        assert renewal.message["result"] == {}


async def test_an_application_that_fails_on_an_update_still_gets_the_next(caplog):
    updates = asyncio.Queue()

    def on_update(uri):
        updates.put_nowait(uri)
        raise RuntimeError("a bug in the application")

    async with connected(on_update=on_update) as (server, client):
        await client.subscribe("sim://status")
        for text in ("one", "two"):
            server.do({"change": {"resources": {"sim://status": {"text": text}}}})
            assert await updates.get() == "sim://status"
    assert "a bug in the application" in caplog.text
    caplog.clear()


async def test_a_listen_that_is_never_granted_is_reported_after_a_few_tries():
    less = rule({"patch": {"set": {"params.notifications": {}}}}, "subscriptions/listen", match=FOR_A_RESOURCE)
    async with connected(less, server=STATELESS) as (server, client):
        with pytest.raises(ProtocolError, match="without resourceSubscriptions"):
            await client.subscribe("sim://status")
        assert len(server.journal(kind="rule")) == 3


async def test_an_application_that_fails_on_a_missed_change_is_still_subscribed_again(caplog):
    async with connected(on_update=lambda uri: 1 / 0, limits={"quiet": 0.05}) as (server, client):
        await client.subscribe("sim://status")
        await seen(server, "resources/read", kind="sent")
        server.do("drop_subscriptions", NEWS)
        await seen(server, "resources/subscribe", kind="received", count=2)
    assert "ZeroDivisionError" in caplog.text
    caplog.clear()


async def test_a_listen_that_the_server_cancels_is_sent_again():
    cancel = {"send": {"method": "notifications/cancelled", "params": {"requestId": "${request.id}"}}}
    ending = rule(["answer", "drop_subscriptions", cancel], "subscriptions/listen", match=FOR_A_RESOURCE, nth=1)
    updates = asyncio.Queue()
    async with connected(ending, server=STATELESS, transport="stdio", on_update=updates.put_nowait) as (server, client):
        await client.subscribe("sim://status")
        # The first is for changes to the lists.
        await seen(server, "notifications/subscriptions/acknowledged", kind="sent", count=3)
        server.do(NEWS)
        assert await updates.get() == "sim://status"
        assert not received(server, "notifications/cancelled")


async def test_a_cancellation_of_the_servers_own_request_leaves_a_call_with_that_id_alone():
    cancel = {"send": {"method": "notifications/cancelled", "params": {"requestId": "${request.id}"}}}
    async with connected(rule(cancel)) as (server, client):
        assert await echo(client) == "hi"
        assert len(received(server, "tools/call")) == 1


async def test_two_who_subscribe_at_once_share_one_subscription():
    async with connected() as (server, client):
        await asyncio.gather(client.subscribe("sim://status"), client.subscribe("sim://status"))
        assert len(received(server, "resources/subscribe")) == 1


async def test_a_renewal_that_meets_a_passing_failure_is_tried_again():
    updates = asyncio.Queue()
    flaky = rule({"reply": {"status": 502}}, "resources/subscribe", nth="2..3")
    async with connected(flaky, on_update=updates.put_nowait) as (server, client):
        await client.subscribe("sim://status")
        server.do("expire_sessions")
        await echo(client)
        await seen(server, "resources/subscribe", kind="sent", count=4)
        server.do(NEWS)
        assert await updates.get() == "sim://status"
        assert client.session.generation == 2


async def test_a_subscriber_that_needs_a_new_session_waits_as_long_as_it_is_told():
    busy = rule({"reply": {"status": 429, "headers": {"retry-after": "1"}}}, "initialize", nth=2)
    async with connected(busy, limits={"longest_backoff": 0.05}) as (server, client):
        await client.subscribe("sim://status")
        server.do("restart")
        await seen(server, "resources/subscribe", kind="sent", count=2)
    _, refused, accepted = received(server, "initialize")
    assert accepted.time - refused.time >= 0.99
