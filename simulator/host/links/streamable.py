"""Streamable HTTP, in both eras: a POST for each message, and with a session a GET stream beside them."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx

from simulator.host.backoff import Backoff
from simulator.host.errors import InvalidResponse, SessionLost, TransportError, Unauthorized
from simulator.host.links.http import EVENT_STREAM, JSON, Http, is_event_stream, media_type, refusal
from simulator.host.links.link import Link, Receiver
from simulator.host.options import Options, log
from simulator.host.tasks import Tasks
from simulator.protocol import jsonrpc
from simulator.protocol.jsonrpc import Json

# The spec says 404. Servers in the field also say these of a session that they do not know.
_SESSION_UNKNOWN = (404, 400, 401)


@dataclass
class _Position:
    """Where a stream has got to. It outlives each connection, even one that is cut before any event."""

    last_id: str | None = None
    retry: float | None = None
    messages: int = 0


class StreamableLink(Link):
    has_reply_streams = True

    def __init__(self, url: str, receiver: Receiver, options: Options) -> None:
        self._http = Http(url, options)
        self._receiver = receiver
        self._options = options
        self._tasks = Tasks()
        self._session_id: str | None = None
        self._is_forgotten = False

    async def open(self) -> None:
        """Connections are made as they are needed."""

    def _session_headers(self) -> dict[str, str]:
        headers = {} if self._session_id is None else {"Mcp-Session-Id": self._session_id}
        if self.revision is not None:
            headers["MCP-Protocol-Version"] = self.revision.name
        return headers

    async def send(self, message: Json, headers: dict[str, str]) -> None:
        request_id = message.get("id") if "method" in message else None
        headers = self._session_headers() | headers | {"Accept": f"{JSON}, {EVENT_STREAM}", "Content-Type": JSON}
        position = _Position()
        try:
            async with self._http.request("POST", headers, jsonrpc.encode(message)) as response:
                if message.get("method") == "initialize" and response.is_success:
                    self._session_id = response.headers.get("mcp-session-id")
                await self._read_reply(response, request_id, position)
        except TransportError:
            if not self._can_resume(position):
                raise
        if self._receiver.awaits(request_id):
            if not self._can_resume(position):
                raise TransportError("the reply stream ended with no response")
            await self._resume(request_id, position)

    async def _read_reply(self, response: httpx.Response, request_id: Any, position: _Position) -> None:
        if not response.is_success:
            await self._read_refusal(response, request_id)
        elif request_id is None:
            # Any 2xx acknowledges a notification, whatever comes with it.
            if not is_event_stream(response):
                await self._http.body(response)
        elif media_type(response) == EVENT_STREAM:
            await self._read_events(response, position, request_id)
        elif media_type(response) == JSON:
            self._receiver.receive(await self._http.body(response), request_id)
            if self._receiver.awaits(request_id):
                raise InvalidResponse("the reply holds no response")
        else:
            raise InvalidResponse(f"expected JSON or an event stream, but got {refusal(response)}")

    async def _read_refusal(self, response: httpx.Response, request_id: Any) -> None:
        body, error = await self._http.body(response), self._refusal(response)
        is_about_the_request = type(error) is TransportError and not error.is_transient
        if request_id is None or not is_about_the_request or not _is_rpc_error(body):
            raise error
        self._receiver.receive(body, request_id)

    def _refusal(self, response: httpx.Response) -> TransportError:
        error, status = refusal(response), response.status_code
        if self._session_id is None or status not in _SESSION_UNKNOWN or isinstance(error, Unauthorized):
            return error
        self._is_forgotten = status == 404
        return SessionLost(f"the server does not know the session (HTTP {status})", may_have_run=False, status=status)

    async def _read_events(self, response: httpx.Response, position: _Position, request_id: Any = None) -> None:
        async for event in self._http.events(response):
            if event.id is not None:
                position.last_id = event.id or None
            if event.retry_ms is not None:
                position.retry = event.retry_ms / 1000
            if event.event == "message" and event.data.strip():
                position.messages += 1
                self._receiver.receive(event.data, request_id)

    def _can_resume(self, position: _Position) -> bool:
        return self._options.safeguards.resumption and position.last_id is not None and not self.is_stateless

    async def _get(self, position: _Position, request_id: Any = None, opened: asyncio.Event | None = None) -> None:
        headers = self._session_headers() | {"Accept": EVENT_STREAM}
        if position.last_id is not None:
            headers["Last-Event-ID"] = position.last_id
        async with self._http.request("GET", headers) as response:
            if not is_event_stream(response):
                raise refusal(response)
            if opened is not None:
                opened.set()
            await self._read_events(response, position, request_id)

    async def _resume(self, request_id: Any, position: _Position) -> None:
        """The server is at work on the request, so sending it again would do the work twice."""
        backoff, retry_after = Backoff(self._options), None
        while self._receiver.awaits(request_id):
            if backoff.failures >= self._options.limits.attempts:
                raise TransportError("the reply stream ends each time that it is resumed", is_transient=False)
            await backoff.wait(retry_after or position.retry)
            messages, retry_after = position.messages, None
            try:
                await self._get(position, request_id)
            except TransportError as error:
                if error.status == 404:
                    raise self._forgotten() from None
                if not error.is_transient:
                    raise TransportError(f"the reply stream cannot be resumed: {error}") from None
                retry_after = error.retry_after
            if position.messages > messages:
                backoff.reset()

    def _forgotten(self) -> SessionLost:
        self._is_forgotten = True
        return SessionLost("the server has forgotten the session (HTTP 404)", status=404)

    async def open_events(self) -> None:
        # A server need not offer the stream, and some withhold its headers until they have something to say.
        opened = asyncio.Event()
        self._tasks.spawn(self._keep_events_open(opened)).add_done_callback(lambda _: opened.set())
        with suppress(TimeoutError):
            await asyncio.wait_for(opened.wait(), self._options.limits.grace)

    async def _keep_events_open(self, opened: asyncio.Event) -> None:
        backoff, position = Backoff(self._options), _Position()
        while True:
            began, messages, retry_after = time.monotonic(), position.messages, None
            try:
                await self._get(position, opened=opened)
            except TransportError as error:
                # A 404 for a stream that never worked only says that there is no such route.
                if error.status == 404 and opened.is_set() and self._session_id is not None:
                    return self._receiver.lose(self._forgotten())
                if error.status == 400 and position.last_id is not None:
                    position.last_id = None
                elif error.status != 405 and not self._options.safeguards.tolerance:
                    return self._receiver.lose(SessionLost(f"the event stream failed: {error}"))
                elif not error.is_transient:
                    return log.info("carrying on without an event stream: %s", error)
                retry_after = error.retry_after
            if not self._options.safeguards.resumption:
                return None
            if position.messages > messages or time.monotonic() - began > self._options.limits.quiet:
                backoff.reset()
            await backoff.wait(retry_after or position.retry)

    async def close(self) -> None:
        try:
            await self._tasks.cancel()
            if self._options.safeguards.shutdown and self._session_id is not None and not self._is_forgotten:
                with suppress(TransportError, TimeoutError):
                    async with asyncio.timeout(self._options.limits.grace):
                        async with self._http.request("DELETE", self._session_headers()) as response:
                            await self._http.body(response)
        finally:
            await self._http.close()


def _is_rpc_error(body: bytes) -> bool:
    try:
        message = jsonrpc.decode(body)
    except ValueError:
        return False
    return isinstance(message, dict) and isinstance(message.get("error"), dict)
