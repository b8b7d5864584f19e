"""The reference host against a real server with a few rules."""

import asyncio
from contextlib import asynccontextmanager, contextmanager
from dataclasses import replace

from simulator import Simulator
from simulator.host import CAREFUL, Client, Limits, Options

# No deadline runs out on a busy machine, and no backoff is worth waiting for.
PATIENT = Limits(probe=60, handshake=60, call=60, grace=30, quiet=600, first_backoff=0.01)
HANDSHAKE = {"versions": "handshake"}
STATELESS = {"versions": "stateless"}
TRANSPORTS = ["http", "sse", "stdio"]


def rule(do, method="tools/call", **when):
    return {"when": ({} if {"http", "event", "sent"} & when.keys() else {"method": method}) | when, "do": do}


def serving(*rules, server=HANDSHAKE, **profile):
    return Simulator({"server": server, "rules": list(rules), **profile})


def client_of(server, transport="http", *, without=(), limits=None, **options):
    address = {"http": server.url, "sse": server.sse_url, "stdio": server.command}[transport]
    limits = replace(PATIENT, **limits or {})
    return Client(address, Options(safeguards=CAREFUL.without(without), limits=limits, **options), transport=transport)


@asynccontextmanager
async def connected(*rules, transport="http", server=HANDSHAKE, profile=None, **options):
    with serving(*rules, server=server, **profile or {}) as simulator:
        async with client_of(simulator, transport, **options) as client:
            yield simulator, client


@contextmanager
def hurried(client, **limits):
    """Short deadlines, only for what is meant to run into them."""
    before = client.options.limits
    client.options.limits = replace(before, **limits)
    try:
        yield
    finally:
        client.options.limits = before


async def seen(server, method=None, **fields):
    return await asyncio.to_thread(server.wait_for, method, timeout=60, **fields)


def received(server, method):
    return server.journal(kind="received", method=method)


def requests(server, verb):
    return [each for each in server.journal(kind="received") if each.get("verb") == verb]


async def echo(client, text="hi"):
    return (await client.call("echo", {"text": text}))["content"][0]["text"]


async def order(client):
    return await client.call("create_order", {"item": "lamp"})


async def tool_names(client, **options):
    return [tool["name"] for tool in await client.list("tools", **options)]
