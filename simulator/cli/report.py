"""Prints the timeline and the verdicts of a journal that `--journal` or the control API has saved."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from simulator.cli.options import UsageError
from simulator.cli.report_options import add_report_options, chosen_baseline, conclude
from simulator.journal.entries import Stop, read_entry
from simulator.journal.files import JournalError, read_saved
from simulator.reports.case import Case, number_namesakes, require_a_client, without_idle_runs
from simulator.reports.terminal import escape_controls, paint, wants_colour
from simulator.reports.timeline import timeline_line
from simulator.runtime.collector import collector_off

_ENTRIES_PER_PART = 1000
_NO_END = (
    "the journal has no end, as when a server is killed or still running, so it does not show what the client did "
    "last or which rules never fired"
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("journal", type=Path, metavar="JOURNAL", help="a file written by --journal")
    parser.add_argument("--quiet", action="store_true", help="no timeline")
    add_report_options(parser)


def run(arguments: argparse.Namespace) -> int:
    with collector_off():
        return _report(arguments)


def _report(arguments: argparse.Namespace) -> int:
    path, colour = arguments.journal, wants_colour(sys.stdout)
    baseline = chosen_baseline(arguments)
    try:
        saved = read_saved(path)
        cases = [case for group in saved.groups for case in Case.of_siblings(without_idle_runs(group))]
        number_namesakes(cases)
        require_a_client(cases)
        _mark_unfinished(cases, saved.notes)
        timelines = [] if arguments.quiet else [part for case in cases for part in _timeline(case, colour)]
    except JournalError as error:
        raise UsageError(str(error)) from None
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise UsageError(f"{path} is damaged: an entry lacks a field, or has a wrong one ({error!r})") from None
    for note in saved.notes:
        print(f"mcp-simulator: {note}", file=sys.stderr)
    return conclude(arguments, cases, f"mcp-simulator report {path.name}", baseline, preface=timelines)


def _mark_unfinished(cases: list[Case], notes: list[str]) -> None:
    """Mark the cases that have no end. If all have one, a note is about a part of them, such as one stdio launch."""
    unfinished = [case for case in cases if not isinstance(read_entry(case.entries[-1]), Stop)]
    reason = _NO_END if unfinished else "; ".join(notes)
    for case in unfinished or cases:
        case.incomplete = "; ".join(filter(None, [case.incomplete, reason])) or None


def _timeline(case: Case, colour: bool) -> Iterator[str]:
    """Yield the case's heading and timeline in parts, since one long string would be copied as it is printed."""
    yield paint(escape_controls(case.name), "bold", colour)
    for start in range(0, len(case.entries), _ENTRIES_PER_PART):
        part = case.entries[start : start + _ENTRIES_PER_PART]
        yield "".join([f"\n{each['seq']:6}{line}" for each in part if (line := timeline_line(each, colour=colour))])
    yield "\n\n"
