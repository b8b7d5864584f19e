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
from simulator.transports.http_request import HttpHead
from simulator.transports.web.attached import Attachment
from simulator.transports.web.direct import DirectWire
from simulator.transports.web.routing import Route, Router, route_of
from simulator.transports.web.streamed import StreamedWire

_MOST_FAMILIAR_HEADS = 16
_UNUSUAL_HEADERS = {"transfer-encoding", "expect", "upgrade"}


class Connection(HttpToolsProtocol):
    def __init__(self, router: Router, *arguments: Any) -> None:
        super().__init__(*arguments)
        # The request being answered, or last answered. `cycle` may already be a later, pipelined one.
        self.serving: RequestResponseCycle | None = None
        self.wire: DirectWire | None = None
        self.is_attached = False
        self.muted_for: set[Engine] = set()
        self._router = router
        self._route: Route | None = None
        self._oversized: set[RequestResponseCycle] = set()
        self._is_between_requests = True
        self._is_reading_head = True
        self._head_bytes = 0
        self._is_held = False
        # By their bytes, the heads of POSTs that have been parsed on this connection, with their bodies' length.
        self._familiar: dict[bytes, tuple[Route, HttpHead, int]] = {}
        self._chunk: tuple[bytes, bytes] | None = None

    def data_received(self, data: bytes) -> None:
        """A whole POST whose head has been seen before skips the parser, which is a third of a call's cost."""
        if self._is_between_requests:
            head, _, body = data.partition(b"\r\n\r\n")
            familiar, cycle = self._familiar.get(head), self.cycle
            if familiar and familiar[2] == len(body) and cycle.response_complete and not self._is_held:
                # The last POST's cycle stands for this one, so that uvicorn queues whatever is pipelined behind it.
                cycle.response_complete = False
                self.wire = DirectWire(self, cycle)
                self._router.dispatch(familiar[0], familiar[1], body, self.wire)
                return
            self._chunk = (head, body)
        super().data_received(data)
        self._chunk = None
        if self._is_reading_head and not self._is_between_requests:
            self._head_bytes += len(data)
            if self._head_bytes > limits.HEADER_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The request's headers may be at most {limits.HEADER_BYTES} bytes.")

    def on_message_begin(self) -> None:
        self._is_between_requests = False
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._is_reading_head, self._head_bytes = False, 0
        super().on_headers_complete()
        # Only the cycle of an MCP POST can stand for another.
        if self.scope["method"] != "POST" or route_of(self.scope["path"]) is None or not self.cycle.keep_alive:
            self._familiar.clear()
            self._chunk = None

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
        self._is_between_requests = self._is_reading_head = True
        super().on_message_complete()
        if self.serving is self.cycle and self._route is not None:
            self._dispatch(self.cycle, self._route)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self.serving, self.wire, self._route = cycle, None, route_of(cycle.scope["path"])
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
        head = HttpHead(scope["method"], scope["path"], scope["query_string"].decode("latin-1"), headers)
        wire = self.wire = (StreamedWire if head.verb == "GET" else DirectWire)(self, cycle)
        if headers.get("upgrade") != relay_frames.UPGRADE:
            self._remember(route, head, body)
            self._router.dispatch(route, head, body, wire)
        elif (engine := self._router.admit(route, head, body, wire)) is not None:
            self.is_attached = True
            Attachment(engine, self.transport, lambda: self.connections.discard(self)).begin()

    def _remember(self, route: Route, head: HttpHead, body: bytes | None) -> None:
        """Only when the chunk being parsed was this request and nothing else."""
        chunk, self._chunk = self._chunk, None
        is_plain = head.verb == "POST" and route.is_streamable and not head.headers.keys() & _UNUSUAL_HEADERS
        if chunk is not None and chunk[1] == body and is_plain and not self.pipeline:
            if len(self._familiar) >= _MOST_FAMILIAR_HEADS:
                self._familiar.clear()
            self._familiar[chunk[0]] = (route, head, len(chunk[1]))

    def finish(self, cycle: RequestResponseCycle) -> None:
        cycle.response_started = cycle.response_complete = True
        if not cycle.keep_alive:
            self.transport.close()
        elif not self.flow.write_paused:
            if self.pipeline or self.flow.read_paused:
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
        if self.wire is not None and self.wire.listener is not None:
            self.wire.listener.drained()
        if self._is_held:
            self._is_held = False
            if self.serving is not None and self.serving.response_complete:
                self.on_response_complete()
            self.flow.resume_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        wire, cycle, self.wire = self.wire, self.serving, None
        if cycle is not None and not cycle.response_complete:
            cycle.disconnected = True
            cycle.message_event.set()
            if wire is not None and wire.listener is not None:
                wire.listener.lost()

    def _unsupported_upgrade_warning(self) -> None:
        """The relay's upgrade is expected, and any other is just answered as the plain request that it is."""
