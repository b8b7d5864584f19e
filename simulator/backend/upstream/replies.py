"""Makes a client's reply of what the upstream answered, or failed to, in a form that the client's transport has."""

import re
from typing import Any

from simulator.backend.interface import Cut, Inbound, RelayedReply, error_reply
from simulator.backend.upstream import headers as header_rules
from simulator.backend.upstream.link import Outbound, Response
from simulator.protocol.jsonrpc import (
    HEADER_MISMATCH,
    INTERNAL_ERROR,
    METHOD_NOT_FOUND,
    MISSING_CLIENT_CAPABILITY,
    UNSUPPORTED_VERSION,
    Json,
    RpcError,
    decode,
    flaw,
)

_BAD_REQUESTS = (HEADER_MISMATCH, MISSING_CLIENT_CAPABILITY, UNSUPPORTED_VERSION)
# How the SDKs say it. The spec gives it no error code of its own.
_UNKNOWN_TOOL = r"(MCP error -\d+: )?(unknown tool:? '?{0}'?|tool '?{0}'? not found(: tool not found)?)\.?"


def of_message(to: Outbound, message: Json, data: bytes | None, headers: dict[str, str] | None) -> RelayedReply:
    """Make the reply of a response that came as a line, or under those HTTP headers as an event."""
    request = to.inbound
    if to.message is not request.message and message.get("id") == to.message["id"]:
        message, data = message | {"id": request.message["id"]}, None
    reply = RelayedReply(message, is_mishap=not isinstance(message.get("result"), dict) or flaw(message) is not None)
    # A line break would end the message on stdio.
    reply.encoded = None if data is None or b"\n" in data or b"\r" in data else data
    if headers is not None:
        reply.headers = header_rules.for_client(headers)
    elif request.era == "stateless" and isinstance(error := message.get("error"), dict):
        reply.status = _stateless_status(request.method, error.get("code"))
    if request.method == "tools/call" and _says_tool_is_unknown(message, request.params.get("name")):
        reply.refused = "unknown_tool"
    return reply


def of_response(to: Outbound, response: Response) -> RelayedReply:
    """Make the reply of a whole HTTP response, whatever it holds."""
    request, message = to.inbound, _json_or_none(response.body)
    is_own_reply = isinstance(message, dict) and "method" not in message and message.get("id") == to.message["id"]
    media_type = response.headers.get("content-type", "")
    if is_own_reply or (request.transport == "http" and isinstance(message, dict)):
        reply = of_message(to, message, response.body, response.headers)
        reply.is_mishap |= not is_own_reply or response.status != 200
    elif request.transport == "http":
        reply = RelayedReply(
            None, body=response.body, headers=header_rules.for_client(response.headers), is_mishap=True
        )
    elif isinstance(message, dict) and isinstance(message.get("error"), dict):
        # With no HTTP response to show which request was refused, only its id can.
        reply = of_message(to, message | {"id": to.message["id"]}, None, response.headers)
    else:
        excerpt = response.body[:200].decode(errors="replace").strip()
        return of_failure(request, f"it answered with HTTP {response.status}{f': {excerpt}' if excerpt else ''}")
    if request.transport == "http":
        reply.status = response.status
        if media_type and (reply.body is not None or not media_type.startswith("application/json")):
            reply.headers["content-type"] = media_type
    return reply


def of_failure(request: Inbound, cause: str | Cut) -> RelayedReply:
    error = RpcError(INTERNAL_ERROR, f"The upstream server failed, with no rule to blame: {cause}")
    message = error_reply(request.message["id"], error).message
    return RelayedReply(message, 502, is_mishap=True, cut=cause if isinstance(cause, Cut) else None)


def _says_tool_is_unknown(response: Json, name: Any) -> bool:
    match response:
        case {"error": {"message": str(text)}} | {"result": {"isError": True, "content": [{"text": str(text)}]}}:
            is_named = isinstance(name, str) and name in text
            return is_named and bool(re.fullmatch(_UNKNOWN_TOOL.format(re.escape(name)), text.replace('"', "'"), re.I))
    return False


def _stateless_status(method: str | None, code: Any) -> int:
    """Return the HTTP status that an error needs in the stateless revision, when it came with none."""
    # Any other error for `server/discover` is that of an older server, and 400 tells a client to fall back.
    if code in _BAD_REQUESTS or method == "server/discover":
        return 400
    return 404 if code == METHOD_NOT_FOUND else 200


def _json_or_none(body: bytes) -> Any:
    try:
        return decode(body)
    except ValueError:
        return None
