"""`mcp-simulator grade`, with drivers that are programs."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

from simulator.checks import EVERY_CHECK
from simulator.cli import main
from tests.harness.processes import COMMAND, PATIENCE

pytestmark = pytest.mark.full

PUPPET = [sys.executable, "-S", str(Path(__file__).with_name("puppet.py"))]
REFERENCE = [sys.executable, "-m", "simulator.host.driver"]
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")


@pytest.fixture(autouse=True)
def in_own_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FORCE_COLOR", raising=False)


def profile(name, tool=None, **arguments):
    """Writes a profile whose drive makes the puppet do one thing, and gives the options that choose it."""
    drive = ["connect", {"call": tool or name, "arguments": arguments}]
    Path(f"{name}.json").write_text(json.dumps({"legal": False, "transports": ["http"], "drive": drive}))
    return ["-p", f"{name}.json"]


def scripted(*behaviours):
    Path("script").write_text("\n".join(behaviours))
    return profile("scripted", path="script")


def grade(*options, driver=PUPPET):
    return main(["grade", "--json", "report.json", *options, "--", *driver])


def report():
    return json.loads(Path("report.json").read_text(encoding="utf-8"))


def cases():
    return report()["cases"]


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_nothing_is_left():
    pids = json.loads(Path("pids").read_text())
    assert len(pids) == 3
    until(lambda: all(map(is_gone, pids)))


def test_a_failure_prints_the_command_that_reproduces_it(capsys):
    reports = ["--junit", "junit.xml", "--html", "page.html"]
    chosen = ["-p", "healthy", "-p", "session-expiry:id*", "--transport", "http", "--timeout", "20s"]
    assert grade(*chosen, *reports, driver=[*REFERENCE, "--naive"]) == 1

    assert {case["name"]: case["status"] == "fail" for case in cases()} == {
        "healthy on http": False,
        "session-expiry:idle on http": True,
    }
    assert len(ElementTree.parse("junit.xml").findall(".//failure")) >= 1
    assert "session-expiry:idle on http" in Path("page.html").read_text(encoding="utf-8")
    command = cases()[1]["reproduce"]
    assert f"$ {command}\n" in capsys.readouterr().out
    pasted = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=PATIENCE)
    printed = pasted.stdout
    assert pasted.returncode == 1
    assert "fail reinitializes-after-expiry" in printed
    assert "HTTP 404" in printed
    assert "1 of 1 cases" in printed


def test_a_careful_client_passes_on_every_transport():
    assert grade("-p", "session-expiry", "--timeout", "20s", driver=REFERENCE) == 0
    assert [(case["transport"], case["status"]) for case in cases()] == [
        (transport, "pass") for transport in ("stdio", "http", "sse")
    ]


def test_a_driver_that_breaks_is_reported_as_such_and_the_run_goes_on(capsys):
    broken = [
        *profile("die"),
        *profile("rubbish"),
        *profile("stray", "rubbish", line='{"id": 99, "outcome": "ok"}'),
        *profile("splendid"),
        *profile("mute"),
    ]
    assert grade("-j", "1", *broken, *profile("crash"), *profile("ok")) == 1

    assert [case["status"] for case in cases()] == ["error"] * 5 + ["fail", "pass"]
    causes = [
        "died with status 1: ValueError: out of cheese",
        "Listening on port 80",
        "pending action",
        "`outcome`",
        "closed",
    ]
    for case, cause in zip(cases(), causes, strict=False):
        assert cause in case["error"]
    assert "\x1b" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("driver", "cause"),
    [
        (["no-such-driver"], "cannot start no-such-driver"),
        ([sys.executable, "-c", "import no_such_sdk"], "No module named 'no_such_sdk'"),
        ([sys.executable, "-c", "print('{\"format\": 2}'); input()"], 'without "format": 1'),
        ([], "name a driver"),
    ],
)
def test_a_driver_that_cannot_start_is_one_line(driver, cause, capsys):
    assert grade("-p", "healthy", driver=driver) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-p", "sesion-expiry"], "session-expiry"),
        (["-p", "nothing*"], "no bundled profile matches"),
        (["-p", "ok.json", "--transport", "stdio"], "cannot fire on stdio"),
        (["-p", "idle.json"], "has no `drive`"),
        (["--update-baseline"], "needs --baseline"),
        (["--baseline", "absent.json"], "add --update-baseline"),
    ],
)
def test_bad_usage(options, cause, capsys):
    profile("ok")
    Path("idle.json").write_text('{"extends": []}')
    assert grade(*options) == 2
    assert cause in capsys.readouterr().err


def test_a_run_that_grades_nothing_fails(capsys):
    assert grade(*profile("unsupported")) == 1
    printed, complaints = capsys.readouterr()
    assert "Skipped (unsupported.json on http): the client does not support `call unsupported`" in printed
    assert "every case was skipped" in complaints


def test_one_flaw_in_many_cases_is_one_cause_and_the_cases_are_under_verbose(capsys):
    chosen = [word for number in range(5) for word in profile(f"case{number}", "crash")]
    assert grade("-j", "1", *chosen) == 1
    [cause] = report()["causes"]
    assert len(cause["cases"]) == 5
    printed = capsys.readouterr().out
    assert printed.endswith(f"  Fix: {cause['fix']}\n  $ {cause['reproduce']}\n")
    assert "case4" not in printed
    assert grade("-j", "1", "-v", *chosen) == 1
    assert "fail case4.json on http" in capsys.readouterr().out


def test_an_ignored_check_is_counted_and_stays_ignored_in_the_command(capsys):
    chosen = ["-p", "session-expiry", "--transport", "http", "--timeout", "20s"]
    assert grade(*chosen, "--ignore", "reinitializes-after-expiry", driver=[*REFERENCE, "--naive"]) == 0
    assert "Ignored (session-expiry on http): reinitializes-after-expiry" in capsys.readouterr().out
    assert "--ignore reinitializes-after-expiry --" in cases()[0]["reproduce"]


def test_a_driver_is_kept_until_its_client_hangs():
    chosen = [*profile("a", "pid"), *profile("b", "pid"), *profile("hang"), *profile("c", "pid")]
    assert grade("-j", "1", "--timeout", "300ms", *chosen) == 1
    first, second, hung, third = (case["actions"][1] for case in cases())
    assert hung["outcome"] == "hang"
    assert first["message"] == second["message"] != third["message"]


def test_a_crash_counts_only_if_a_new_driver_has_it_too():
    assert grade("-j", "1", *profile("ok"), *scripted("crash", "ok")) == 0
    assert "but not in a new one" in cases()[1]["flaky"]
    assert grade("-j", "1", *profile("ok"), *scripted("crash")) == 1


@posix_only
def test_time_in_which_a_driver_cannot_run_is_not_counted():
    # A stopped process stands in for a starved one. Otherwise 1s would make this a hang.
    assert grade("--timeout", "250ms", *profile("freeze", seconds=2)) == 0


@posix_only
def test_a_case_that_was_starved_is_played_again_with_more_time():
    assert grade("--timeout", "1s", *profile("freeze", seconds=1, needs=3)) == 0
    assert cases()[0]["status"] == "pass"


@posix_only
def test_a_driver_that_never_gets_to_run_is_not_blamed_for_a_hang():
    assert grade("--timeout", "25ms", *profile("freeze")) == 1
    assert "the driver could run for only" in cases()[0]["error"]


def test_a_client_that_spins_is_given_up_too():
    assert grade("--timeout", "100ms", *profile("spin")) == 1
    # On a machine that is busy enough, the two cannot be told apart.
    assert cases()[0]["error"] or cases()[0]["actions"][-1]["outcome"] == "hang"


def test_a_hung_driver_is_ended_with_its_children():
    assert grade("--timeout", "200ms", *profile("children", path="pids")) == 1
    assert_nothing_is_left()


def test_the_time_limit_ends_the_run_and_is_never_recorded_as_known():
    chosen = [*profile("hang"), *profile("ok"), "--baseline", "known.json", "--update-baseline"]
    assert grade("-j", "1", "--timeout", "10m", "--time-limit", "500ms", *chosen) == 1
    assert [case["error"] for case in cases()] == ["not finished within the time limit of 0.5s"] * 2
    assert json.loads(Path("known.json").read_text())["cases"] == {}
    assert report()["incomplete"] == "the time limit of 0.5s ran out after 0 of 2 cases"


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_reports_what_it_has_and_leaves_nothing(number):
    chosen = [*profile("ok"), *profile("children", path="pids"), "--baseline", "known.json", "--update-baseline"]
    reports = ["--json", "report.json", "--junit", "junit.xml", "--html", "page.html"]
    argv = [*COMMAND, "grade", "-j", "1", "--timeout", "10m", *reports, *chosen, "--", *PUPPET]
    # A shell that runs the tests in the background has them ignore SIGINT, which a child would inherit.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        signal.signal(signal.SIGINT, before)
        try:
            until(Path("pids").exists)
        finally:
            process.send_signal(number)
        printed, complaints = process.communicate(timeout=PATIENCE)

    assert process.returncode == 130
    assert "1 of 2 cases" in printed
    assert "Traceback" not in complaints
    assert [case["status"] for case in cases()] == ["pass"]
    reason = f"the run was interrupted by {number.name} after 1 of 2 cases"
    assert report()["incomplete"] == reason
    assert reason in printed
    assert reason in ElementTree.parse("junit.xml").find(".//error").get("message")
    assert reason in Path("page.html").read_text(encoding="utf-8")
    assert not Path("known.json").exists()
    assert_nothing_is_left()


@pytest.mark.parametrize(
    ("recorded", "now", "status", "summary"),
    [
        ("crash", ["crash"], 0, "0 regressed, 0 improved"),
        ("die", ["die"], 0, "0 regressed, 0 improved"),
        ("crash", ["error"], 0, "0 regressed, 1 improved"),
        ("ok", ["error"], 1, "action: call scripted is now warn"),
        ("error", ["crash"], 1, "action: call scripted is now fail"),
        ("crash", ["die"], 1, "case is now error"),
        ("ok", ["unsupported"], 1, "case is now skipped"),
        ("ok", ["error", "error", "ok"], 0, "0 regressed"),
    ],
)
def test_only_a_lasting_regression_fails_against_a_baseline(recorded, now, status, summary, capsys):
    assert grade(*scripted(recorded), *profile("ok"), "--baseline", "known.json", "--update-baseline") == 0
    written = Path("known.json").read_bytes()
    assert grade(*scripted(*now), *profile("ok"), "--baseline", "known.json") == status
    assert summary in capsys.readouterr().out
    assert Path("known.json").read_bytes() == written


def test_a_regression_that_does_not_recur_is_flaky_and_keeps_its_worst_play(capsys):
    assert grade(*scripted("ok"), "--baseline", "known.json", "--update-baseline") == 0
    assert grade(*scripted("crash", "error", "ok"), "--baseline", "known.json") == 0
    [case] = cases()
    assert (case["status"], case["actions"][1]["outcome"]) == ("fail", "crash")
    assert case["flaky"] == "it was worse than the baseline in 2 of 3 plays"
    printed = capsys.readouterr().out
    assert "Flaky (scripted.json on http)" in printed
    assert "0 regressed, 0 improved, 0 not in it, 1 flaky" in printed


def test_a_baseline_grows_case_by_case(capsys):
    assert grade(*profile("error"), "--baseline", "known.json", "--update-baseline") == 0
    assert grade(*profile("crash"), "--baseline", "known.json") == 0
    assert "1 not in it" in capsys.readouterr().out
    assert grade(*profile("ok"), "--baseline", "known.json", "--update-baseline") == 0
    assert json.loads(Path("known.json").read_text()) == {
        "format": 1,
        "checks": sorted(check.id for check in EVERY_CHECK),
        "cases": {"error.json on http": {"action: call error": "warn"}, "ok.json on http": {}},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<<<<<<< HEAD", "is not a baseline"),
        ('{"format": 2, "cases": {}}', "has format 2"),
        ('{"format": 1, "cases": []}', "is not a baseline"),
        ('{"format": 1, "cases": {}, "checks": "all"}', "`checks` should be a list"),
        ('{"format": 1, "cases": {}, "recorded_without": [{}]}', "needs lists"),
        ('{"format": 1, "cases": {"healthy on http": {"backs-off": "bad"}}}', "is not a baseline"),
    ],
)
def test_a_file_that_is_no_baseline_is_refused_and_left_alone(text, cause, capsys):
    Path("known.json").write_text(text)
    assert grade(*profile("ok"), "--baseline", "known.json", "--update-baseline") == 2
    assert cause in capsys.readouterr().err
    assert Path("known.json").read_text() == text
