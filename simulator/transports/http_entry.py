"""Where an HTTP request reaches one server: it is handed to its transport, or turned away."""

from simulator.engine.engine import Engine
from simulator.journal.entries import TurnedAway
from simulator.journal.origin import Origin
from simulator.output.wire import HttpWire
from simulator.protocol.oauth import sign_in_path
from simulator.transports import legacy_sse, streamable
from simulator.transports.http_head import HttpHead


def receive(
    engine: Engine, transport: str, head: HttpHead, body: bytes | None, wire: HttpWire, tcp: int, *, is_muted: bool
) -> None:
    """Serve a request on the transport `http` or `sse`. A body of None was too large to keep.

    `tcp` is the number of the connection that it came on. `is_muted` says that a rule has silenced that connection.
    """
    if engine.uptime.down_by is not None:
        record_turned_away(engine, transport, head, body, "the server is down", engine.uptime.down_by)
        wire.close("reset")
    elif is_muted:
        record_turned_away(engine, transport, head, body, "the connection is silent", engine.output.muted_by)
    elif engine.authority is not None and (path := sign_in_path(head.path)) is not None:
        from simulator.transports import sign_in

        sign_in.handle(engine, path, head, body, wire, tcp)
    elif transport == "http":
        streamable.handle(engine, head, body, wire, tcp)
    else:
        legacy_sse.handle(engine, head, body, wire, tcp)


def record_turned_away(
    engine: Engine, transport: str, head: HttpHead, body: bytes | None, reason: str, rule: str | None = None
) -> None:
    headers = engine.journal.redactor.headers(head.headers)
    entry = TurnedAway(verb=head.verb, path=head.path, headers=headers, reason=reason)
    engine.journal.write(entry, Origin(transport), rule, body or b"")
