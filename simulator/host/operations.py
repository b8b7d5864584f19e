"""Calls, reads and prompts, each within one session. The client decides whether a failure gets another try."""

from simulator.host.errors import HostError, InvalidResponse, NotOffered, ProtocolError, ToolError, TransportError
from simulator.host.rpc import answer
from simulator.host.session import Session
from simulator.host.validation import checked_result
from simulator.protocol.jsonrpc import HEADER_MISMATCH, INVALID_PARAMS, Json
from simulator.protocol.stateless import mirrored_arguments, to_header


async def call_tool(session: Session, name: str, arguments: Json) -> Json:
    tool = await _declared(session, name)
    try:
        return await _call(session, tool, arguments)
    except ProtocolError as error:
        if error.code not in (INVALID_PARAMS, HEADER_MISMATCH) or not session.options.safeguards.refresh:
            raise
        # The tool may have gone, or changed, with no notice. The call was refused, so it can be made again.
        session.declarations.invalidate("tools")
        if (current := await _declared(session, name)) == tool:
            raise
    return await _call(session, current, arguments)


async def _declared(session: Session, name: str) -> Json:
    session.require("tools/call")
    if (tool := await session.declarations.tool(name)) is not None:
        return tool
    if session.options.safeguards.capabilities:
        raise NotOffered(f"this session has no usable tool `{name}`")
    return {"name": name}


async def _call(session: Session, tool: Json, arguments: Json) -> Json:
    safeguards = session.options.safeguards
    mirrored = mirrored_arguments(tool.get("inputSchema"), arguments)
    headers = {name: to_header(value) for name, value in mirrored if value is not None}
    params = {"name": tool["name"], "arguments": arguments}
    try:
        result = await in_rounds(
            session, "tools/call", params, headers if session.is_stateless and safeguards.mirroring else {}
        )
    except TransportError as error:
        if error.may_have_run and safeguards.safe_retries and not _is_safe_to_repeat(tool):
            error.is_transient = False
            error.args = (f"{tool['name']} may or may not have run, and is not safe to repeat: {error}",)
        raise
    try:
        # Before validation: a failure need not fit the outputSchema, and its own words matter more.
        if result.get("isError") is True:
            raise ToolError(result)
        return checked_result(tool, result) if safeguards.validation else result
    except HostError:
        session.declarations.invalidate("tools")
        raise


def _is_safe_to_repeat(tool: Json) -> bool:
    hints = tool.get("annotations")
    return isinstance(hints, dict) and (hints.get("readOnlyHint") is True or hints.get("idempotentHint") is True)


async def in_rounds(session: Session, method: str, params: Json, headers: dict[str, str] | None = None) -> Json:
    """A request that a stateless server may send back for input. Each round is a new request, with a new id."""
    extra: Json = {}
    has_started_over = False
    for _ in range(rounds := session.options.limits.input_rounds):
        try:
            result = await session.request(method, params | extra, headers)
        except ProtocolError as error:
            may_start_over = "requestState" in extra and session.options.safeguards.recovery and not has_started_over
            if error.code != INVALID_PARAMS or not may_start_over:
                raise
            # The arguments were good a round ago, so it is the state that has expired.
            extra, has_started_over = {}, True
            continue
        # With no `resultType` it is complete, as from an older server.
        kind = result.get("resultType", "complete")
        if kind == "complete" or not session.is_stateless:
            return result
        if kind != "input_required":
            raise InvalidResponse(f"the result of {method} is of the unknown type {kind!r}")
        extra = {"requestState": result["requestState"]} if "requestState" in result else {}
        if questions := result.get("inputRequests"):
            if not isinstance(questions, dict) or not all(isinstance(each, dict) for each in questions.values()):
                raise InvalidResponse("`inputRequests` is not an object of requests")
            extra["inputResponses"] = {
                key: await answer(question.get("method"), question.get("params") or {}, session.options)
                for key, question in questions.items()
            }
    raise ProtocolError(f"{method} still requires input after {rounds} rounds")
