"""Reads the MCP traffic in a HAR file, as browsers, Playwright and proxies save it."""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin, urlsplit

from simulator.protocol.jsonrpc import Json, encode, flaw
from simulator.recording import bodies
from simulator.recording.capture import (
    HANG_SECONDS,
    SLOW_SECONDS,
    Capture,
    CaptureError,
    Request,
    Response,
    as_object,
)
from simulator.recording.har_entry import SESSION_HEADER, VERSION_HEADER, HarEntry, read_har_entry
from simulator.recording.secrets import Secrets

# How the tools say that a connection was made, and then lost.
_LOST_CONNECTION = re.compile(r"(?i)reset|closed|empty_response|disconnected|interrupt")


def read_har(log: Any, secrets: Secrets) -> dict[str, list[HarEntry]]:
    """Return the entries of each MCP server by its URL, and learn the secrets in all entries. Raise CaptureError."""
    written = as_object(log).get("entries")
    if not isinstance(written, list):
        raise CaptureError("is not a HAR file: its `log` has no `entries`")
    entries = [read_har_entry(number, as_object(each), secrets) for number, each in enumerate(written, 1)]
    with suppress(ValueError, TypeError, KeyError):
        entries = sorted(entries, key=lambda each: datetime.fromisoformat(each.fields["startedDateTime"]))
    # The POSTs of HTTP+SSE go to another URL than its stream, which is the one that users know.
    streams = {_address(url): _address(each.url) for each in entries if (url := _endpoint_named_by(each))}
    servers: dict[str, list[HarEntry]] = {}
    for entry in entries:
        if entry.messages or entry.shows_mcp or entry.verb in ("GET", "DELETE"):
            servers.setdefault(streams.get(address := _address(entry.url), address), []).append(entry)
    found = {url: own for url, own in servers.items() if any(each.messages and each.shows_mcp for each in own)}
    if not found:
        raise CaptureError(_why_no_mcp(entries))
    # An authorization server has an address of its own, and nothing in a HAR says whose it is.
    failed_sign_ins = [each for each in entries if each.is_token_request and each.status != 200]
    return {url: own + failed_sign_ins for url, own in found.items()}


def _why_no_mcp(entries: list[HarEntry]) -> str:
    has_stream = any(each.verb == "GET" and each.is_stream for each in entries)
    unread = [each for each in entries if each.verb == "POST" and not each.messages]
    if any(each.shows_mcp or (has_stream and each.status == 202) for each in unread):
        return "has MCP requests, but not their bodies; save it again with content, or use `mcp-simulator record`"
    hint = "; MCP over WebSocket is not read" if any("_webSocketMessages" in each.fields for each in entries) else ""
    return f"has no MCP traffic among its {len(entries):,} requests{hint}"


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
        place, session = f"entry {entry.number}", entry.headers.get(SESSION_HEADER)
        is_ordinary = entry.messages and entry.status is not None
        if not is_ordinary and (gap := _gap(entry)):
            self.capture.notes.append(f"not expressed: {gap} ({place})")
        if not entry.messages:
            if session is not None and entry.verb in ("GET", "DELETE") and "last-event-id" not in entry.headers:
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
                session = entry.response_headers.get(SESSION_HEADER)
            transport, revision = "sse" if pipe else "http", entry.headers.get(VERSION_HEADER)
            request = Request(place, transport, message, response, "POST", pipe or session, pipe, revision)
            request.has_credentials = "authorization" in entry.headers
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
        owner = _connection(endpoint) if endpoint else entry.headers.get(SESSION_HEADER)
        for message in bodies.stream_messages(entry.events()):
            key = (owner, encode(message.get("id"))) if isinstance(message, dict) and bodies.is_reply(message) else None
            if key is None or (request := self._awaited.pop(key, None)) is None:
                self.capture.count_unprompted(message)
                continue
            response = request.response
            response.reply, response.was_resumed = as_object(message), response.is_stream
            response.ending = "closed" if response.is_stream else "whole"
            response.status = 200 if response.status else None


def _gap(entry: HarEntry) -> str | None:
    """Return what went wrong here that no rule will say."""
    outcome = f"HTTP {entry.status}" if entry.status else entry.failure or "no response"
    has_broken = bool(entry.failure) and not entry.has_client_given_up
    if entry.is_token_request:
        return f"a request for a token got {outcome}"
    if entry.verb == "POST" and not entry.messages:
        return "a request whose body was not saved, or is not JSON-RPC"
    if entry.messages and entry.is_untimed_hang:
        return "how long the client waited before it left, so that request never gets a reply"
    if entry.messages and has_broken and entry.status is None and not _LOST_CONNECTION.search(entry.failure):
        return f"{entry.failure}, for which a lost connection stands in"
    opens_stream = entry.verb == "GET" and "text/event-stream" in entry.headers.get("accept", "")
    is_refused = entry.status in (403, 429) or (entry.status or 0) >= 500
    if opens_stream and SESSION_HEADER not in entry.headers and (has_broken or is_refused):
        return f"an event stream with no session got {entry.failure if has_broken else outcome}"
    return None


def _explain_missing_reply(entry: HarEntry, response: Response, body: bytes | None) -> None:
    if entry.is_untimed_hang:
        response.ending = "silent"
    elif entry.has_client_given_up:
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
