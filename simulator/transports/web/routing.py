"""From an HTTP request to the server and transport that it is for."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, Protocol

from simulator.engine.engine import Engine
from simulator.engine.occasion import Occasion
from simulator.engine.wire import HeaderList, HttpWire
from simulator.protocol.jsonrpc import INVALID_REQUEST, encode
from simulator.transports import legacy_sse, streamable
from simulator.transports.http_request import HttpHead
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
    extra_headers: HeaderList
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

    def admit(self, route: Route, head: HttpHead, body: bytes | None, wire: RoutedWire) -> Engine | None:
        """The server; or None, the request having been refused."""
        try:
            if head.cors is None:
                if refusal := self.access.refusal(head.headers):
                    with suppress(NoServer):
                        _note(self._find(route.server, False), route, head, body, None, refusal)
                    raise NoServer(refusal, 403)
                head.cors = cors_headers(head.headers)
            wire.extra_headers = head.cors
            if head.verb == "OPTIONS":
                wire.respond(204, preflight_headers(head.headers), b"")
                return None
            return self._find(route.server, True)
        except NoServer as refused:
            error = {"jsonrpc": "2.0", "error": {"code": INVALID_REQUEST, "message": str(refused)}}
            wire.respond(refused.status, (("content-type", "application/json"),), encode(error))
            return None

    def dispatch(self, route: Route, head: HttpHead, body: bytes | None, wire: RoutedWire) -> None:
        if (engine := self.admit(route, head, body, wire)) is None:
            return
        wire.engine = engine
        if engine.uptime.down_by is not None:
            _note(engine, route, head, body, engine.uptime.down_by, "the server is down")
            wire.close("reset")
        elif engine in wire.muted_for:
            _note(engine, route, head, body, engine.muted_by, "the connection is silent")
        elif route.is_streamable:
            streamable.handle(engine, head, body, wire)
        else:
            legacy_sse.handle(engine, head, body, wire)


def _note(engine: Engine, route: Route, head: HttpHead, body: bytes | None, rule: str | None, reason: str) -> None:
    origin = Occasion(transport="http" if route.is_streamable else "sse")
    engine.journal.add("turned_away", origin, rule, head.described(engine.journal) | {"reason": reason}, body or b"")
