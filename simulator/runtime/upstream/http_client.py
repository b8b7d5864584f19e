"""HTTP/1.1 requests to one origin, over httptools. httpx would add more to a call than all the rest of the simulator.

Use it only on its event loop's thread. A request is sent once, and never again after a failure.
"""

import asyncio
import errno
import socket
import ssl
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import quote, urlsplit

import httptools

from simulator import limits
from simulator.backend.upstream.network import ResponseListener
from simulator.output.wire import Ending
from simulator.runtime import real_time

# A server closes an idle connection after a few seconds. A request that crossed that would be a fault of our making.
_REUSE_SECONDS = 1
_MOST_IDLE = 32
# Tells zlib to take either a gzip header or its own.
_ANY_HEADER = zlib.MAX_WBITS | 32


class Request:
    def __init__(self, data: bytes, listener: ResponseListener, deliver: Callable[[Callable[[], None]], None]) -> None:
        """`deliver` runs a call to the listener in a turn of the engine."""
        self.data, self.listener, self.deliver = data, listener, deliver
        self.connection: _Connection | None = None
        self.connecting: asyncio.Task[None] | None = None

    def hang_up(self) -> None:
        if self.connection is not None:
            self.connection.transport.abort()
        elif self.connecting is not None:
            self.connecting.cancel()


class HttpClient:
    def __init__(self, url: str, tls: ssl.SSLContext | None) -> None:
        parts = urlsplit(url)
        self._host, self._port = parts.hostname or "", parts.port or (443 if tls else 80)
        self._authority = parts.netloc.encode("idna").decode()
        self._tls = tls
        self.idle: dict[_Connection, float] = {}
        self.connections: set[_Connection] = set()
        self._connecting: set[asyncio.Task[None]] = set()

    @property
    def is_busy(self) -> bool:
        return bool(self._connecting) or len(self.connections) > len(self.idle)

    def encode(self, verb: str, url: str, headers: dict[str, str], body: bytes) -> bytes:
        parts = urlsplit(url)
        target = quote(f"{parts.path or '/'}{'?' if parts.query else ''}{parts.query}", safe="%/:?=&;,+@!$'()*[]~")
        fields = {"host": self._authority} | headers | ({"content-length": str(len(body))} if body else {})
        lines = "".join(
            [f"{name}: {value}\r\n" for name, value in fields.items() if "\r" not in value and "\n" not in value]
        )
        return f"{verb} {target} HTTP/1.1\r\n{lines}\r\n".encode("latin-1", "replace") + body

    def send(self, request: Request) -> None:
        while self.idle:
            connection, since = self.idle.popitem()
            if real_time.monotonic() - since < _REUSE_SECONDS and not connection.transport.is_closing():
                connection.carry(request)
                return
            connection.transport.abort()
        request.connecting = task = asyncio.get_running_loop().create_task(self._connect(request))
        self._connecting.add(task)
        task.add_done_callback(self._connecting.discard)

    def close(self) -> None:
        for task in list(self._connecting):
            task.cancel()
        for connection in list(self.connections):
            connection.transport.abort()

    def take_back(self, connection: "_Connection") -> None:
        if len(self.idle) < _MOST_IDLE:
            self.idle[connection] = real_time.monotonic()
        else:
            connection.transport.abort()

    async def _connect(self, request: Request) -> None:
        try:
            loop = asyncio.get_running_loop()
            _, connection = await loop.create_connection(
                lambda: _Connection(self), self._host, self._port, ssl=self._tls
            )
        except OSError as error:
            cause = f"cannot connect to {self._authority}: {error.strerror or error or type(error).__name__}"
            request.deliver(partial(request.listener.failed, cause, None))
        else:
            connection.carry(request)


class _Connection(asyncio.Protocol):
    """Feeds httptools, whose callbacks are the methods named `on_*`."""

    transport: asyncio.Transport

    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self._parser = httptools.HttpResponseParser(self)
        self._request: Request | None = None
        self._headers: dict[str, str] = {}
        self._head_bytes = 0
        self._has_head = False
        self._inflater: Any = None
        # The calls that a read has earned the listener. They are made once the parser has returned.
        self._news: list[Callable[[], None]] = []

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]  # uvloop's transports have no asyncio base class.
        self._client.connections.add(self)

    def carry(self, request: Request) -> None:
        self._request, request.connection, request.connecting = request, self, None
        self._has_head, self._head_bytes = False, 0
        if self.transport.is_closing():
            self._fail("it closed the connection")
        else:
            self.transport.write(request.data)

    def data_received(self, data: bytes) -> None:
        if (request := self._request) is None:
            self.transport.abort()
            return
        problem = None
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            problem = "its response is not valid HTTP, or cannot be decompressed"
        self._head_bytes += 0 if self._has_head else len(data)
        if self._head_bytes > limits.HEADER_BYTES:
            problem = f"its headers are past the simulator's limit of {limits.HEADER_BYTES:,} bytes"
        news, self._news = self._news, []
        for each in news:
            request.deliver(each)
        if problem is not None:
            if self._request is request:
                self._fail(problem)
            self.transport.abort()

    def eof_received(self) -> None:
        # uvloop reports a reset that comes together with the last bytes as an orderly end.
        with suppress(OSError):
            error = self.transport.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
            if error == errno.ECONNRESET:
                self._fail("it reset the connection", "reset")

    def connection_lost(self, exc: Exception | None) -> None:
        self._client.connections.discard(self)
        self._client.idle.pop(self, None)
        ends_body = (
            self._has_head and exc is None and not self._headers.keys() & {"content-length", "transfer-encoding"}
        )
        if isinstance(exc, ConnectionResetError):
            self._fail("it reset the connection", "reset")
        elif not ends_body:
            self._fail("it closed the connection")
        elif (request := self._release()) is not None:
            request.deliver(request.listener.end)

    def on_message_begin(self) -> None:
        self._headers = {}

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._has_head:
            key, text = name.decode().lower(), value.strip().decode("latin-1")
            # Cookies cannot be joined by commas, so the last stands.
            is_joined = key in self._headers and key != "set-cookie"
            self._headers[key] = f"{self._headers[key]}, {text}" if is_joined else text

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200 and self._request is not None:
            self._has_head = True
            is_compressed = self._headers.get("content-encoding", "").lower() in ("gzip", "deflate")
            self._inflater = zlib.decompressobj(_ANY_HEADER) if is_compressed else None
            self._news.append(partial(self._request.listener.head, status, self._headers))

    def on_body(self, part: bytes) -> None:
        if self._request is not None:
            if self._inflater is not None:
                # More than this is refused by the listener in any case.
                part = self._inflater.decompress(part, limits.UPSTREAM_MESSAGE_BYTES + 1)
            self._news.append(partial(self._request.listener.data, part))

    def on_message_complete(self) -> None:
        if self._has_head and (request := self._release()) is not None:
            self._news.append(request.listener.end)
            if self._parser.should_keep_alive():
                self._client.take_back(self)
            else:
                self.transport.close()

    def _release(self) -> Request | None:
        request, self._request = self._request, None
        if request is not None:
            request.connection = None
        return request

    def _fail(self, cause: str, ending: Ending = "fin") -> None:
        if (request := self._release()) is not None:
            request.deliver(partial(request.listener.failed, cause, ending))
