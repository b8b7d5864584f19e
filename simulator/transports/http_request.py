"""What the two HTTP transports share: a request, and the exchange made of it."""

from collections.abc import Callable
from typing import NamedTuple

from simulator.engine import intake
from simulator.engine.engine import Engine
from simulator.engine.exchange import Exchange
from simulator.engine.http_channel import HttpChannel
from simulator.engine.reply import Reply
from simulator.engine.scheduler import Work
from simulator.engine.wire import HttpWire
from simulator.protocol.jsonrpc import RpcError


class HttpRequest(NamedTuple):
    verb: str
    path: str
    query: str
    # Lower-case names.
    headers: dict[str, str]
    # None if it was too large to keep.
    body: bytes | None


def begin(
    engine: Engine, transport: str, request: HttpRequest, wire: HttpWire, work: Callable[[Exchange], Work[Reply]]
) -> Exchange:
    exchange = Exchange(engine, transport, work)
    exchange.verb, exchange.path, exchange.headers = request.verb, request.path, request.headers
    exchange.channel = exchange.http = HttpChannel(engine, wire, exchange)
    exchange.http.on_gone = exchange.response_gone
    if request.body is None:
        exchange.refusal = intake.too_large()
    elif request.verb == "POST":
        intake.read(exchange, request.body)
        if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            exchange.refusal = intake.invalid("Unsupported media type: the body must be application/json", 415)
    return exchange


def submit(exchange: Exchange, request: HttpRequest) -> None:
    engine = exchange.engine
    detail = {"verb": request.verb, "path": request.path, "headers": engine.journal.redacted(request.headers)}
    engine.submit(exchange, request.body or b"", detail)


def accepts(headers: dict[str, str], media_type: str) -> bool:
    accepted = headers.get("accept", "*/*").lower()
    return media_type in accepted or "*/*" in accepted or f"{media_type.partition('/')[0]}/*" in accepted


def not_allowed(exchange: Exchange, allowed: str) -> RpcError:
    if exchange.http is not None:
        exchange.http.add_headers({"allow": allowed})
    return intake.invalid(f"Method not allowed: use {allowed}", 405)


def session_not_found(exchange: Exchange) -> RpcError:
    exchange.blame(exchange.peer.expired_by if exchange.peer else None)
    return intake.invalid("Session not found", 404)
