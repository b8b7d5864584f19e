"""Compares cases with a baseline, so that only what has become worse fails a run."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from simulator.checks import EVERY_CHECK
from simulator.reports.baseline_file import FIRST_CHECKS, SEVERITY, Findings, Recorded, write_baseline
from simulator.reports.case import Case
from simulator.reports.terminal import counted, escape_controls, paint

_MOST_REGRESSIONS_SHOWN = 10
# Release 0.1.0 could only warn on these, so its `warn` also stands for a `fail`.
_ONLY_WARNED_AT_FIRST = ("ends-pagination", "falls-back-from-probe", "resubscribes")


@dataclass
class Baseline:
    path: Path
    cases: dict[str, Recorded]
    # True for `grade`, whose catalogue grows. Elsewhere a case that is not recorded fails as with no baseline.
    excuses_new_cases: bool

    def regressions(self, case: Case) -> Findings:
        """Return the findings that are worse than recorded, but for those of checks that did not exist then."""
        if obstacle := _obstacle_to_recording(case):
            return {"case": obstacle}
        found = _findings_of(case)
        if (recorded := self.cases.get(case.title)) is None:
            return {} if self.excuses_new_cases else _worse_than(found, dict.fromkeys(found, "warn"))
        new_checks, was = self._new_checks(case), recorded.findings.get("case")
        # A later release may grade a case that an earlier one skipped, though the client has not changed.
        if was == "error" or (was == "skipped" and new_checks and not case.error):
            return {}
        excused = new_checks
        if recorded.checks == FIRST_CHECKS:
            excused = new_checks | (recorded.findings.keys() & _ONLY_WARNED_AT_FIRST)
        return {key: word for key, word in _worse_than(found, recorded.findings).items() if key not in excused}

    def has_improved(self, case: Case) -> bool:
        recorded = self.cases.get(case.title)
        if recorded is None or self.regressions(case):
            return False
        return bool(_worse_than(recorded.findings, _findings_of(case, with_ignored=True)))

    def findings_of_new_checks(self, case: Case) -> set[str]:
        """Return the checks that object to this case, and that did not exist when it was recorded."""
        return self._new_checks(case) & _findings_of(case).keys()

    def _new_checks(self, case: Case) -> set[str]:
        recorded = self.cases.get(case.title)
        return set() if recorded is None else {check.id for check in EVERY_CHECK} - recorded.checks

    def update(self, cases: Iterable[Case]) -> int:
        """Record these cases where they can be, keep the others, write the file, and return how many were recorded."""
        checks = frozenset(check.id for check in EVERY_CHECK)
        fit = [case for case in cases if not _obstacle_to_recording(case)]
        self.cases |= {case.title: Recorded(_findings_of(case, with_ignored=True), checks) for case in fit}
        write_baseline(self.path, self.cases)
        return len(fit)


def render_comparison(cases: Sequence[Case], baseline: Baseline, colour: bool, flaky: Collection[str] = ()) -> str:
    """Render what has changed since the baseline. `flaky` names the cases whose regression did not recur."""
    regressions = {
        case.title: found for case in cases if case.name not in flaky and (found := baseline.regressions(case))
    }
    lines = [
        f"{paint('regression', 'bold red', colour)} {escape_controls(name)}: "
        + ", ".join(f"{escape_controls(key)} is now {word}" for key, word in found.items())
        for name, found in list(regressions.items())[:_MOST_REGRESSIONS_SHOWN]
    ]
    if (more := len(regressions) - len(lines)) > 0:
        lines.append(f"... and {counted(more, 'more regression')}")
    new_findings = Counter(check for case in cases for check in sorted(baseline.findings_of_new_checks(case)))
    if new_findings:
        names = ", ".join(f"{check} ({counted(count, 'case')})" for check, count in new_findings.most_common())
        lines.append(f"These checks object, but are newer than the baseline and do not count: {names}.")
    improved = sum(baseline.has_improved(case) for case in cases)
    unknown = sum(case.title not in baseline.cases for case in cases)
    counts = f"{len(regressions)} regressed, {improved} improved, {unknown} not in it"
    counts += f", {len(flaky)} flaky" if flaky else ""
    hint = " Record them with --update-baseline." if improved or unknown or new_findings else ""
    return "\n".join([*lines, f"Against {escape_controls(baseline.path)}: {counts}.{hint}"])


def _obstacle_to_recording(case: Case) -> str | None:
    """Return the case's status if no baseline may excuse it, since it is not a whole account of a client."""
    if not case.entries or case.has_lost_evidence or any(entry["kind"] == "error" for entry in case.entries):
        return "error"
    return "fail" if case.failure else None


def _findings_of(case: Case, *, with_ignored: bool = False) -> Findings:
    if case.status in ("error", "skipped"):
        return {"case": case.status}
    words = {each["check"]: (with_ignored and each.get("ignored")) or each["verdict"] for each in case.verdicts}
    found = {check: word for check, word in words.items() if word in SEVERITY}
    for action in case.actions:
        if not action.is_ok and found.get(key := f"action: {action.action}") != "fail":
            found[key] = action.verdict
    return found | {f"rule: {rule}": "fail" for rule in case.unfired}


def _worse_than(findings: Findings, reference: Findings) -> Findings:
    """Return the findings that are more severe than in `reference`."""
    return {key: word for key, word in findings.items() if SEVERITY[word] > SEVERITY.get(reference.get(key, ""), 0)}
