"""Streamable HTTP without its I/O, in both eras, with session ids or without."""

from simulator.backend.interface import Reply
from simulator.engine import intake
from simulator.engine.engine import Engine
from simulator.engine.exchange import Exchange
from simulator.engine.peers import AnonymousClients, Session
from simulator.engine.plan import StreamReply
from simulator.journal.entries import Received
from simulator.output.http_channel import HttpChannel
from simulator.output.wire import HttpWire
from simulator.profile.settings import Settings
from simulator.protocol.revisions import REVISIONS, Revision
from simulator.scheduling.scheduler import Work
from simulator.transports.http_head import HttpHead
from simulator.transports.http_request import new_exchange, not_allowed, session_not_found, token_fields

_SESSION = "mcp-session-id"
_VERSION = "mcp-protocol-version"
# What the spec has a server assume of a request whose revision it cannot tell.
_ASSUMED_VERSION = "2025-03-26"


def handle(engine: Engine, head: HttpHead, body: bytes | None, wire: HttpWire, tcp: int | None = None) -> None:
    headers, peers = head.headers, engine.peers
    exchange, responder = new_exchange(engine, "http", head, body, wire, _Endpoint(engine))
    if head.verb == "POST" and not (head.accepts_json and head.accepts_events):
        cause = "Not acceptable: Accept must list application/json and text/event-stream"
        exchange.refusal = intake.invalid(cause, 406)
    about_token = token_fields(engine, exchange, head)
    _find_peer(engine, exchange, headers)
    responder.join(session := exchange.session)
    is_in_kept_session = session is not None and session.is_kept
    entry = Received(
        verb=head.verb,
        path=head.path,
        headers=engine.journal.redactor.headers(headers),
        tcp=tcp,
        from_earlier_run=(session is None and peers.is_from_earlier_run(headers.get(_SESSION, ""))) or None,
        sessionless=(not is_in_kept_session and exchange.peer is not None and peers.admits_anonymous) or None,
        **about_token,
    )
    engine.dispatcher.submit(exchange, entry, body or b"")


def _find_peer(engine: Engine, exchange: Exchange, headers: dict[str, str]) -> None:
    """Join the exchange to the session that it names or begins, or else to the clients that need none."""
    peers = engine.peers
    claimed = exchange.revision = REVISIONS.get(headers.get(_VERSION, ""))
    # A stateless request has no session, whatever header a client left on it.
    if exchange.era == "stateless":
        return
    if _SESSION in headers:
        session = peers.find(headers[_SESSION])
        # A server that issues no ids pays no heed to one, unless it is of a session from when it did.
        is_heeded = engine.settings.server.session_ids or (session is not None and session.is_live)
        if is_heeded:
            if session is not None and session.transport == "http":
                exchange.join(session)
            return
    if intake.opens_session(exchange):
        engine.intake.begin_session(exchange)
    elif claimed is not None and claimed.era == "stateless":
        exchange.era = "stateless"
    elif peers.admits_anonymous and (offered := engine.settings.server.by_era["handshake"]):
        exchange.join(peers.anonymous)
        exchange.revision = claimed or _assumed_revision(peers.anonymous, offered)


def _assumed_revision(clients: AnonymousClients, offered: tuple[str, ...]) -> Revision:
    return clients.headerless_revision or REVISIONS[_ASSUMED_VERSION if _ASSUMED_VERSION in offered else offered[-1]]


class _Endpoint:
    __slots__ = ("_engine",)

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def check(self, exchange: Exchange) -> None:
        if exchange.http.verb == "POST":
            self._check_session(exchange)
            self._engine.serving.check(exchange)

    def serve(self, exchange: Exchange) -> Reply | Work[Reply]:
        if exchange.http.verb != "POST":
            return _get_or_delete(self._engine, exchange)
        if not _is_in_good_standing(exchange):
            self._check_session(exchange)
        return self._engine.serving.serve(exchange)

    def _check_session(self, exchange: Exchange) -> None:
        peer, settings = exchange.peer, self._engine.settings.of(exchange.peer)
        is_opening = peer is not None and peer.status == "opening"
        if not (exchange.refusal or is_opening or settings.speaks_stateless("http", exchange.era)):
            if not isinstance(peer, AnonymousClients):
                _require_live_session(exchange)
            _check_version_header(exchange, settings)


def _is_in_good_standing(exchange: Exchange) -> bool:
    """Return whether a POST names a ready session and the revision that it negotiated, as nearly all do."""
    session, headers = exchange.session, exchange.http.headers
    return (
        session is not None
        and session.status == "ready"
        and not exchange.plan.is_misrouted
        and exchange.revision is not None
        and headers is not None
        and headers.get(_VERSION) == exchange.revision.name
    )


def _get_or_delete(engine: Engine, exchange: Exchange) -> Reply:
    has_no_sessions = exchange.era == "stateless" or isinstance(exchange.peer, AnonymousClients)
    if has_no_sessions or not engine.settings.of(exchange.peer).by_era["handshake"]:
        raise not_allowed(exchange, "POST")
    if exchange.http.verb not in ("GET", "DELETE"):
        raise not_allowed(exchange, "GET, POST, DELETE")
    session = _require_live_session(exchange)
    _check_version_header(exchange, engine.settings.of(session))
    if exchange.refusal is not None:
        raise exchange.refusal
    return (
        _open_events(engine, exchange, session) if exchange.http.verb == "GET" else _delete(engine, exchange, session)
    )


def _require_live_session(exchange: Exchange) -> Session:
    if _SESSION not in (exchange.http.headers or {}) or exchange.era == "stateless":
        raise intake.invalid("Bad request: no Mcp-Session-Id header; send initialize first")
    if (session := exchange.session) is None or not session.is_live or exchange.plan.is_misrouted:
        raise session_not_found(exchange)
    return session


def _check_version_header(exchange: Exchange, settings: Settings) -> None:
    """Refuse a version that is not offered, unless the session negotiated it while it still was."""
    version, session = (exchange.http.headers or {}).get(_VERSION), exchange.session
    offered = settings.by_era["handshake"]
    if version is None or version in offered or (session and session.terms and session.terms.version == version):
        return
    raise intake.invalid(f"Bad request: MCP-Protocol-Version must be one of {', '.join(offered)}")


def _delete(engine: Engine, exchange: Exchange, session: Session) -> Reply:
    for other in engine.pending.of_client(session):
        if other is not exchange:
            engine.pending.cancel(other, "the session was deleted")
    engine.peers.end(session, "deleted")
    return Reply(status=204)


def _open_events(engine: Engine, exchange: Exchange, session: Session) -> Reply:
    """Make the reply to a GET: the session's event stream, or the rest of the stream that it resumes."""
    channel = exchange.responder.response
    assert isinstance(channel, HttpChannel)
    log = session.replay_log()
    resumed = None
    if log and session.is_resumable and (last_seen := (exchange.http.headers or {}).get("last-event-id")):
        resumed = log.since(last_seen)
        if resumed is None:
            raise intake.invalid("Bad request: Last-Event-ID is unknown, or too old to replay from")

    def on_open() -> None:
        stream, missed = resumed or (log.new_get_stream() if log else None, [])
        if stream is not None:
            earlier, stream.channel, channel.stream = stream.channel, channel, stream
            if stream.is_reply and earlier is not None and earlier.state != "closed":
                earlier.abort(None)
        for event_id, out in missed:
            channel.send_event(out, event_id)
        if stream is None or not stream.is_reply:
            engine.streams.opened(exchange, session)
        elif stream.is_finished:
            channel.finish_stream()

    return StreamReply(on_open=on_open)
