"""Journal entries as the rows that the page and the HTML report draw. The wording is the terminal's."""

from itertools import takewhile
from typing import Any

from simulator.protocol.jsonrpc import Json, encode
from simulator.reports.terminal import harmless
from simulator.reports.timeline import describe, describe_routine

_KEPT = ("seq", "time", "kind", "transport", "session", "exchange", "method", "type", "event", "status", "rule")
_LONGEST_LABEL = 220
_ENTRY_BYTES = 128 * 1024
_LONGEST_TEXT = 4_000
# Each value is an element on the page, however short it is.
_VALUE_COST = 12


def row_of(entry: Json) -> Json:
    """The entry itself travels as text: a browser holds that cheaply, and parses only what is opened."""
    line = describe(entry)
    row = {key: entry[key] for key in _KEPT if key in entry}
    if "method" in row:
        row["method"] = harmless(row["method"], _LONGEST_LABEL)
    row["text"] = harmless((line or describe_routine(entry)).text, _LONGEST_LABEL)
    if line is None:
        row["routine"] = True
    elif "red" in line.style:
        row["failed"] = True
    if len(packed := encode(entry)) > _ENTRY_BYTES:
        row["size"] = len(packed)
        packed = encode({key: _Clipper(_ENTRY_BYTES // 2).clip(value) for key, value in entry.items()})
    return row | {"entry": packed.decode()}


class _Clipper:
    """Copies a value in order until its room is used up, and says how much it left out."""

    def __init__(self, room: int) -> None:
        self._room = room

    def clip(self, value: Any) -> Any:
        if isinstance(value, str) and len(value) > _LONGEST_TEXT:
            value = f"{value[:_LONGEST_TEXT]}… ({len(value) - _LONGEST_TEXT:,} more characters)"
        self._room -= _VALUE_COST + (len(value) if isinstance(value, str) else 0)
        if isinstance(value, list):
            items = [self.clip(item) for item in takewhile(self._has_room, value)]
            return items + ([f"… {len(value) - len(items):,} more"] if len(items) < len(value) else [])
        if isinstance(value, dict):
            members = {self.clip(key): self.clip(value[key]) for key in takewhile(self._has_room, value)}
            return members | ({"…": f"{len(value) - len(members):,} more"} if len(members) < len(value) else {})
        return value

    def _has_room(self, _: object) -> bool:
        return self._room > 0
