"""Reads the MCP traffic in a HAR file, as browsers, Playwright and proxies save it.

Every field is optional here: the tools disagree about which they write, and people edit these files.
"""

import base64
import zlib
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin, urlsplit

from simulator import limits
from simulator.protocol.jsonrpc import Json, encode, flaw
from simulator.protocol.methods import CAPABILITY
from simulator.protocol.sse import Event
from simulator.protocol.stateless import OWN_METHODS
from simulator.recording import bodies
from simulator.recording.capture import (
    HANG_SECONDS,
    SLOW_SECONDS,
    Capture,
    CaptureError,
    Request,
    Response,
    as_list,
    as_object,
)
from simulator.recording.secrets import Secrets

_SESSION = "mcp-session-id"
_VERSION = "mcp-protocol-version"
_TELLING_METHODS = {*CAPABILITY, *OWN_METHODS, "notifications/initialized"}
# How Chromium, Firefox and mitmproxy say that the client hung up.
_CLIENT_GAVE_UP = ("err_aborted", "ns_binding_aborted", "client disconnected", "cancelled", "canceled")
_LONGEST_SIGN_IN_BODY = 64 * 1024


@dataclass(slots=True, eq=False)
class HarEntry:
    number: int
    fields: Json
    verb: str
    url: str
    headers: dict[str, str]
    response_headers: dict[str, str]
    # The JSON-RPC in the request's body.
    messages: list[Json] = field(default_factory=list)
    response: Json = field(init=False)
    # None if no response came.
    status: int | None = field(init=False)
    is_stream: bool = field(init=False)

    def __post_init__(self) -> None:
        self.response = as_object(self.fields.get("response"))
        status = str(self.response.get("status"))
        self.status = int(status) if len(status) == 3 and status.isdecimal() and "200" <= status < "600" else None
        media_type = self.response_headers.get("content-type") or as_object(self.response.get("content")).get(
            "mimeType"
        )
        self.is_stream = str(media_type).lower().startswith("text/event-stream")

    @property
    def failure(self) -> str:
        return str(self.response.get("_error") or self.response.get("_failureText") or self.fields.get("_error") or "")

    @property
    def has_client_given_up(self) -> bool:
        return any(each in self.failure.lower() for each in _CLIENT_GAVE_UP)

    @property
    def seconds(self) -> float:
        """How long the server took, without the time that the browser spent queueing and connecting."""
        timings = as_object(self.fields.get("timings"))
        waited = _positive(timings.get("wait")) + _positive(timings.get("receive"))
        return (waited or _positive(self.fields.get("time"))) / 1000

    @property
    def shows_mcp(self) -> bool:
        """Whether this is MCP, and not some other JSON-RPC such as a language server's."""
        return (_SESSION in self.headers or _VERSION in self.headers) or any(
            str(each.get("method")) in _TELLING_METHODS or "protocolVersion" in as_object(each.get("params"))
            for each in self.messages
        )

    def body(self) -> bytes | None:
        """Return the response's body, or None if it was not saved."""
        content = as_object(self.response.get("content"))
        saved = [as_object(each) for each in as_list(self.fields.get("_eventSourceMessages"))]
        if not content.get("text") and saved and all(isinstance(each.get("data"), str) for each in saved):
            return b"".join(map(_event_bytes, saved))
        data = _content(content)
        if not data and _positive(content.get("size")):
            return None
        if data and self.response_headers.get("content-encoding", "identity") != "identity":
            return _decompressed(data)
        return data

    def events(self) -> list[Event]:
        return bodies.events_in(self.body() or b"") if self.is_stream else []


def read_har(log: Any, secrets: Secrets) -> dict[str, list[HarEntry]]:
    """Return the entries of each MCP server by its URL, and learn the secrets in all entries. Raise CaptureError."""
    written = as_object(log).get("entries")
    if not isinstance(written, list):
        raise CaptureError("is not a HAR file: its `log` has no `entries`")
    entries = [_read_entry(number, as_object(each), secrets) for number, each in enumerate(written, 1)]
    with suppress(ValueError, TypeError, KeyError):
        entries = sorted(entries, key=lambda each: datetime.fromisoformat(each.fields["startedDateTime"]))
    # The POSTs of HTTP+SSE go to another URL than its stream, which is the one that users know.
    streams = {_address(url): _address(each.url) for each in entries if (url := _endpoint_named_by(each))}
    servers: dict[str, list[HarEntry]] = {}
    for entry in entries:
        if entry.messages or entry.verb in ("GET", "DELETE"):
            servers.setdefault(streams.get(address := _address(entry.url), address), []).append(entry)
    found = {url: own for url, own in servers.items() if any(each.messages and each.shows_mcp for each in own)}
    if not found:
        raise CaptureError(_why_no_mcp(entries))
    return found


