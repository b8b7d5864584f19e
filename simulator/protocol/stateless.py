"""The stateless revision's per-request metadata, and the HTTP headers that repeat parts of a request."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from simulator.protocol.jsonrpc import HEADER_MISMATCH, Json, RpcError

_PREFIX = "io.modelcontextprotocol/"
PROTOCOL_VERSION = _PREFIX + "protocolVersion"
CLIENT_CAPABILITIES = _PREFIX + "clientCapabilities"
CLIENT_INFO = _PREFIX + "clientInfo"
LOG_LEVEL = _PREFIX + "logLevel"
SERVER_INFO = _PREFIX + "serverInfo"
SUBSCRIPTION_ID = _PREFIX + "subscriptionId"

# The methods that only the stateless revision has.
OWN_METHODS = frozenset({"server/discover", "subscriptions/listen"})
# The methods that carry an `Mcp-Name` header, and whose result may be `input_required`.
NAMED_METHODS = frozenset({"tools/call", "prompts/get", "resources/read"})

_WRAPPED = re.compile(r"=\?base64\?(.*)\?=", re.DOTALL)
_HEADER_SAFE = re.compile(r"([!-~]([ -~]*[!-~])?)?")
_TOKEN = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")


def meta_of(params: Json) -> Json:
    meta = params.get("_meta")
    return meta if isinstance(meta, dict) else {}


def is_stateless(method: str | None, params: Json) -> bool:
    meta = params.get("_meta")
    return method in OWN_METHODS or (
        isinstance(meta, dict) and (PROTOCOL_VERSION in meta or CLIENT_CAPABILITIES in meta)
    )


def to_header(value: Any) -> str:
    """Encode a value for a header, wrapping it in Base64 unless it is plain ASCII."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if _HEADER_SAFE.fullmatch(text) and not _WRAPPED.fullmatch(text):
        return text
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="


def from_header(text: str) -> str:
    """Decode a header value. Raise ValueError if no correct client could have sent it."""
    if wrapped := _WRAPPED.fullmatch(text):
        return base64.b64decode(wrapped[1], validate=True).decode()
    if not text.isascii():
        raise ValueError("it is neither ASCII nor Base64")
    return text


def mirrors(sent: str | None, value: Any) -> bool:
    """Return whether a header agrees with the body's value. If there is no value, there must be no header."""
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
    """Yield the name of each header that `x-mcp-header` asks for, with its argument or None."""
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for key, child in properties.items() if isinstance(properties, dict) else ():
        value = arguments.get(key) if isinstance(arguments, dict) else None
        if isinstance(child, dict) and is_header_token(child.get("x-mcp-header")):
            yield f"Mcp-Param-{child['x-mcp-header']}", value
        yield from mirrored_arguments(child, value)


def require_mirror(headers: dict[str, str], name: str, value: Any) -> None:
    """Raise RpcError unless the header of that name repeats the value."""
    if not mirrors(sent := headers.get(name.lower()), value):
        problem = "is missing" if sent is None else "does not match the body"
        raise RpcError(HEADER_MISMATCH, f"Header mismatch: {name} {problem}", status=400)


def require_mirrored_arguments(headers: dict[str, str], tool: Json, params: Json) -> None:
    """Raise RpcError unless a call's headers repeat each argument that the listed tool marks."""
    for name, value in mirrored_arguments(tool.get("inputSchema"), params.get("arguments")):
        require_mirror(headers, name, value)
