"""Adding the effects to the entries of a run that was written without them.

The first journals of format 1 have no `effects` in `start`. They show what a step did only by its name and
settings, and why a request was refused only by the error's wording. No other module knows those names and wordings.
"""

from typing import Any

from simulator.journal.entries import Sent, Start, StepEffect, StreamEvent, read_entry
from simulator.protocol.jsonrpc import INVALID_PARAMS, Json, RefusalCause

_EFFECTS = frozenset({"cut", "cleanly", "spoiled", "slowed", "withheld", "refused", "batch_refused"})
_LIMIT_WORDINGS = ("may be at most", "recursion limit")


def add_effects(run: list[Json]) -> None:
    """Give the run's entries the effects that they imply, unless it records them."""
    if isinstance(start := read_entry(run[0]), Start) and start.effects:
        return
    # By rule, whether its latest `close` was clean.
    closes_cleanly: dict[str | None, bool] = {}
    for entry in map(read_entry, filter(_may_imply_effects, run)):
        effects: Json = {}
        if isinstance(entry, StepEffect):
            effects = _step_effects(entry)
            if entry.step == "close":
                closes_cleanly[entry.rule] = entry.how == "clean"
        elif isinstance(entry, StreamEvent) and entry.by == "server":
            effects = {"cleanly": closes_cleanly.get(entry.rule)}
        elif isinstance(entry, Sent):
            effects = _refusal_effects(entry)
        effects = {name: value for name, value in effects.items() if value}
        # A file whose head is gone does not say which kind it is, so what an entry records always stands.
        if effects and _EFFECTS.isdisjoint(entry.as_json()):
            entry.as_json().update(effects)


def _may_imply_effects(fields: Json) -> bool:
    """Return False for the entries that most of a journal is made of."""
    if fields["kind"] != Sent.kind:
        return fields["kind"] in (StepEffect.kind, StreamEvent.kind)
    return not isinstance(message := fields.get("message"), dict) or "error" in message


def _step_effects(entry: StepEffect) -> Json:
    match entry.step:
        case "restart":
            return {"cut": "server"}
        case "execute":
            return {"withheld": True}
        case "frame":
            settings = entry.settings or ()
            return {"spoiled": "cut" in settings or "bad_utf8" in settings, "slowed": "pause" in settings}
        case "close" if entry.what != "events":
            return _close_effects(entry)
    return {}


def _close_effects(entry: StepEffect) -> Json:
    if entry.how == "silent":
        return {"withheld": True}
    if entry.what == "replies":
        return {"cut": "server" if entry.session is None else "session", "cleanly": entry.how == "clean"}
    return {} if entry.exchange is None else {"cut": "request", "cleanly": entry.how == "clean"}


def _refusal_effects(entry: Sent) -> Json:
    if not isinstance(entry.message, list):
        return {"refused": _refusal_cause(entry.message)}
    causes = [_refusal_cause(response) for response in entry.message]
    return {"batch_refused": causes} if any(causes) else {}


def _refusal_cause(response: Any) -> RefusalCause | None:
    error = response.get("error") if isinstance(response, dict) else None
    if not isinstance(error, dict):
        return None
    wording = str(error.get("message"))
    if error.get("code") == INVALID_PARAMS and wording.startswith("Unknown tool"):
        return "unknown_tool"
    return "limit" if any(each in wording for each in _LIMIT_WORDINGS) else None
