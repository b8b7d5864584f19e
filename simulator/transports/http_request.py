"""What the two HTTP transports share: a request's head, and the exchange made of a request."""

from collections.abc import Callable

from simulator.engine import intake
from simulator.engine.engine import Engine
from simulator.engine.exchange import Exchange
from simulator.engine.http_channel import HttpChannel
from simulator.engine.journal import Journal
from simulator.engine.reply import Reply
from simulator.engine.scheduler import Work
from simulator.engine.wire import HeaderList, HttpWire
from simulator.protocol.jsonrpc import Json, RpcError, encode


class HttpHead:
    """All of a request but its body. A client sends the same one again and again, so it is worked out once."""

    def __init__(self, verb: str, path: str, query: str, headers: dict[str, str]) -> None:
        """The names of the headers are in lower case."""
        self.verb = verb
        self.path = path
        self.query = query
        self.headers = headers
        self.is_json = headers.get("content-type", "").partition(";")[0].strip().lower() == "application/json"
        self.accepts_json = _accepts(headers, "application/json")
        self.accepts_events = _accepts(headers, "text/event-stream")
        # Set once it has been let in: the headers that any response to it must have.
        self.cors: HeaderList | None = None
        self._encoded: tuple[Journal, bytes] | None = None

    def described(self, journal: Journal) -> Json:
        return {"verb": self.verb, "path": self.path, "headers": journal.redacted(self.headers)}

    def encoded(self, journal: Journal) -> bytes:
        if self._encoded is None or self._encoded[0] is not journal:
            self._encoded = (journal, encode(self.described(journal)))
        return self._encoded[1]


def begin(
    engine: Engine,
    transport: str,
    head: HttpHead,
    body: bytes | None,
    wire: HttpWire,
    work: Callable[[Exchange], Reply | Work[Reply]],
) -> Exchange:
    """A body of None was too large to keep."""
    exchange = intake.begin(engine, transport, work)
    exchange.verb, exchange.path, exchange.headers = head.verb, head.path, head.headers
    exchange.channel = exchange.http = HttpChannel(engine, wire, exchange)
    if body is None:
        exchange.refusal = intake.too_large()
    elif head.verb == "POST":
        intake.read(exchange, body)
        if not head.is_json:
            exchange.refusal = intake.invalid("Unsupported media type: the body must be application/json", 415)
    elif head.verb == "GET" and not head.accepts_events:
        exchange.refusal = intake.invalid("Not acceptable: Accept must list text/event-stream", 406)
    return exchange


def _accepts(headers: dict[str, str], media_type: str) -> bool:
    accepted = headers.get("accept", "*/*").lower()
    return media_type in accepted or "*/*" in accepted or f"{media_type.partition('/')[0]}/*" in accepted


def not_allowed(exchange: Exchange, allowed: str) -> RpcError:
    if exchange.http is not None:
        exchange.http.add_headers({"allow": allowed})
    return intake.invalid(f"Method not allowed: use {allowed}", 405)


def session_not_found(exchange: Exchange) -> RpcError:
    exchange.blame(exchange.peer.expired_by if exchange.peer else None)
    return intake.invalid("Session not found", 404)
