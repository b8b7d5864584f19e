"""The `results` of a tool, a prompt or a resource: recorded calls, each with what it got."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from simulator.profile.located import ProfileError, place_of
from simulator.profile.step import Script
from simulator.protocol.jsonrpc import Json

# What stands for a secret in a journal and in a recording.
PLACEHOLDER = re.compile(r"\[redacted (?:number )?[0-9]+\]")
_OUTCOMES = {"result", "error", "fake"}


@dataclass(frozen=True)
class RecordedCall:
    # The arguments, or for a resource its URI. None is the resource's own.
    asked: Any
    # Exactly one of `result`, `error` and `fake`.
    outcome: Json
    script: Script


@dataclass(frozen=True)
class Results:
    calls: Sequence[RecordedCall]

    def positions_of(self, asked: Any) -> list[int]:
        """Return where the calls that asked for this are. A secret that was removed from one matches any value."""
        exact = self._by_asked.get(comparable(asked))
        return exact or [each for each in self._with_placeholders if _fits(self.calls[each].asked, asked)]

    @cached_property
    def _by_asked(self) -> dict[Hashable, list[int]]:
        positions: dict[Hashable, list[int]] = {}
        for position, call in enumerate(self.calls):
            positions.setdefault(comparable(call.asked), []).append(position)
        return positions

    @cached_property
    def _with_placeholders(self) -> list[int]:
        return [position for position, call in enumerate(self.calls) if PLACEHOLDER.search(repr(call.asked))]


def comparable(value: Any) -> Hashable:
    """Return a key that is equal for values that JSON holds equal: the order of keys aside, and `true` not 1."""
    if isinstance(value, dict):
        return frozenset((key, comparable(child)) for key, child in value.items())
    if isinstance(value, list):
        return tuple(map(comparable, value))
    key: Hashable = (bool, value) if isinstance(value, bool) else value
    return key


def _fits(recorded: Any, given: Any) -> bool:
    if isinstance(recorded, dict) and isinstance(given, dict):
        return recorded.keys() == given.keys() and all(_fits(recorded[key], given[key]) for key in given)
    if isinstance(recorded, list) and isinstance(given, list):
        return len(recorded) == len(given) and all(map(_fits, recorded, given))
    if isinstance(recorded, str) and len(pieces := PLACEHOLDER.split(recorded)) > 1:
        return _has_in_order(given, pieces) if isinstance(given, str) else pieces == ["", ""]
    return comparable(recorded) == comparable(given)


def _has_in_order(text: str, pieces: list[str]) -> bool:
    """Return whether the text is these pieces, with anything between them."""
    first, *middle, last = pieces
    position = len(first)
    for piece in middle:
        if (found := text.find(piece, position)) < 0:
            return False
        position = found + len(piece)
    return text.startswith(first) and text[position:].endswith(last)


def _asked_key(section: str) -> str:
    return "uri" if section == "resources" else "arguments"


def is_results(section: str, written: Any) -> bool:
    """Return whether a `results` key is ours. In any other shape it is a field of the definition, and is listed."""
    asked = _asked_key(section)
    return isinstance(written, list) and all(
        isinstance(each, dict)
        and each.keys() <= {asked, "do", *_OUTCOMES}
        and len(each.keys() & _OUTCOMES) == 1
        and isinstance(each.get(asked), (str if asked == "uri" else dict) | None)
        for each in written
    )


def parse_recorded_call(section: str, written: Json, script: Script, where: str) -> RecordedCall:
    if "error" in written:
        error = written["error"]
        if not (isinstance(error, dict) and type(error.get("code")) is int and isinstance(error.get("message"), str)):
            raise ProfileError(place_of(written, "error", where), "`error` needs an integer `code` and a `message`")
    if written.get("fake", True) is not True:
        raise ProfileError(place_of(written, "fake", where), "`fake` can only be true; or give a `result`")
    asked = written.get(_asked_key(section))
    outcome = {key: written[key] for key in written.keys() & _OUTCOMES}
    return RecordedCall(asked if section == "resources" else asked or {}, outcome, script)
