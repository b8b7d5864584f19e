"""Opening a session: the `server/discover` probe, and `initialize` for a server that does not know it."""

import asyncio
from collections.abc import Callable

from simulator.host.errors import HostError, InvalidResponse, ProtocolError, SessionLost, TransportError
from simulator.host.session import Session
from simulator.protocol.jsonrpc import UNSUPPORTED_VERSION, Json
from simulator.protocol.revisions import REVISIONS, Era, Revision, of_era
from simulator.protocol.stateless import SERVER_INFO, meta_of

_STATELESS = REVISIONS[of_era("stateless")[0]]
_HANDSHAKE = REVISIONS[of_era("handshake")[0]]


async def negotiate(session: Session, likely_era: Era | None, on_greeting: Callable[[], None]) -> None:
    """`on_greeting` is called when `initialize` is under way."""
    options, link = session.options, session.rpc.link
    async with options.deadline("the connection", options.limits.handshake):
        await link.open()
    probe, wanted = None, _HANDSHAKE
    try:
        if link.carries_stateless and likely_era != "handshake":
            probe = session.tasks.spawn(_discover(session))
            await asyncio.wait([probe], timeout=options.limits.probe if options.safeguards.fallback else None)
            if probe.done():
                wanted = _revision_after(probe, session)
        if wanted.era == "handshake":
            try:
                return await _initialize(session, wanted, on_greeting)
            except ProtocolError as error:
                if error.code != UNSUPPORTED_VERSION or not link.carries_stateless:
                    raise _naming_ours(error, wanted) from None
                wanted = _best_of(_supported(error), but_not=wanted, refusal=error)
            if wanted.era == "handshake":
                return await _initialize(session, wanted, on_greeting)
        # The server is stateless. If the probe was only slow, its answer is still good.
        if probe is None or (probe.done() and probe.exception() is not None):
            probe = session.tasks.spawn(_discover(session))
        async with options.deadline("server/discover", options.limits.handshake):
            discovery = await probe
        _adopt(session, wanted, discovery, meta_of(discovery).get(SERVER_INFO))
    finally:
        if probe is not None:
            probe.cancel()


async def _discover(session: Session) -> Json:
    return await session.exchange(next(session.ids), "server/discover", {}, revision=_STATELESS)


def _revision_after(probe: asyncio.Task[Json], session: Session) -> Revision:
    try:
        versions = probe.result().get("supportedVersions")
    except HostError as error:
        if isinstance(error, ProtocolError) and error.code == UNSUPPORTED_VERSION:
            return _best_of(_supported(error), but_not=_STATELESS, refusal=error)
        if _says_nothing_of_the_era(error):
            raise
        # An older server refuses a method that it has never heard of in any way at all.
        is_by_the_book = type(error) is ProtocolError
        if not (session.options.safeguards.fallback or is_by_the_book):
            raise
        return _HANDSHAKE
    return _best_of(versions) if isinstance(versions, list) else _HANDSHAKE


def _says_nothing_of_the_era(error: HostError) -> bool:
    """The server is down or busy, so the same probe is due again."""
    if not isinstance(error, TransportError):
        return False
    is_unreachable = error.status is None and not error.may_have_run
    return is_unreachable or isinstance(error, SessionLost) or error.status in (429, 502, 503, 504)


def _supported(error: ProtocolError) -> list[object]:
    supported = error.data.get("supported") if isinstance(error.data, dict) else None
    return supported if isinstance(supported, list) else []


def _best_of(theirs: list[object], but_not: Revision | None = None, refusal: ProtocolError | None = None) -> Revision:
    for name, revision in REVISIONS.items():
        if name in theirs and revision is not but_not:
            return revision
    said = ", ".join(map(str, theirs)) or f"none that it lists ({refusal})"
    raise ProtocolError(f"no revision in common: the server speaks {said}, and this client {', '.join(REVISIONS)}")


def _naming_ours(error: ProtocolError, wanted: Revision) -> ProtocolError:
    named = type(error)(f"initialize with revision {wanted.name} failed: {error}", data=error.data)
    named.code = error.code
    return named


async def _initialize(session: Session, wanted: Revision, on_greeting: Callable[[], None]) -> None:
    options = session.options
    params = {
        "protocolVersion": wanted.name,
        "capabilities": session.client_capabilities(),
        "clientInfo": session.client_info(),
    }
    async with options.deadline("initialize", options.limits.handshake):
        asyncio.get_running_loop().call_soon(on_greeting)
        result = await session.exchange(next(session.ids), "initialize", params)
    theirs = result.get("protocolVersion")
    if theirs not in of_era("handshake"):
        raise InvalidResponse(f"the server speaks {theirs}, and this client {', '.join(of_era('handshake'))}")
    _adopt(session, REVISIONS[str(theirs)], result, result.get("serverInfo"))
    async with options.deadline("notifications/initialized", options.limits.handshake):
        await session.rpc.notify("notifications/initialized")
    await session.rpc.link.open_events()


def _adopt(session: Session, revision: Revision, result: Json, identity: object) -> None:
    if not isinstance(result.get("capabilities"), dict):
        raise InvalidResponse("the server's capabilities are not an object")
    session.revision = session.rpc.link.revision = revision
    session.capabilities = result["capabilities"]
    session.server_info = identity if isinstance(identity, dict) else {}
