"""The HTTP+SSE transport of 2024-11-05 without its I/O: one GET stream, and an endpoint to post to."""

from urllib.parse import parse_qs, quote

from simulator.engine import intake
from simulator.engine.engine import Engine
from simulator.engine.exchange import Exchange
from simulator.engine.peers import Pipe
from simulator.engine.reply import Reply
from simulator.engine.scheduler import Work
from simulator.engine.wire import HttpWire
from simulator.transports.http_request import HttpRequest, accepts, begin, not_allowed, session_not_found, submit

POST_SUFFIX = "/messages"


def handle(engine: Engine, request: HttpRequest, wire: HttpWire) -> None:
    exchange = begin(engine, "sse", request, wire, _work)
    if request.verb == "POST" and (pipe := engine.endpoints.get(parse_qs(request.query).get("connection", [""])[0])):
        exchange.pipe, exchange.channel = pipe, pipe.channel
        intake.join_pipe(exchange)
    submit(exchange, request)
    if exchange.verb == "POST" and not exchange.is_http_scripted:
        exchange.acknowledge()


def _work(exchange: Exchange) -> Work[Reply]:
    expected = "POST" if (exchange.path or "").endswith(POST_SUFFIX) else "GET"
    if exchange.verb != expected:
        raise not_allowed(exchange, expected)
    if expected == "GET":
        return _connect(exchange)
    is_forgotten = exchange.session is not None and exchange.session.status == "expired"
    if exchange.pipe is None or is_forgotten or exchange.is_stranger:
        raise session_not_found(exchange)
    return (yield from intake.serve(exchange))


def _connect(exchange: Exchange) -> Reply:
    engine = exchange.engine
    if not accepts(exchange.headers or {}, "text/event-stream"):
        raise intake.invalid("Not acceptable: Accept must list text/event-stream", 406)
    if not engine.server.offer.settings.by_era["handshake"]:
        raise intake.invalid("This server is stateless, and HTTP+SSE needs a session", 405)
    engine.pipes_begun += 1
    pipe = Pipe("sse", engine.pipes_begun, exchange.channel)
    pipe.endpoint = engine.keyed.uuid("connection", pipe.number)

    def on_open() -> None:
        exchange.pipe = engine.endpoints[pipe.endpoint] = pipe
        engine.pipes[pipe] = None
        engine.stream_opened(exchange, None, exchange.channel)

    path = quote((exchange.path or "").rstrip("/"), safe="/:")
    return Reply({"endpoint": f"{path}{POST_SUFFIX}?connection={pipe.endpoint}"}, on_open=on_open)
