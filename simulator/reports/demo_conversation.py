"""One client's side of a demo, cut into scenes and shortened to what an audience can follow."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from simulator.protocol.jsonrpc import Json
from simulator.reports.case import ActionOutcome, Case
from simulator.reports.timeline import describe

_LONGEST_CYCLE = 6
_LONGEST_SCENE = 24
# What differs between two turns of a loop: request ids and counts.
_COUNTERS = re.compile(r"#\d+|\(\d+\)")


class Take(NamedTuple):
    case: Case
    # For each of the case's actions, the last journal entry before its outcome.
    outcome_seqs: Sequence[int]


class Row(NamedTuple):
    time: float | None
    mark: str
    text: str
    style: str
    # Whether a rule of the profile caused it.
    is_fault: bool = False


class Scene(NamedTuple):
    """What crossed the wire, up to an action's outcome. The last scene has none: it is the client's leaving."""

    rows: list[Row]
    outcome: ActionOutcome | None


def scenes(take: Take) -> list[Scene]:
    rows: list[list[Row]] = [[] for _ in range(len(take.outcome_seqs) + 1)]
    for entry in take.case.entries:
        if (row := _row(entry)) is not None:
            rows[bisect_left(take.outcome_seqs, entry["seq"])].append(row)
    outcomes = [*take.case.actions, None]
    return [Scene(_shortened(_folded(each)), outcome) for each, outcome in zip(rows, outcomes, strict=True)]


def _row(entry: Json) -> Row | None:
    kind, is_fault = entry["kind"], "rule" in entry
    if kind == "rule":
        return Row(entry["time"], "!!", f"rule {entry['rule']} fires", "bold yellow", is_fault)
    is_routine = kind == "start" or (kind == "stream" and entry.get("event") == "opened")
    if (is_routine and not is_fault) or (line := describe(entry)) is None:
        return None
    if entry.get("method") == "server/discover" and line.style == "red" and not is_fault:
        # This refusal is how an older server is recognised. It must not look like the failure.
        return Row(entry["time"], line.mark, "refused, so this server wants initialize", "dim")
    return Row(entry["time"], line.mark, line.text, line.style, is_fault)


def _folded(rows: list[Row]) -> list[Row]:
    """A loop of three turns or more is shown once, with its count."""
    shapes = [(row.mark, _COUNTERS.sub("", row.text)) for row in rows]
    folded: list[Row] = []
    start = 0
    while start < len(rows):
        for length in range(1, _LONGEST_CYCLE + 1):
            cycle, turns = shapes[start : start + length], 1
            while shapes[start + turns * length : start + (turns + 1) * length] == cycle:
                turns += 1
            if turns >= 3:
                what = "that line" if length == 1 else f"those {length} lines"
                end = start + turns * length
                folded += rows[start : start + length]
                folded.append(Row(rows[end - 1].time, "..", f"{what} {turns - 1} more times", "dim"))
                start = end
                break
        else:
            folded.append(rows[start])
            start += 1
    return folded


def _shortened(rows: list[Row]) -> list[Row]:
    if len(rows) <= _LONGEST_SCENE + 1:
        return rows
    head, tail = _LONGEST_SCENE * 2 // 3, _LONGEST_SCENE // 3
    gap = rows[head:-tail]
    note = Row(None, "..", f"{len(gap)} more lines", "dim", any(row.is_fault for row in gap))
    return [*rows[:head], note, *rows[-tail:]]
