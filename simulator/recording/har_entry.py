"""One request of a HAR file with its response, whichever tool saved it.

Every field is optional here: the tools disagree about which they write, and people edit these files.
"""

import base64
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

from simulator import limits
from simulator.protocol.jsonrpc import Json
from simulator.protocol.methods import CAPABILITY
from simulator.protocol.sse import Event
from simulator.protocol.stateless import OWN_METHODS
from simulator.recording import bodies
from simulator.recording.capture import (
    SLOW_SECONDS,
    as_list,
    as_object,
)
from simulator.recording.secrets import Secrets

SESSION_HEADER = "mcp-session-id"
VERSION_HEADER = "mcp-protocol-version"
_TELLING_METHODS = {*CAPABILITY, *OWN_METHODS, "notifications/initialized"}
# How Chromium, Firefox and mitmproxy say that the client hung up.
_CLIENT_GAVE_UP = ("err_aborted", "ns_binding_aborted", "client disconnected", "cancelled", "canceled")
_LONGEST_SIGN_IN_BODY = 64 * 1024
# Firefox saves only this much of a body.
_SAVED_BODY_BYTES = 1024 * 1024
# The characters in which Windows-1252 differs from Latin-1, each with its byte.
_AS_LATIN_1 = {ord(char): byte for byte in range(0x80, 0xA0) for char in bytes([byte]).decode("cp1252", "ignore")}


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
    # True if it asks an authorization server for a token.
    is_token_request: bool = False
    response: Json = field(init=False)
    # None if no response came.
    status: int | None = field(init=False)
    is_stream: bool = field(init=False)
    # The tool's own words for what went wrong, if anything did.
    failure: str = field(init=False)

    def __post_init__(self) -> None:
        self.response = as_object(self.fields.get("response"))
        status = str(self.response.get("status")).removesuffix(".0")
        self.status = int(status) if len(status) == 3 and status.isdecimal() and "200" <= status < "600" else None
        media_type = self.response_headers.get("content-type") or as_object(self.response.get("content")).get(
            "mimeType"
        )
        self.is_stream = str(media_type).lower().startswith("text/event-stream")
        failure = self.response.get("_error") or self.response.get("_failureText") or self.fields.get("_error")
        self.failure = str(failure or "")

    @property
    def has_client_given_up(self) -> bool:
        return any(each in self.failure.lower() for each in _CLIENT_GAVE_UP)

    @property
    def is_untimed_hang(self) -> bool:
        """Whether mitmproxy saw the client leave with no response. It does not save how long the client waited."""
        return self.status is None and "client disconnected" in self.failure.lower() and self.seconds < SLOW_SECONDS

    @property
    def seconds(self) -> float:
        """How long the server took, without the time that the browser spent queueing and connecting."""
        timings = as_object(self.fields.get("timings"))
        waited = _positive(timings.get("wait")) + _positive(timings.get("receive"))
        return (waited or _positive(self.fields.get("time"))) / 1000

    @property
    def shows_mcp(self) -> bool:
        """Whether this is MCP, and not some other JSON-RPC such as a language server's."""
        return (SESSION_HEADER in self.headers or VERSION_HEADER in self.headers) or any(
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
        size = _positive(content.get("size"))
        if not data:
            # A proxy that streams a body saves none of it, and gives its size as 0.
            is_promised = self.response_headers.get("content-length", "0") != "0" or (
                "transfer-encoding" in self.response_headers and not self.is_stream
            )
            return None if size or (is_promised and not self.failure) else data
        if _SAVED_BODY_BYTES in (len(data), len(content["text"])) and size > _SAVED_BODY_BYTES:
            return None
        if content.get("encoding") != "base64" and self._may_be_misread:
            data = _as_sent(content["text"]) or data
        if self.response_headers.get("content-encoding", "identity") != "identity":
            return _decompressed(data)
        return data

    @property
    def _may_be_misread(self) -> bool:
        """Whether it is text that names no charset, as an event stream seldom does. The tools take that for Latin-1."""
        media_type = self.response_headers.get("content-type", "").lower()
        return media_type.startswith("text/") and "charset" not in media_type

    def events(self) -> list[Event]:
        return bodies.events_in(self.body() or b"") if self.is_stream else []


def read_har_entry(number: int, fields: Json, secrets: Secrets) -> HarEntry:
    request, response = as_object(fields.get("request")), as_object(fields.get("response"))
    verb, url = str(request.get("method")).upper(), str(request.get("url"))
    entry = HarEntry(number, fields, verb, url, _headers(request, secrets), _headers(response, secrets))
    secrets.learn_from_url(url)
    # A page may be handed its token as data.
    is_data = verb == "GET" and "json" in entry.response_headers.get("content-type", "")
    if is_data and len(body := entry.body() or b"") <= _LONGEST_SIGN_IN_BODY and b"token" in body.lower():
        secrets.learn_tokens_in(bodies.parsed(body))
    if verb != "POST":
        return entry
    posted = as_object(request.get("postData"))
    data = _content(posted) or b""
    if b"jsonrpc" in data:
        value = bodies.parsed(data)
        entry.messages = [each for each in as_list(value) or [value] if isinstance(each, dict) and "jsonrpc" in each]
    # An answer to the server's question is in no profile, but the result that follows may repeat it.
    for message in entry.messages:
        if "method" not in message:
            secrets.learn_from_data(message)
    if not (entry.messages and entry.shows_mcp):
        # It may be a sign-in, whose password or token a tool later repeats.
        form = {str(each.get("name")): each.get("value") for each in map(as_object, as_list(posted.get("params")))}
        secrets.learn_from_form(form)
        entry.is_token_request = "grant_type" in form | _learn_from_body(data, secrets)
        _learn_from_body(entry.body() or b"", secrets)
    return entry


def _learn_from_body(body: bytes, secrets: Secrets) -> Json:
    """Return its fields, if it is a form or a JSON object."""
    if len(body) > _LONGEST_SIGN_IN_BODY:
        return {}
    value = bodies.parsed(body)
    secrets.learn_from_data(value)
    is_form = isinstance(value, str) and len(value.split()) == 1
    secrets.learn_from_form(fields := dict(parse_qsl(value.strip())) if is_form else as_object(value))
    return fields


def _as_sent(text: str) -> bytes | None:
    """Return the bytes of UTF-8 that was read as Latin-1 or Windows-1252, or None if the text is anything else."""
    try:
        return None if text.isascii() else text.translate(_AS_LATIN_1).encode("latin-1").decode().encode()
    except UnicodeError:
        return None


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
