"""uvicorn's HTTP connection, with MCP requests taken out before they become ASGI tasks.

An ASGI app can neither reset a socket nor leave a body unfinished, and a task per call is most of a call's
cost. uvicorn still parses, queues pipelined requests, and serves everything that is not MCP. This leans on
its internals, which is why pyproject.toml bounds its version.
"""

from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from simulator import limits
from simulator.engine.engine import Engine
from simulator.transports import relay_frames
from simulator.transports.http_request import HttpRequest
from simulator.transports.web.attached import Attachment
from simulator.transports.web.direct import DirectWire
from simulator.transports.web.routing import Route, Router, route_of
from simulator.transports.web.streamed import StreamedWire


class Connection(HttpToolsProtocol):
    # The request being answered, or last answered. `cycle` may already be a later, pipelined one.
    serving: RequestResponseCycle | None = None
    is_attached = False
    _route: Route | None = None
    _wire: DirectWire | None = None
    _head_bytes = 0
    _is_reading_head = True
    _is_held = False

    def __init__(self, router: Router, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._router = router
        self._oversized: set[RequestResponseCycle] = set()
        self.muted_for: set[Engine] = set()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._is_reading_head:
            self._head_bytes += len(data) if self.cycle is None or self.scope is not self.cycle.scope else 0
            if self._head_bytes > limits.HEADER_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The request's headers may be at most {limits.HEADER_BYTES} bytes.")

    def on_headers_complete(self) -> None:
        self._is_reading_head, self._head_bytes = False, 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        cycle = self.cycle
        if route_of(cycle.scope["path"]) is None:
            super().on_body(body)
        elif cycle in self._oversized or len(cycle.body) + len(body) > limits.MESSAGE_BYTES:
            # Read to its end all the same: closing on unread input is a reset, and would hide the refusal.
            self._oversized.add(cycle)
            cycle.body.clear()
        else:
            cycle.body += body

    def on_message_complete(self) -> None:
        self._is_reading_head = True
        super().on_message_complete()
        if self.serving is self.cycle and self._route is not None:
            self._dispatch(self.cycle, self._route)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self.serving, self._wire, self._route = cycle, None, route_of(cycle.scope["path"])
        if self._route is None:
            super()._start_asgi_task(cycle, app)
        elif not cycle.more_body:
            # It was pipelined. Not at once, or a long pipeline would recurse.
            self.loop.call_soon(self._dispatch, cycle, self._route)
        elif cycle.waiting_for_100_continue:
            cycle.waiting_for_100_continue = False
            self.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def run_asgi(self, cycle: RequestResponseCycle, app: Any) -> None:
        super()._start_asgi_task(cycle, app)

    def _dispatch(self, cycle: RequestResponseCycle, route: Route) -> None:
        if self.transport.is_closing():
            return
        scope = cycle.scope
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        body = None if cycle in self._oversized else bytes(cycle.body)
        self._oversized.discard(cycle)
        cycle.body = bytearray()
        request = HttpRequest(scope["method"], scope["path"], scope["query_string"].decode("latin-1"), headers, body)
        wire = self._wire = (StreamedWire if request.verb == "GET" else DirectWire)(self, cycle)
        if headers.get("upgrade") != relay_frames.UPGRADE:
            self._router.dispatch(route, request, wire)
        elif (engine := self._router.admit(route, request, wire)) is not None:
            self.is_attached = True
            Attachment(engine, self.transport, lambda: self.connections.discard(self)).begin()

    def finish(self, cycle: RequestResponseCycle) -> None:
        cycle.response_started = cycle.response_complete = True
        if not cycle.keep_alive:
            self.transport.close()
        elif not self.flow.write_paused:
            self.on_response_complete()
        else:
            # A client that pipelines and never reads gets no more until it does.
            self.flow.pause_reading()
            self._is_held = True

    def on_response_complete(self) -> None:
        """As uvicorn's, with no keep-alive timer: closing an idle connection would be an unscripted fault."""
        if not self.transport.is_closing():
            self.flow.resume_reading()
            if self.pipeline:
                self._start_asgi_task(*self.pipeline.pop())

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._wire is not None and self._wire.listener is not None:
            self._wire.listener.drained()
        if self._is_held:
            self._is_held = False
            if self.serving is not None and self.serving.response_complete:
                self.on_response_complete()
            self.flow.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        wire, cycle, self._wire = self._wire, self.serving, None
        if cycle is not None and not cycle.response_complete:
            cycle.disconnected = True
            cycle.message_event.set()
            if wire is not None and wire.listener is not None:
                wire.listener.lost()

    def _unsupported_upgrade_warning(self) -> None:
        """The relay's upgrade is expected, and any other is just answered as the plain request that it is."""
