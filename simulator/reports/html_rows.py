"""Journal entries as the rows that the page and the HTML report draw. The wording is the terminal's."""

from typing import Any

from simulator.protocol.jsonrpc import Json, encode
from simulator.reports.terminal import harmless
from simulator.reports.timeline import describe

_KEPT = ("seq", "time", "kind", "transport", "session", "exchange", "method", "type", "event", "status", "rule")
_LONGEST_LABEL = 220
_ENTRY_BYTES = 128 * 1024
# The longest text and the most members of a list or an object, tried in turn until an entry is small enough.
_CLIPS = ((8_000, 500), (500, 100), (200, 20))


def row_of(entry: Json) -> Json:
    """The entry itself travels as text: a browser holds that cheaply, and parses only what is opened."""
    line = describe(entry)
    row = {key: entry[key] for key in _KEPT if key in entry}
    if "method" in row:
        row["method"] = harmless(row["method"], _LONGEST_LABEL)
    row["text"] = harmless(line.text if line else _routine(entry), _LONGEST_LABEL)
    if line is None:
        row["routine"] = True
    elif "red" in line.style:
        row["failed"] = True
    whole = packed = encode(entry)
    for longest, most in _CLIPS:
        if len(packed) > _ENTRY_BYTES:
            packed = encode({key: _clipped(value, longest, most) for key, value in entry.items()})
    if packed is not whole:
        row["size"] = len(whole)
    return row | {"entry": packed.decode()}


def _routine(entry: Json) -> str:
    """For an entry that the terminal leaves out."""
    match entry["kind"]:
        case "sent":
            return f"HTTP {entry['status']}" if "status" in entry else "an event with no data"
        case "execution":
            return f"the work of {entry['name']} is done"
    return f"{entry['kind']} {entry.get('event', '')}".strip()


def _clipped(value: Any, longest: int, most: int) -> Any:
    if isinstance(value, str) and len(value) > longest:
        return f"{value[:longest]}… ({len(value) - longest:,} more characters)"
    if not isinstance(value, list | dict):
        return value
    rest = f"… {len(value) - most:,} more"
    if isinstance(value, list):
        return [_clipped(item, longest, most) for item in value[:most]] + ([rest] if len(value) > most else [])
    kept = {_clipped(key, longest, most): _clipped(item, longest, most) for key, item in list(value.items())[:most]}
    return kept | ({"…": rest} if len(value) > most else {})
