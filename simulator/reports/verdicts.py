"""Verdicts as text."""

from collections.abc import Iterable, Mapping

from simulator.journal.entries import Entry, read_entry
from simulator.protocol.jsonrpc import Json
from simulator.reports.terminal import escape_controls, paint
from simulator.reports.timeline import evidence_line

STYLES = {"pass": "green", "warn": "yellow", "fail": "bold red", "error": "bold red"}


def explain_failures(verdicts: Iterable[Json], entries: Iterable[Json], *, colour: bool = False) -> str:
    """Render each verdict with the journal lines that show it, how to fix it, and where the spec says so."""
    verdicts = list(verdicts)
    cited = {seq for verdict in verdicts for seq in verdict["evidence"]}
    by_seq = {fields["seq"]: read_entry(fields) for fields in entries if fields["seq"] in cited}
    return "\n\n".join(_explain(verdict, by_seq, colour) for verdict in verdicts)


def _explain(verdict: Json, by_seq: Mapping[int, Entry], colour: bool) -> str:
    word = paint(verdict["verdict"], STYLES.get(verdict["verdict"], "dim"), colour)
    lines = [f"{word} {paint(verdict['check'], 'bold', colour)}: {escape_controls(verdict['message'])}"]
    for seq in verdict["evidence"]:
        if seq in by_seq:
            lines.append(f"  {seq:>6}{evidence_line(by_seq[seq], colour=colour)}")
    lines.append(f"  Fix: {verdict['fix']}")
    lines.append(f"  Spec ({verdict['level']}): {verdict['spec']}")
    return "\n".join(lines)
