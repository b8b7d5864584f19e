"""Cases as JSON. docs/reports.md describes the format."""

import json
from collections import Counter
from collections.abc import Sequence

from simulator.protocol.jsonrpc import Json
from simulator.reports.case import STATUSES, Case, why_incomplete
from simulator.reports.causes import find_causes
from simulator.version import __version__

FORMAT = 1


def render_json(cases: Sequence[Case], title: str, interruption: str | None = None) -> str:
    counts = Counter(case.status for case in cases)
    report = {
        "format": FORMAT,
        "simulator": __version__,
        "title": title,
        "incomplete": why_incomplete(cases, interruption),
        "summary": {status: counts[status] for status in STATUSES},
        "causes": [cause.as_json() for cause in find_causes(cases)],
        "cases": [_case_json(case) for case in cases],
    }
    # A client's 1e999 is read as infinity, which JSON cannot spell. The journal writes null too.
    finite = json.loads(json.dumps(report), parse_constant=lambda _: None)
    return json.dumps(finite, indent=2) + "\n"


def _case_json(case: Case) -> Json:
    cited = {seq for each in case.verdicts if each["verdict"] in ("fail", "warn") for seq in each["evidence"]}
    return {
        "name": case.name,
        "profile": case.profile,
        "transport": case.transport,
        "status": case.status,
        "seconds": round(case.seconds, 6),
        "failure": case.failure,
        "error": case.error,
        "skipped": case.skipped,
        "incomplete": case.incomplete,
        "flaky": case.flaky,
        "reproduce": case.reproduce,
        "unfired": dict(case.unfired),
        "actions": [
            {
                "action": each.action,
                "expected": each.expected,
                "outcome": each.outcome,
                "verdict": each.verdict,
                "message": each.message,
            }
            for each in case.actions
        ],
        "verdicts": list(case.verdicts),
        "timing": case.timing,
        "evidence": [fields for fields in case.entries if fields["seq"] in cited],
    }
