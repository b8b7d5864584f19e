"""Opens a session: probes with `server/discover`, and falls back to `initialize` for an older server."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from simulator.host.errors import HostError, InvalidResponse, ProtocolError, SessionLost, SignInFailed, TransportError
from simulator.host.session import ClientSession
from simulator.protocol.jsonrpc import UNSUPPORTED_VERSION, Json
from simulator.protocol.revisions import REVISIONS, Era, Revision, of_era
from simulator.protocol.stateless import SERVER_INFO, meta_of

_NEWEST_STATELESS = REVISIONS[of_era("stateless")[0]]
_NEWEST_HANDSHAKE = REVISIONS[of_era("handshake")[0]]


async def negotiate(session: ClientSession, likely_era: Era | None, on_initialize_sent: Callable[[], None]) -> None:
    """Agree on a revision, and store it and the server's capabilities in the session. Raise HostError on failure.

    A `likely_era` of "handshake" skips the probe. `on_initialize_sent` is called once `initialize` is on its way.
    """
    options, link = session.options, session.rpc.link
    async with options.deadline("the connection", options.limits.handshake):
        await link.open()
    probe, wanted = None, _NEWEST_HANDSHAKE
    try:
        if link.carries_stateless and likely_era != "handshake":
            probe = session.tasks.spawn(_discover(session))
            with suppress(TimeoutError):
                async with options.deadlines.timeout(options.limits.probe if options.safeguards.fallback else None):
                    await asyncio.wait([probe])
            if probe.done():
                wanted = _revision_from_probe(probe, session)
        if wanted.era == "handshake":
            try:
                return await _initialize(session, wanted, on_initialize_sent)
            except ProtocolError as error:
                if error.code != UNSUPPORTED_VERSION or not link.carries_stateless:
                    raise _with_requested_revision(error, wanted) from None
                wanted = _newest_common_revision(_supported_versions(error), excluding=wanted, refusal=error)
            if wanted.era == "handshake":
                return await _initialize(session, wanted, on_initialize_sent)
        # The server is stateless. If the probe was only slow, its answer is still good.
        if probe is None or (probe.done() and probe.exception() is not None):
            probe = session.tasks.spawn(_discover(session))
        async with options.deadline("server/discover", options.limits.handshake):
            discovery = await probe
        _store_negotiated(session, wanted, discovery, meta_of(discovery).get(SERVER_INFO))
    finally:
        if probe is not None:
            probe.cancel()


async def _discover(session: ClientSession) -> Json:
    return await session.send_request(next(session.ids), "server/discover", {}, revision=_NEWEST_STATELESS)


def _revision_from_probe(probe: asyncio.Task[Json], session: ClientSession) -> Revision:
    """Choose a revision from the finished probe. Re-raise its error if that does not show the server's era."""
    try:
        versions = probe.result().get("supportedVersions")
    except HostError as error:
        if isinstance(error, ProtocolError) and error.code == UNSUPPORTED_VERSION:
            supported = _supported_versions(error)
            # A server that refuses the one revision that it lists, as one in mid-upgrade may, is asked once more.
            is_only_choice = [name for name in REVISIONS if name in supported] == [_NEWEST_STATELESS.name]
            return _newest_common_revision(supported, None if is_only_choice else _NEWEST_STATELESS, error)
        if _is_server_unavailable(error) or isinstance(error, SignInFailed):
            raise
        # Older servers refuse an unknown method in many ways, not only with a JSON-RPC error.
        is_rpc_error = type(error) is ProtocolError
        if not (session.options.safeguards.fallback or is_rpc_error):
            raise
        return _NEWEST_HANDSHAKE
    return _newest_common_revision(versions) if isinstance(versions, list) else _NEWEST_HANDSHAKE


def _is_server_unavailable(error: HostError) -> bool:
    """Return whether the server is down or busy, in which case the probe should be repeated later."""
    if not isinstance(error, TransportError):
        return False
    is_unreachable = error.status is None and not error.may_have_run
    return is_unreachable or isinstance(error, SessionLost) or error.status in (429, 502, 503, 504)


def _supported_versions(error: ProtocolError) -> list[object]:
    supported = error.data.get("supported") if isinstance(error.data, dict) else None
    return supported if isinstance(supported, list) else []


def _newest_common_revision(
    theirs: list[object], excluding: Revision | None = None, refusal: ProtocolError | None = None
) -> Revision:
    """Return the newest revision that both sides speak. Raise ProtocolError if there is none."""
    for name, revision in REVISIONS.items():
        if name in theirs and revision is not excluding:
            return revision
    listed = ", ".join(map(str, theirs)) or f"none that it lists ({refusal})"
    raise ProtocolError(f"no revision in common: the server speaks {listed}, and this client {', '.join(REVISIONS)}")


def _with_requested_revision(error: ProtocolError, wanted: Revision) -> ProtocolError:
    """Return a copy of the error whose message names the revision that was requested."""
    named = type(error)(f"initialize with revision {wanted.name} failed: {error}", data=error.data)
    named.code = error.code
    return named


async def _initialize(session: ClientSession, wanted: Revision, on_initialize_sent: Callable[[], None]) -> None:
    options = session.options
    params = {
        "protocolVersion": wanted.name,
        "capabilities": session.client_capabilities(),
        "clientInfo": session.client_info(),
    }
    async with options.deadline("initialize", options.limits.handshake):
        asyncio.get_running_loop().call_soon(on_initialize_sent)
        result = await session.send_request(next(session.ids), "initialize", params)
    theirs = result.get("protocolVersion")
    if theirs not in of_era("handshake"):
        raise InvalidResponse(f"the server speaks {theirs}, and this client {', '.join(of_era('handshake'))}")
    _store_negotiated(session, REVISIONS[str(theirs)], result, result.get("serverInfo"))
    async with options.deadline("notifications/initialized", options.limits.handshake):
        await session.rpc.notify("notifications/initialized")
    await session.rpc.link.open_events()


def _store_negotiated(session: ClientSession, revision: Revision, result: Json, server_info: object) -> None:
    if not isinstance(result.get("capabilities"), dict):
        raise InvalidResponse("the server's capabilities are not an object")
    session.revision = session.rpc.link.revision = revision
    session.capabilities = result["capabilities"]
    session.server_info = server_info if isinstance(server_info, dict) else {}
