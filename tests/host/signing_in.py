"""The reference host against a real server behind OAuth."""

from contextlib import asynccontextmanager

from simulator.host import OAuth
from tests.host.bench import HANDSHAKE, client_of, serving

REFRESH = {"form.grant_type": "refresh_token"}


def at(endpoint, do, **when):
    return {"when": {"endpoint": endpoint, **when}, "do": do}


def setting(endpoint, **fields):
    return at(endpoint, {"patch": {"set": fields}})


def protected(*rules, auth=None, server=HANDSHAKE, **profile):
    return serving(*rules, server=server, auth=auth or {}, **profile)


def signing_client(server, transport="http", limits=None, **settings):
    """Unless a test says otherwise, a sign-in can reach nothing but its own server."""
    return client_of(server, transport, limits=limits, oauth=OAuth(**{"other_origins": ()} | settings))


@asynccontextmanager
async def signed_in(*rules, transport="http", **profile):
    with protected(*rules, **profile) as server:
        async with signing_client(server, transport) as client:
            yield server, client


def asked(server, endpoint):
    return [each for each in server.journal(kind="received") if each.get("endpoint") == endpoint]


def counts(server):
    """How many registrations, prompts of the user and token requests there have been."""
    return tuple(len(asked(server, endpoint)) for endpoint in ("register", "authorize", "token"))


def token_states(server):
    return [each["token_state"] for each in server.journal(kind="received") if "token_state" in each]
