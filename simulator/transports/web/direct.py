"""A response written straight to its socket, with no task and no ASGI in between."""

from http import HTTPStatus
from typing import TYPE_CHECKING

from simulator.engine.engine import Engine
from simulator.engine.wire import Ending, HeaderList, WireListener
from simulator.transports.web.sockets import hang_up

if TYPE_CHECKING:
    from uvicorn.protocols.http.httptools_impl import RequestResponseCycle

    from simulator.transports.web.connection import Connection

_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class DirectWire:
    listener: WireListener | None = None
    engine: Engine | None = None
    extra_headers: list[tuple[str, str]] = []  # noqa: RUF012 (replaced, never changed)
    _is_chunked = False

    def __init__(self, connection: "Connection", cycle: "RequestResponseCycle") -> None:
        self._connection = connection
        self._cycle = cycle
        self._transport = connection.transport
        self.muted_for = connection.muted_for

    @property
    def congested(self) -> bool:
        return self._connection.flow.write_paused

    def unread(self) -> int:
        return 0 if self._transport.is_closing() else self._transport.get_write_buffer_size()

    def respond(self, status: int, headers: HeaderList, body: bytes) -> None:
        head = self._head(status, headers, len(body))
        self._send(head if self._cycle.scope["method"] == "HEAD" else head + body)
        self._connection.finish(self._cycle)

    def start(self, status: int, headers: HeaderList, length: int | None) -> None:
        self._is_chunked = length is None
        self._send(self._head(status, headers, length))

    def write(self, data: bytes) -> None:
        if data:
            self._send(b"%x\r\n%s\r\n" % (len(data), data) if self._is_chunked else data)

    def close(self, ending: Ending) -> None:
        if ending == "end" and not self._cycle.response_complete:
            self._send(b"0\r\n\r\n" if self._is_chunked else b"")
            self._connection.finish(self._cycle)
        elif ending != "end" and self._connection.serving is self._cycle:
            hang_up(self._transport, ending)

    def mute_connection(self) -> None:
        if self.engine is not None:
            self.muted_for.add(self.engine)

    def _send(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def _head(self, status: int, headers: HeaderList, length: int | None) -> bytes:
        lines = dict(headers)
        if length is None:
            lines["transfer-encoding"] = "chunked"
        elif status not in (204, 304):
            lines.setdefault("content-length", str(length))
        if lines.get("connection") == "close" or not self._cycle.keep_alive:
            lines["connection"], self._cycle.keep_alive = "close", False
        fields = "".join([f"{name}: {value}\r\n" for name, value in (*lines.items(), *self.extra_headers)])
        return f"HTTP/1.1 {status} {_PHRASES.get(status, '')}\r\n{fields}\r\n".encode()
