"""A minimal Streamable HTTP client. Plain sockets and a C parser keep it far cheaper than any server it measures."""

import json
import selectors
import socket
import time
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import count
from typing import Self
from urllib.parse import urlsplit

import httptools
import psutil

from benchmarks.messages import INITIALIZE, INITIALIZED, Echo, negotiated_revision, require

CONNECTIONS = 16
TIMEOUT_SECONDS = 60
ECHO = Echo()
# Another process's CPU time comes in ticks of this many seconds, so a starved round could seem to cost nothing.
_CPU_TICK = 0.01


class HttpClient:
    """A client on one kept-alive connection, with at most one request in flight."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.socket = socket.create_connection((parts.hostname, parts.port), TIMEOUT_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._parser = httptools.HttpResponseParser(self)
        self._head = (
            f"{parts.path} HTTP/1.1\r\nhost: {parts.netloc}\r\n"
            "accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n"
        ).encode()
        self._session_headers = self._session_id = self._body = b""
        self._has_headers = self._is_complete = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def on_header(self, name: bytes, value: bytes) -> None:
        if name.lower() == b"mcp-session-id":
            self._session_id = value

    def on_headers_complete(self) -> None:
        self._has_headers = True

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        self._is_complete = True

    def send(self, body: bytes, verb: bytes = b"POST") -> None:
        self._body, self._has_headers, self._is_complete = b"", False, False
        length = b"content-length: %d\r\n\r\n" % len(body)
        self.socket.sendall(b"".join((verb, b" ", self._head, self._session_headers, length, body)))

    def receive(self) -> bool:
        """Read from the socket once, and return whether the response is complete."""
        data = self.socket.recv(65536)
        require(data, "a response", "a closed connection")
        self._parser.feed_data(data)
        return self._is_complete

    def body(self, status: int = 200) -> bytes:
        """Wait for the response, and return its body. Raise WrongReply if it has another status."""
        while not self._is_complete:
            self.receive()
        self._require_status(status)
        return self._body

    def reply(self, status: int = 200) -> dict:
        """Wait for the response, and return its last message."""
        return json.loads(self.body(status).rpartition(b"data: ")[2].decode() or "{}")

    def request(self, body: bytes, status: int = 200) -> dict:
        self.send(body)
        return self.reply(status)

    def open_session(self) -> None:
        """Shake hands, and use the new session from now on. Any earlier session is left idle."""
        self._session_headers = self._session_id = b""
        revision = negotiated_revision(self.request(INITIALIZE)).encode()
        require(self._session_id, "a session id", None)
        self._session_headers = b"mcp-session-id: %s\r\nmcp-protocol-version: %s\r\n" % (self._session_id, revision)
        self.request(INITIALIZED, 202)

    def open_stream(self) -> None:
        self.send(b"", b"GET")
        while not self._has_headers:
            self.receive()
        self._require_status(200)

    def _require_status(self, wanted: int) -> None:
        status = self._parser.get_status_code()
        require(status == wanted, f"status {wanted}", (status, self._body))


def open_sessions(url: str, how_many: int) -> None:
    with HttpClient(url) as connection:
        for _ in range(how_many):
            connection.open_session()


@dataclass(frozen=True)
class LoadResult:
    calls: int
    seconds: float
    server_cpu: float
    own_cpu: float


def load(url: str, server: psutil.Process, seconds: float) -> LoadResult:
    """Call `echo` for that long on CONNECTIONS connections, each with a session of its own."""
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        connections = [stack.enter_context(HttpClient(url)) for _ in range(CONNECTIONS)]
        for connection in connections:
            connection.open_session()
            selector.register(connection.socket, selectors.EVENT_READ, connection)
        numbers, in_flight, calls = count(1), {}, 0

        def call(connection: HttpClient) -> None:
            in_flight[connection] = number = next(numbers)
            connection.send(ECHO.call(number))

        server_cpu, own_cpu, started = _cpu_seconds(server), time.process_time(), time.perf_counter()
        for connection in connections:
            call(connection)
        while in_flight:
            ready = selector.select(TIMEOUT_SECONDS)
            require(ready, "a reply", "silence")
            has_time_left = time.perf_counter() - started < seconds
            for key, _ in ready:
                if (connection := key.data).receive():
                    ECHO.check(in_flight.pop(connection), connection.reply())
                    calls += 1
                    if has_time_left:
                        call(connection)
        elapsed = time.perf_counter() - started
        server_cpu = max(_cpu_seconds(server) - server_cpu, _CPU_TICK)
        return LoadResult(calls, elapsed, server_cpu, time.process_time() - own_cpu)


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system
