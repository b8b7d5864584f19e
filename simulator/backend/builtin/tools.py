"""`tools/call`."""

from collections.abc import Callable
from functools import partial
from typing import Any

from simulator.backend.builtin import recorded
from simulator.backend.builtin.arguments import argument_problem, plain
from simulator.backend.builtin.call import AfterSteps, AfterTool, Call, NotPreviewable, Outcome, map_result
from simulator.backend.builtin.offer import Offer
from simulator.profile.definitions import Definition
from simulator.profile.lookups import as_text
from simulator.protocol.jsonrpc import INVALID_PARAMS, Json, RpcError, decode, encode
from simulator.protocol.params import optional_object, required
from simulator.protocol.revisions import Revision
from simulator.protocol.shaping import content_block
from simulator.scheduling.executors import UnfinishedTool

_RESULT_KEYS = frozenset({"content", "structuredContent", "isError"})


def call_tool(call: Call, offer: Offer, revision: Revision) -> Outcome:
    name = required(call.params, "name", str)
    arguments = optional_object(call.params, "arguments")
    tool = offer.sections["tools"].find(call, name)
    if tool is None:
        recorded.refuse_unknown(offer, "tools", name, arguments)
        raise RpcError(INVALID_PARAMS, f"Unknown tool: {name}", cause="unknown_tool")
    if tool.results is not None:
        # Before validation: the real server has already had its say on these arguments.
        if match := recorded.find(call, tool, name, arguments):
            make_up = partial(_execute, call, name, tool, revision)
            return recorded.answer(call, match, partial(_result, revision=revision), make_up, is_tool=True)
        recorded.refuse_miss(offer, "tools", tool, name, arguments)
    if problem := argument_problem(name, tool, arguments, call.executors.run_within):
        if not revision.bad_arguments_are_results:
            raise RpcError(INVALID_PARAMS, f"Invalid arguments for {name}: {problem}")
        return _failure(f"Invalid arguments for {name}: {problem}")
    work = _without_structure if tool.has_non_object_output and offer.hides_output_of(tool, revision) else _execute
    if "do" not in tool.behaviour:
        return work(call, name, tool, revision)
    return AfterSteps(tool.script, {}, partial(_after_steps, name, partial(work, call, name, tool, revision)))


def _after_steps(name: str, work: Callable[[], Outcome], problem: str | None) -> Outcome:
    return _failure(f"{name} cannot go on: {problem}") if problem else work()


def _without_structure(call: Call, name: str, tool: Definition, revision: Revision) -> Outcome:
    outcome = _execute(call, name, tool, revision)
    return map_result(outcome, lambda result: {key: result[key] for key in result if key != "structuredContent"})


def _execute(call: Call, name: str, tool: Definition, revision: Revision) -> Outcome:
    occurrence = call.count_execution(name, tool)
    written = tool.behaviour.get("result")
    if callable(written):
        return _call_python(written, call, revision)
    if written is not None:
        return _result(call.render(written, ("tool", name, occurrence), {}), revision)
    if isinstance(schema := tool.listed.get("outputSchema"), dict):
        return _result({"structuredContent": _made_up(call, name, schema, occurrence)}, revision)
    return _result(f"{name} is done.", revision)


def _made_up(call: Call, name: str, schema: Json, occurrence: int) -> Any:
    """Return data that fits the schema. Data that does not would pass for a scripted fault, so that is an error."""
    from simulator.backend.builtin.sampler import NothingFits, sample

    try:
        return sample(plain(schema), call.keyed.number("tool", name, occurrence))
    except NothingFits as reason:
        if call.is_preview:
            raise NotPreviewable from None
        raise ValueError(f"no made-up data fits the outputSchema of {name}, so give it a `result`: {reason}") from None


def _call_python(function: Callable[[Json], Any], call: Call, revision: Revision) -> Outcome:
    def result_of(returned: Any) -> Json:
        return _result(decode(encode(returned)), revision)

    value = _naming_tool(call, partial(call.executors.run_tool, function, optional_object(call.params, "arguments")))
    if isinstance(value, UnfinishedTool):
        return AfterTool(value, lambda: result_of(_naming_tool(call, value.result)))
    return result_of(value)


def _naming_tool(call: Call, get_value: Callable[[], Any]) -> Any:
    try:
        return get_value()
    except BaseException as error:
        # `pytest.fail` and `sys.exit` are no `Exception`, and would slip past every guard above.
        raise RuntimeError(f"the Python tool {call.params['name']} raised {error!r}") from error


def _failure(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}], "isError": True}


def _result(value: Any, revision: Revision) -> Json:
    """Make a tool result from text, content blocks, a whole result, or any other data."""
    if type(value) is str:
        return {"content": [{"type": "text", "text": value}]}
    if isinstance(value, list) and value and all(isinstance(item, dict) and "type" in item for item in value):
        value = {"content": value}
    if not isinstance(value, dict):
        return _result(str(as_text(value)), revision)
    result: Json = value if _RESULT_KEYS & value.keys() else {"structuredContent": value}
    # The spec asks for structured content as text too, for clients that know of nothing else.
    fallback = [encode(result["structuredContent"]).decode()] if "structuredContent" in result else []
    blocks = result.get("content", fallback)
    if isinstance(blocks, str | list):
        blocks = [content_block(each, revision) for each in ([blocks] if isinstance(blocks, str) else blocks)]
    result = {"content": None} | result | {"content": blocks}
    if "result.structuredContent" in revision.lacks:
        result.pop("structuredContent", None)
    return result
