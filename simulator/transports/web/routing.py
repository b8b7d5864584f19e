"""From an HTTP request to the server and transport that it is for."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, Protocol

from simulator.engine.engine import Engine
from simulator.engine.occasion import Occasion
from simulator.engine.wire import HttpWire
from simulator.protocol.jsonrpc import INVALID_REQUEST, encode
from simulator.transports import legacy_sse, streamable
from simulator.transports.http_request import HttpRequest
from simulator.transports.web.access import Access, cors_headers, preflight_headers

_ROUTE = re.compile(rf"(?:/servers/([^/]+))?/(?:(mcp)/?|sse(?:/|{legacy_sse.POST_SUFFIX})?)")


class Route(NamedTuple):
    server: str
    is_streamable: bool


class NoServer(Exception):
    def __init__(self, message: str, status: int = 404) -> None:
        super().__init__(message)
        self.status = status


class RoutedWire(HttpWire, Protocol):
    # Added to whatever the engine sends.
    extra_headers: list[tuple[str, str]]
    # The servers that have gone silent on this connection, and the one that this request is for.
    muted_for: set[Engine]
    engine: Engine | None


@lru_cache(maxsize=4096)
def route_of(path: str) -> Route | None:
    match = _ROUTE.fullmatch(path)
    return match and Route(match[1] or "default", bool(match[2]))


class Router:
    def __init__(self, access: Access, find: Callable[[str, bool], Engine]) -> None:
        """`find(name, may_create)` gives a server or raises NoServer."""
        self.access = access
        self._find = find

    def admit(self, route: Route, request: HttpRequest, wire: RoutedWire) -> Engine | None:
        """The server; or None, the request having been refused."""
        try:
            if refusal := self.access.refusal(request.headers):
                self._note_refusal(route, request, refusal)
                raise NoServer(refusal, 403)
            wire.extra_headers = cors_headers(request.headers)
            if request.verb == "OPTIONS":
                wire.respond(204, preflight_headers(request.headers), b"")
                return None
            return self._find(route.server, True)
        except NoServer as refused:
            body = {"jsonrpc": "2.0", "error": {"code": INVALID_REQUEST, "message": str(refused)}}
            wire.respond(refused.status, [("content-type", "application/json")], encode(body))
            return None

    def dispatch(self, route: Route, request: HttpRequest, wire: RoutedWire) -> None:
        if (engine := self.admit(route, request, wire)) is None:
            return
        wire.engine = engine
        if engine.uptime.down_by is not None:
            _note(engine, route, request, engine.uptime.down_by, "the server is down")
            wire.close("reset")
        elif engine in wire.muted_for:
            _note(engine, route, request, engine.muted_by, "the connection is silent")
        else:
            (streamable if route.is_streamable else legacy_sse).handle(engine, request, wire)

    def _note_refusal(self, route: Route, request: HttpRequest, reason: str) -> None:
        try:
            _note(self._find(route.server, False), route, request, None, reason)
        except NoServer:
            return


def _note(engine: Engine, route: Route, request: HttpRequest, rule: str | None, reason: str) -> None:
    origin = Occasion()
    origin.transport = "http" if route.is_streamable else "sse"
    headers = engine.journal.redacted(request.headers)
    detail = {"verb": request.verb, "path": request.path, "headers": headers, "reason": reason}
    engine.journal.add("turned_away", origin, rule, detail, request.body or b"")