def _why_no_mcp(entries: list[HarEntry]) -> str:
    if any(each.verb == "POST" and each.shows_mcp for each in entries):
        return "has MCP requests, but not their bodies; save it again with content, or use `mcp-simulator record`"
    hint = "; MCP over WebSocket is not read" if any("_webSocketMessages" in each.fields for each in entries) else ""
    return f"has no MCP traffic among its {len(entries):,} requests{hint}"


def _read_entry(number: int, fields: Json, secrets: Secrets) -> HarEntry:
    request, response = as_object(fields.get("request")), as_object(fields.get("response"))
    verb, url = str(request.get("method")).upper(), str(request.get("url"))
    entry = HarEntry(number, fields, verb, url, _headers(request, secrets), _headers(response, secrets))
    secrets.learn_from_url(url)
    if verb != "POST":
        return entry
    data = _content(as_object(request.get("postData"))) or b""
    if b"jsonrpc" in data:
        value = bodies.parsed(data)
        entry.messages = [each for each in as_list(value) or [value] if isinstance(each, dict) and "jsonrpc" in each]
    if not entry.messages:
        # It may be a sign-in, whose password or token a tool later repeats.
        for body in (data, entry.body() or b""):
            if len(body) <= _LONGEST_SIGN_IN_BODY:
                secrets.learn_from_data(bodies.parsed(body))
    return entry


def _headers(message: Json, secrets: Secrets) -> dict[str, str]:
    headers: dict[str, str] = {}
    for header in as_list(message.get("headers")):
        if isinstance(header, dict):
            name, value = str(header.get("name")).lower(), str(header.get("value"))
            headers[name] = f"{headers[name]}, {value}" if name in headers and headers[name] != value else value
            secrets.learn_from_header(name, value)
    for cookie in map(as_object, as_list(message.get("cookies"))):
        secrets.learn_from_header("cookie", f"{cookie.get('name')}={cookie.get('value')}")
    return headers


def _content(content: Json) -> bytes | None:
    if not isinstance(text := content.get("text"), str):
        return None
    if content.get("encoding") != "base64":
        return text.encode(errors="replace")
    try:
        return base64.b64decode(text + "==")
    except ValueError:
        return None


def _decompressed(data: bytes) -> bytes | None:
    """Return a body that came compressed, or None if it cannot be read. Most tools have already decompressed it."""
    with suppress(zlib.error):
        return zlib.decompressobj(wbits=32 + zlib.MAX_WBITS).decompress(data, limits.UPSTREAM_MESSAGE_BYTES)
    with suppress(UnicodeDecodeError):
        return data.decode().encode()
    return None


def _event_bytes(saved: Json) -> bytes:
    lines = [f"event: {saved.get('eventName') or 'message'}", *(f"data: {line}" for line in saved["data"].split("\n"))]
    return "\n".join([*lines, "\n"]).encode(errors="replace")


def _positive(value: Any) -> float:
    return value if isinstance(value, int | float) and 0 < value < 1e12 else 0


@lru_cache(maxsize=256)
def _address(url: str) -> str:
    """Return the URL without its credentials, its query or a last slash."""
    scheme, _, rest = url.partition("?")[0].partition("#")[0].partition("://")
    host, slash, path = rest.partition("/")
    return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}".rstrip("/")


def _endpoint_named_by(entry: HarEntry) -> str | None:
    """Return where an HTTP+SSE stream told its client to post."""
    for event in entry.events()[:1] if entry.verb == "GET" else ():
        if event.event == "endpoint":
            with suppress(ValueError):
                return urljoin(entry.url, event.data.decode(errors="replace").strip())
    return None


def capture_of_har(entries: list[HarEntry]) -> Capture:
    """Make the capture of one server's entries."""
    return _Reader(entries).capture


