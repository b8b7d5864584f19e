"""A baseline counts a check only for the cases that were recorded with it."""

import json
from dataclasses import replace

import pytest

from simulator.checks import EVERY_CHECK
from simulator.reports.baseline import Baseline, render_comparison
from simulator.reports.baseline_file import FIRST_CHECKS, read_baseline
from simulator.reports.case import Case
from simulator.reports.ignoring import ignore_checks
from tests.released.wire import DATA

NEW = "a-new-check"


@pytest.fixture(autouse=True)
def with_a_new_check(monkeypatch):
    monkeypatch.setattr("simulator.reports.baseline.EVERY_CHECK", (*EVERY_CHECK, replace(EVERY_CHECK[0], id=NEW)))


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "baseline.json").write_bytes((DATA / "baseline.json").read_bytes())
    return path


def read(path):
    return Baseline(path, read_baseline(path, may_be_missing=False), excuses_new_cases=True)


def case(profile, findings):
    verdicts = [{"check": check, "verdict": word, "message": ""} for check, word in findings.items()]
    return Case(f"{profile} on http", profile, "http", entries=[{"kind": "start"}], verdicts=verdicts)


def test_the_first_checks_are_those_of_the_release():
    assert {line for line in (DATA / "surface/checks.txt").read_text().splitlines() if " " not in line} == FIRST_CHECKS


def test_a_released_baseline_is_not_turned_red_by_a_new_check_but_tells_of_it(path):
    objected = case("healthy", {NEW: "fail"})
    assert read(path).regressions(objected) == {}
    assert f"do not count: {NEW} (1 case)" in render_comparison([objected], read(path), False)
    assert read(path).regressions(case("healthy", {NEW: "fail", "backs-off": "warn"})) == {"backs-off": "warn"}


def test_a_released_warning_covers_a_failure_only_where_the_release_could_not_fail(path):
    warned = {"ends-pagination": "warn", "respects-capabilities": "warn"}
    path.write_text(json.dumps({"format": 1, "cases": {"healthy on http": warned}}))
    failed = case("healthy", dict.fromkeys(warned, "fail"))
    assert read(path).regressions(failed) == {"respects-capabilities": "fail"}
    read(path).update([case("healthy", warned)])
    assert read(path).regressions(failed).keys() == warned.keys()


def test_updating_some_cases_makes_the_new_check_count_for_those_alone(path):
    for _ in range(2):
        read(path).update([case("healthy", {})])
        assert NEW in json.loads(path.read_text())["checks"]
        assert read(path).regressions(case("healthy", {NEW: "fail"})) == {NEW: "fail"}
        assert read(path).regressions(case("tools-only", {NEW: "fail"})) == {}
    read(path).update([case("tools-only", {}), case("session-expiry", {})])
    assert "recorded_without" not in json.loads(path.read_text())


def test_a_case_that_only_an_earlier_release_skipped_does_not_regress(path):
    path.write_text('{"format": 1, "cases": {"healthy on http": {"case": "skipped"}}}')
    graded = case("healthy", {"backs-off": "warn"})
    assert read(path).regressions(graded) == {}
    read(path).update([replace(graded, skipped="it lacks a feature")])
    assert read(path).regressions(graded) == {"backs-off": "warn"}


def test_an_ignored_finding_is_recorded_but_is_neither_a_regression_nor_an_improvement(path):
    ignored = case("healthy", {"backs-off": "warn"})
    ignore_checks(ignored, ["backs-off"])
    assert read(path).regressions(ignored) == {}
    read(path).update([ignored])
    assert not read(path).has_improved(ignored)
    assert read(path).regressions(case("healthy", {"backs-off": "warn"})) == {}


def test_lost_evidence_is_never_recorded_or_excused(path):
    cut = replace(case("healthy", {}), has_lost_evidence=True)
    assert read(path).update([cut]) == 0
    assert read(path).regressions(cut) == {"case": "error"}
