"""Holds what a driver reported against what the action expects."""

import json
from collections.abc import Iterator
from typing import Any

from simulator.grading.driver import DriverError
from simulator.profile.drive import Action
from simulator.protocol.jsonrpc import Json
from simulator.reports.case import ActionOutcome
from simulator.reports.terminal import harmless

_WORDS = {"ok": "success", "error": "a clean error", "tool_error": "the tool's own error"}
_LONGEST = 300


def assess(action: Action, report: Json, *, has_timed_out: bool, is_provoked: bool) -> ActionOutcome:
    """`is_provoked`: the server has done something that may excuse an error.

    A hang, a crash and an unprovoked error fail. Any other miss is minor: the spec leaves it to the client what
    it makes of a fault, and the checks hold it to what the spec does demand.
    """
    outcome = report["outcome"]
    said = harmless(report.get("error") or "", _LONGEST)
    is_grave = outcome in ("hang", "crash") or ((outcome, action.expect) == ("error", "ok") and not is_provoked)
    if outcome in ("hang", "crash"):
        miss: str | None = said or "the driver gave no cause"
    else:
        miss = None if outcome == "unsupported" else _miss(action, report, said, has_timed_out)
    is_minor = miss is not None and not is_grave
    return ActionOutcome(action.label, action.expect, outcome, miss is None, miss or said, is_minor=is_minor)


def _miss(action: Action, report: Json, said: str, has_timed_out: bool) -> str | None:
    outcome = report["outcome"]
    if action.expect not in ("either", outcome):
        return said or f"expected {_WORDS[action.expect]}"
    if action.at_once and has_timed_out:
        return "the client found out only when its timeout ran out"
    if outcome not in ("ok", "tool_error"):
        return None
    result = report.get("result")
    if action.verb == "list":
        return _miss_in_list(action, result)
    texts = list(_texts(result))
    if absent := [text for text in action.has if not any(text in each for each in texts)]:
        return f"the result lacks {absent[0]!r}: {harmless(json.dumps(result, ensure_ascii=False), _LONGEST)}"
    if present := [text for text in action.lacks if any(text in each for each in texts)]:
        return f"the result holds {present[0]!r}"
    return None


def _miss_in_list(action: Action, names: Any) -> str | None:
    if not isinstance(names, list) or any(isinstance(name, dict) for name in names):
        raise DriverError(f"the driver's `result` for `list` is not an array of names: {harmless(names, 120)}")
    if absent := [name for name in action.has if name not in names]:
        return f"the list lacks {', '.join(absent)}"
    if present := [name for name in action.lacks if name in names]:
        return f"the list holds {', '.join(present)}"
    return None


def _texts(result: Any) -> Iterator[str]:
    """Every key and value, so that a driver can pass a result on in whatever shape its client gives it."""
    pending = [result]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list):
            pending += value
        elif value is not None:
            yield value if isinstance(value, str) else json.dumps(value)
