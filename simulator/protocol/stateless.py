"""The stateless revision's per-request metadata, and its mirror in HTTP headers."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from simulator.protocol.jsonrpc import Json

_PREFIX = "io.modelcontextprotocol/"
PROTOCOL_VERSION = _PREFIX + "protocolVersion"
CLIENT_CAPABILITIES = _PREFIX + "clientCapabilities"
CLIENT_INFO = _PREFIX + "clientInfo"
LOG_LEVEL = _PREFIX + "logLevel"
SERVER_INFO = _PREFIX + "serverInfo"
SUBSCRIPTION_ID = _PREFIX + "subscriptionId"

OWN_METHODS = frozenset({"server/discover", "subscriptions/listen"})
# These carry `Mcp-Name`, and may come back as `input_required`.
NAMED_METHODS = frozenset({"tools/call", "prompts/get", "resources/read"})

_WRAPPED = re.compile(r"=\?base64\?(.*)\?=", re.DOTALL)
_HEADER_SAFE = re.compile(r"([!-~]([ -~]*[!-~])?)?")
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


def meta_of(params: Json) -> Json:
    meta = params.get("_meta")
    return meta if isinstance(meta, dict) else {}


def is_stateless(method: str | None, params: Json) -> bool:
    meta = meta_of(params)
    return PROTOCOL_VERSION in meta or CLIENT_CAPABILITIES in meta or method in OWN_METHODS


def to_header(value: Any) -> str:
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if _HEADER_SAFE.fullmatch(text) and not _WRAPPED.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="


def from_header(text: str) -> str:
    """Raises ValueError for a value that no correct client could have sent."""
    if wrapped := _WRAPPED.fullmatch(text):
        return base64.b64decode(wrapped[1], validate=True).decode()
    if not text.isascii():
        raise ValueError("it is neither ASCII nor Base64")
    return text


def mirrors(sent: str | None, value: Any) -> bool:
    """Whether the header says what the body does. No value calls for no header."""
    if sent is None or value is None:
        return sent is None and value is None
    try:
        text = from_header(sent)
        return bool(float(text) == value if type(value) in (int, float) else text == from_header(to_header(value)))
    except ValueError:
        return False


def is_header_token(name: Any) -> bool:
    return isinstance(name, str) and _TOKEN.fullmatch(name) is not None


def mirrored_arguments(schema: Any, arguments: Any) -> Iterator[tuple[str, Any]]:
    """Each header that `x-mcp-header` asks for, with its argument or None."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for key, child in properties.items() if isinstance(properties, dict) else ():
        value = arguments.get(key) if isinstance(arguments, dict) else None
        if isinstance(child, dict) and is_header_token(child.get("x-mcp-header")):
            yield f"Mcp-Param-{child['x-mcp-header']}", value
        yield from mirrored_arguments(child, value)
