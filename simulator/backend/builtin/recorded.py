"""Answers a call from a definition's `results`, and explains a call that they do not hold."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from simulator.backend.builtin.call import AfterSteps, Call, Outcome
from simulator.backend.builtin.offer import Offer
from simulator.profile.definitions import Definition
from simulator.profile.results import RecordedCall, Results, comparable
from simulator.protocol.jsonrpc import INTERNAL_ERROR, Json, RpcError, encode

# A definition that has one of these answers with it when `results` has nothing.
_WRITTEN_ANSWERS = frozenset({"result", "text", "blob", "contents", "messages"})
_MOST_SHOWN_CHARS = 300
_MOST_COMPARED = 2000


class Match(NamedTuple):
    """The recorded calls that equal the one in hand."""

    definition: Definition
    results: Results
    positions: list[int]
    # What their turns are counted under.
    key: str


def find(call: Call, definition: Definition, name: str, asked: Any) -> Match | None:
    if (results := definition.results) is None:
        return None
    positions = results.positions_of(asked)
    if not positions and asked == definition.listed.get("uri"):
        positions = results.positions_of(None)
    return Match(definition, results, positions, f"{call.method} {name} {positions[0]}") if positions else None


def answer(
    call: Call, match: Match, shape: Callable[[Any], Json], make_up: Callable[[], Outcome], *, is_tool: bool = False
) -> Outcome:
    """Give the recorded call whose turn it is, after its steps. `shape` makes a whole result of what was written."""

    def recorded_at(turn: int) -> RecordedCall:
        return match.results.calls[match.positions[min(turn, len(match.positions) - 1)]]

    def finish(problem: str | None) -> Outcome:
        if problem is not None:
            raise RpcError(INTERNAL_ERROR, f"Cannot go on: {problem}")
        turn = call.take_turn(match.key)
        if "fake" in (outcome := recorded_at(turn).outcome):
            return make_up()
        outcome = call.render(outcome, ("recorded", match.key, turn + 1), {})
        if (error := outcome.get("error")) is not None:
            raise RpcError(error["code"], error["message"], error.get("data"))
        if is_tool:
            call.count_execution(call.params["name"], match.definition)
        return shape(outcome["result"])

    script = (*match.definition.script, *recorded_at(call.turn(match.key)).script)
    return AfterSteps(script, {}, finish) if script else finish(None)


def refuse_miss(offer: Offer, section: str, definition: Definition, name: str, asked: Any) -> None:
    """Raise RpcError for a call that `results` lacks, unless the profile gives another answer or asks for fakes."""
    if definition.results is None or offer.settings.unrecorded == "fake":
        return
    if _WRITTEN_ANSWERS.isdisjoint(definition.behaviour):
        raise _miss(offer, section, name, asked)


def refuse_unknown(offer: Offer, section: str, name: str, asked: Any) -> None:
    """Raise RpcError for a name that a recording never had. Only the real server could say what that gets."""
    settings = offer.settings
    if settings.recorded and settings.unrecorded == "fail" and name not in offer.sections[section].edit_counts:
        raise _miss(offer, section, name, asked)


def _miss(offer: Offer, section: str, name: str, asked: Any) -> RpcError:
    reason = _nearest(offer, section, name, asked)
    said = f"mcp-simulator has no recorded result for this call of {name[:_MOST_SHOWN_CHARS]}: {reason}"
    return RpcError(INTERNAL_ERROR, said, {"reason": reason}, cause="unrecorded")


def _nearest(offer: Offer, section: str, name: str, asked: Any) -> str:
    from difflib import SequenceMatcher

    def likeness(left: str, right: str) -> float:
        return SequenceMatcher(None, left[:100], right[:100]).ratio()

    recorded = list(_recorded_calls(offer, section))
    if not recorded:
        return f"none of the {section} has a recorded call"
    names = list(dict.fromkeys(each for each, _ in recorded))[:_MOST_COMPARED]
    nearest = name if section != "resources" and name in dict(recorded) else max(names, key=lambda n: likeness(name, n))
    if section == "resources":
        return f"the nearest recorded read is of {nearest}"
    candidates = [arguments for each, arguments in recorded if each == nearest]
    fewest = min(counts := [len(_differing(each, asked)) for each in candidates])
    tied = [each for each, count in zip(candidates, counts, strict=True) if count == fewest][:_MOST_COMPARED]
    wanted = _shown(asked)
    arguments = max(tied, key=lambda each: likeness(wanted, _shown(each)))
    differing = ", ".join(f"`{key[:50]}`" for key in _differing(arguments, asked)[:5])
    how = f", which differs in {differing}" if nearest == name else ""
    return f"the nearest recorded call is {nearest} {_shown(arguments)}{how}"


def _recorded_calls(offer: Offer, section: str) -> Iterator[tuple[str, Any]]:
    """Yield the name or URI of each recorded call in the section, with what it asked."""
    for key, definition in offer.sections[section].by_key.items():
        for each in definition.results.calls if definition.results else ():
            yield (each.asked or key) if section == "resources" else key, each.asked


def _differing(recorded: Json, given: Json) -> list[str]:
    shared = recorded.keys() & given.keys()
    return [key for key in recorded | given if key not in shared or comparable(recorded[key]) != comparable(given[key])]


def _shown(arguments: Any) -> str:
    text = encode(arguments).decode()
    return text if len(text) <= _MOST_SHOWN_CHARS else text[: _MOST_SHOWN_CHARS - 3] + "..."