class _Reader:
    def __init__(self, entries: list[HarEntry]) -> None:
        self.capture = Capture()
        # By session or connection, and id: the requests whose reply may be on a stream of a GET.
        self._awaited: dict[tuple[Hashable, bytes], Request] = {}
        posts = [each for each in entries if each.messages]
        # An empty stream was cut short, unless this tool saves no streams at all.
        self._saves_streams = any(each.is_stream and each.body() for each in posts)
        self._endpoints = {_connection(url) for each in entries if (url := _endpoint_named_by(each))}
        # Only HTTP+SSE accepts a request with no reply, at a URL that names the connection.
        self._endpoints |= {
            _connection(each.url)
            for each in posts
            if each.status == 202 and "?" in each.url and each.messages[0].get("method") == "initialize"
            if "text/event-stream" not in each.headers.get("accept", "")
        }
        for entry, following in zip(entries, [*entries[1:], None], strict=True):
            is_redirect = 300 <= (entry.status or 0) < 400
            if not (is_redirect and following and (following.verb, following.messages) == (entry.verb, entry.messages)):
                self.capture.requests += self._requests(entry)
        for entry in entries:
            if entry.verb == "GET" and entry.status == 200:
                self._read_stream(entry)

    def _requests(self, entry: HarEntry) -> Iterator[Request]:
        place, session = f"entry {entry.number}", entry.headers.get(_SESSION)
        if not entry.messages:
            if session is not None and "last-event-id" not in entry.headers:
                yield Request(place, "http", {}, _bare_response(entry), entry.verb, session)
            return
        pipe = connection if (connection := _connection(entry.url)) in self._endpoints else None
        for message in entry.messages:
            if "method" not in message:
                continue
            if flaw(message):
                self.capture.notes.append(f"{place} is left out, as the client's message is malformed")
                continue
            response = self._response(entry, message, is_legacy=pipe is not None)
            if message["method"] == "initialize":
                session = entry.response_headers.get(_SESSION)
            transport, revision = "sse" if pipe else "http", entry.headers.get(_VERSION)
            request = Request(place, transport, message, response, "POST", pipe or session, pipe, revision)
            if request.expects_reply and response.reply is None and not response.is_refusal:
                self._awaited[request.session, encode(message["id"])] = request
            yield request

    def _response(self, entry: HarEntry, message: Json, *, is_legacy: bool) -> Response:
        response = Response("unknown", entry.status, entry.response_headers, entry.is_stream, seconds=entry.seconds)
        body = entry.body()
        if is_legacy and entry.status is not None and not response.is_refusal:
            return Response("unknown" if "id" in message else "whole")
        if entry.status is None:
            response.is_stream = False
        elif body or response.is_refusal or entry.status in (202, 204) or (body == b"" and self._saves_streams):
            later = bodies.read_body(response, message, body or b"")
            for each in later if len(entry.messages) == 1 else ():
                self.capture.count_unprompted(each)
            if len(entry.messages) > 1:
                response.before = []
        if response.reply is None and not response.is_refusal and entry.status not in (202, 204):
            _explain_missing_reply(entry, response, body)
        return response

    def _read_stream(self, entry: HarEntry) -> None:
        endpoint = _endpoint_named_by(entry)
        owner = _connection(endpoint) if endpoint else entry.headers.get(_SESSION)
        for message in bodies.stream_messages(entry.events()):
            key = (owner, encode(message.get("id"))) if isinstance(message, dict) and bodies.is_reply(message) else None
            if key is None or (request := self._awaited.pop(key, None)) is None:
                self.capture.count_unprompted(message)
                continue
            response = request.response
            response.reply, response.was_resumed = as_object(message), response.is_stream
            response.ending = "closed" if response.is_stream else "whole"
            response.status = 200 if response.status else None


def _explain_missing_reply(entry: HarEntry, response: Response, body: bytes | None) -> None:
    if entry.has_client_given_up:
        # A browser often keeps no body of a stream that the client closed, even after reading its reply.
        is_hang = response.seconds >= SLOW_SECONDS and (entry.status is None or bool(body))
        response.ending, response.body = "silent" if is_hang else "unknown", None
    elif entry.failure:
        is_partial = entry.status is not None and not response.is_stream
        response.ending, response.body = "truncated" if is_partial else "reset", None
    elif entry.status is None:
        response.ending = "silent" if response.seconds >= HANG_SECONDS else "unknown"


def _bare_response(entry: HarEntry) -> Response:
    """Make the response to a GET or a DELETE. Tidying decides whether a stream that ended was cut."""
    response = Response("whole", entry.status, entry.response_headers, entry.is_stream, seconds=entry.seconds)
    if response.is_refusal:
        bodies.read_body(response, {}, entry.body() or b"")
    elif entry.has_client_given_up or (entry.status is None and not entry.failure):
        response.ending = "unknown"
    elif entry.failure or entry.is_stream:
        response.ending = "reset" if entry.failure else "closed"
    return response


@lru_cache(maxsize=256)
def _connection(url: str) -> str:
    """Return what tells one HTTP+SSE endpoint from another, even behind a proxy that changes the host."""
    with suppress(ValueError):
        parts = urlsplit(url)
        return f"{parts.path.rstrip('/')}?{parts.query}"
    return url
