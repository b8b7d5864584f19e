"""JSON-RPC 2.0 as MCP uses it. Messages stay plain data, so that nothing is silently coerced or rejected."""

import re
from typing import Any, Literal, TypeAlias

from pydantic_core import from_json, to_json

Json: TypeAlias = dict[str, Any]
MessageType: TypeAlias = Literal["request", "notification", "response", "batch", "invalid"]
# Why a request was refused, where its error code does not say. It goes in the journal, never on the wire.
RefusalCause: TypeAlias = Literal["unknown_tool", "unrecorded", "limit"]

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
RESOURCE_NOT_FOUND = -32002
HEADER_MISMATCH = -32020
MISSING_CLIENT_CAPABILITY = -32021
UNSUPPORTED_VERSION = -32022

# An escaped backslash, a surrogate pair, or (in group 1) half a pair.
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


class RpcError(Exception):
    """An error response. `status` is the HTTP status that carries it, where there is HTTP."""

    def __init__(
        self, code: int, message: str, data: Any = None, *, status: int = 200, cause: RefusalCause | None = None
    ) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.data = data
        self.status = status
        self.cause = cause

    def body(self) -> Json:
        body: Json = {"code": self.code, "message": self.message}
        if self.data is not None:
            body["data"] = self.data
        return body


class Verbatim(dict[str, Any]):
    """A message that keeps the bytes that it came in. Never edit one in place; a copy is a plain dict."""

    __slots__ = ("data",)
    data: bytes

    @classmethod
    def of(cls, message: Json, data: bytes) -> Json:
        """Return the plain message if the bytes have a line break, which would end it on stdio."""
        if b"\n" in data or b"\r" in data:
            return message
        verbatim = cls(message)
        verbatim.data = data
        return verbatim


def encode(value: Any) -> bytes:
    return to_json(value, inf_nan_mode="null")


def decode(data: bytes) -> Any:
    """Parse JSON. Raise ValueError if it is invalid or nested more than 200 deep."""
    try:
        return from_json(data, allow_inf_nan=False)
    except ValueError:
        # JavaScript sends half a surrogate pair when it slices an emoji. That is legal JSON, but not UTF-8.
        mended = _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], data)
        if mended == data:
            raise
        return from_json(mended, allow_inf_nan=False)


def is_id(value: Any) -> bool:
    return type(value) is int or type(value) is str or (type(value) is float and value.is_integer())


def same(left: Any, right: Any) -> bool:
    """Compare two values as JSON does, where `true` is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(value, right[key]) for key, value in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def flaw(message: Any) -> str | None:
    """Return why this is not a single well-formed message, or None if it is one."""
    if not isinstance(message, dict):
        return "a message must be a JSON object"
    if message.get("jsonrpc") != "2.0":
        return '"jsonrpc" must be "2.0"'
    if "method" in message:
        if not isinstance(message["method"], str):
            return '"method" must be a string'
        if "id" in message and not is_id(message["id"]):
            return '"id" must be a string or an integer'
        if "params" in message and not isinstance(message["params"], dict):
            return '"params" must be an object'
        return None
    if ("result" in message) == ("error" in message):
        return 'a message needs "method", or exactly one of "result" and "error"'
    if "result" in message and not is_id(message.get("id")):
        return '"id" must be a string or an integer'
    return None


def is_notification_with_list(message: Any) -> bool:
    """Return whether it is a notification whose params are a list, which JSON-RPC allows and MCP does not."""
    if not isinstance(message, dict) or "id" in message or not isinstance(message.get("params"), list):
        return False
    return flaw(message | {"params": {}}) is None and "method" in message


def type_of(message: Any) -> MessageType:
    if isinstance(message, list):
        return "batch"
    if flaw(message):
        return "invalid"
    if "method" not in message:
        return "response"
    return "request" if "id" in message else "notification"


def notification(method: str, params: Json | None = None) -> Json:
    message: Json = {"jsonrpc": "2.0", "method": method}
    if params is not None:
        message["params"] = params
    return message


def request(request_id: Any, method: str, params: Json | None = None) -> Json:
    return {"jsonrpc": "2.0", "id": request_id} | notification(method, params)
