"""Reading a journal file back.

One file may hold several processes, each with several servers, each started afresh by every reset. A stretch from
one `start` to its `stop` is a run.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from simulator.journal.compacting import Compactor
from simulator.journal.entries import FORMAT, Start, Stop, Truncated
from simulator.journal.launches import is_stdio_launch, join_launches
from simulator.journal.upgrade import add_effects
from simulator.protocol.jsonrpc import Json

_LINE_START = b'{"seq":'
_NOT_AN_ENTRY = "is not a journal: {} is not an entry with seq, time, kind, server"
_NUMBERS = (float, int)
_STARTS = (Start.kind, Truncated.kind)


class JournalError(Exception):
    """A file cannot be read as a journal. The message names the file and the reason."""


@dataclass
class SavedJournals:
    # Each group holds the journals of one process's servers, which are siblings.
    groups: list[list[list[Json]]] = field(default_factory=list)
    # What a reader should know of the file's state.
    notes: list[str] = field(default_factory=list)


def read_saved(path: Path) -> SavedJournals:
    """Read the journals in a file, or raise JournalError."""
    saved = SavedJournals()
    try:
        with path.open("rb") as file:
            runs = _split_into_runs(*_read_values(file, saved.notes))
    except OSError as error:
        raise JournalError(f"cannot read {path}: {error.strerror}") from None
    except JournalError as error:
        raise JournalError(f"{path} {error}") from None
    if not runs:
        raise JournalError(f"{path} is not a journal: it has no entries")
    for run in runs:
        add_effects(run)
    if unfinished := sum(run[-1]["kind"] != Stop.kind for run in runs):
        whose = "the journal has" if len(runs) == 1 else f"{unfinished} of its {len(runs)} runs have"
        saved.notes.append(f"{whose} no end, as when a server is killed or still running; unfired rules are not known")
    saved.groups = _group_siblings(runs)
    return saved


def _read_values(lines: Iterator[bytes], notes: list[str]) -> tuple[str, Iterable[tuple[int, Any]]]:
    """Return what the file's places are called, and the number and the JSON of each."""
    first = next(lines, b"")
    if not first.lstrip().startswith(b"["):
        return "line", _read_lines(chain([first], lines), notes)
    # As the control API gives it.
    items = _parse_or_none(b"".join(chain([first], lines)))
    return "item", enumerate(items if isinstance(items, list) else [None], 1)


def _read_lines(lines: Iterable[bytes], notes: list[str]) -> Iterator[tuple[int, Any]]:
    """Yield the number and the JSON of each line that is not blank, but add a note for one that is cut off."""
    for number, line in enumerate(lines, 1):
        if (value := _parse_or_none(line)) is not None or not _LINE_START.startswith(line.strip()[: len(_LINE_START)]):
            yield number, value
        elif line.strip():
            notes.append(f"line {number} is cut off, and is left out")


def _parse_or_none(text: bytes) -> Any:
    try:
        return from_json(text)
    except ValueError:
        # The quick parser stops short of the depth that an entry adds to a message, and takes no byte order mark.
        with suppress(ValueError, RecursionError):
            return json.loads(text.strip())
        return None


def _flaw(entry: Any) -> str | None:
    """Return why the JSON is no entry that this release can read, with `{}` for its place. None if it is one."""
    if type(entry) is not dict:
        return _NOT_AN_ENTRY
    if "format" in entry and isinstance(entry["format"], int) and "seq" in entry and entry["format"] > FORMAT:
        return f"has format {entry['format']}, and this release reads up to {FORMAT}; upgrade mcp-simulator"
    try:
        has_position = type(entry["seq"]) is int and type(entry["time"]) in _NUMBERS
        if not (has_position and type(entry["kind"]) is type(entry["server"]) is str):
            return _NOT_AN_ENTRY
    except KeyError:
        return _NOT_AN_ENTRY
    return None if type(entry.get("pid", 0)) is int else "is damaged: the pid at {} is not a number"


def _split_into_runs(unit: str, values: Iterable[tuple[int, Any]]) -> list[list[Json]]:
    """Sort entries into runs, each of which begins with a `Start`. Raise JournalError for a flaw or a gap."""
    runs: list[list[Json]] = []
    current: dict[tuple[int | None, str], list[Json]] = {}
    compact = Compactor().compact
    for number, entry in values:
        if flaw := _flaw(entry):
            raise JournalError(flaw.format(f"{unit} {number}"))
        run = current.get(key := (entry.get("pid"), entry["server"]))
        if (is_start := entry["kind"] in _STARTS) or run is None:
            run = current[key] = [] if is_start else [_truncation_before(entry)]
            runs.append(run)
        elif entry["seq"] != (expected := run[-1]["seq"] + 1):
            # No check may pass or fail on what is not there.
            raise JournalError(f"is damaged: {unit} {number} has seq {entry['seq']} where {expected} should be")
        run.append(compact(entry))
    return runs


def _truncation_before(entry: Json) -> Json:
    """Make the entry that stands for the missing head of a file, as after `tail`."""
    kept = {name: value for name, value in entry.items() if name in ("time", "server", "pid")}
    unknown = {"profile": "unknown", "clock": "unknown"}
    return {"seq": entry["seq"] - 1, "kind": Truncated.kind, "dropped": entry["seq"] - 1} | kept | unknown


def _group_siblings(runs: list[list[Json]]) -> list[list[list[Json]]]:
    """Group the runs by the process that wrote them, but join the stdio launches of each profile into one run."""
    groups: defaultdict[object, list[list[Json]]] = defaultdict(list)
    for run in runs:
        groups[("stdio", run[0]["profile"]) if is_stdio_launch(run) else run[0].get("pid")].append(run)
    return [[join_launches(group)] if isinstance(key, tuple) else group for key, group in groups.items()]
