"""Commands, routes, names and protocols of the release are all still there."""

import json
import os
import subprocess
import sys

import pytest

from tests.harness.processes import COMMAND, PATIENCE, run, serving
from tests.harness.raw import Child
from tests.released import surface
from tests.released.wire import DATA, PROFILES

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("area", surface.READERS)
def test_every_released_fact_still_holds(area):
    assert sorted(surface.released_facts(area) - set(surface.READERS[area]())) == []


def test_grade_and_the_reference_driver_still_speak_the_released_protocol(tmp_path):
    assert sorted(surface.released_facts("driver") - set(surface.driver_protocol(tmp_path))) == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("scripted", "outcome", "verdict"),
    [
        ("ok", "ok", "pass"),
        ("tool_error", "tool_error", "warn"),
        ("error", "error", "fail"),
        ("crash", "crash", "fail"),
        ("crashed", "crash", "fail"),
        ("unsupported", "unsupported", "pass"),
    ],
)
def test_a_released_driver_is_understood(tmp_path, scripted, outcome, verdict):
    (profile := tmp_path / "one-call.yaml").write_text("legal: true\ndrive: [connect, {call: echo}]")
    options = ["-p", profile, "--transport", "http", "--timeout", "30s", "--json", tmp_path / "report.json"]
    driver = [sys.executable, DATA / "scripted_driver.py", scripted]
    subprocess.run([*COMMAND, "grade", *options, "--", *driver], capture_output=True, timeout=PATIENCE)
    [case] = json.loads((tmp_path / "report.json").read_text())["cases"]
    [call] = [each for each in case["actions"] if each["action"] == "call echo"]
    assert (call["outcome"], call["verdict"]) == (outcome, verdict)


CLIENT = """
import json, os, sys
from urllib.request import ProxyHandler, Request, build_opener

assert sys.argv[1] == os.environ["MCP_SIMULATOR_URL"]
assert "--attach" in json.loads(os.environ["MCP_SIMULATOR_COMMAND"])
send = build_opener(ProxyHandler({})).open
send(os.environ["MCP_SIMULATOR_CONTROL_URL"] + "/health")
headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
about = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "plain", "version": "1"}}
for message in {"id": 1, "method": "initialize", "params": about}, {"method": "notifications/initialized"}:
    response = send(Request(sys.argv[1], json.dumps({"jsonrpc": "2.0"} | message).encode(), headers))
    headers |= {"mcp-session-id": response.headers["mcp-session-id"], "mcp-protocol-version": "2025-11-25"}
sys.exit(int(sys.argv[2]))
"""
GOOD_CLIENT, FAILING_CLIENT = (["--", sys.executable, "-c", CLIENT, "{url}", status] for status in "03")
SERVING = ["--host", "127.0.0.1", "--port", "0", "--control-port", "0", "--allow-origin", "https://app.example"]
REPORTS = ["--json", "r.json", "--junit", "r.xml", "--html", "r.html"]
STATUSES = {
    "version": (0, ["--version"]),
    "list": (0, ["list", "expiry", "--kind", "sessions", "--transport", "http"]),
    "show": (0, ["show", "session-expiry:idle"]),
    "validate": (0, ["validate", *sorted(PROFILES.iterdir())]),
    "schema": (0, ["validate", "--schema"]),
    "config": (0, ["config", "-p", "narrowed-capabilities", "--state", "s", "--seed", "1", "--journal", "j"]),
    "stdio with an unfired rule": (0, ["stdio", "--profile", "session-expiry", "--set", "calls=1", "--seed", "1"]),
    "run": (0, ["run", *SERVING, *REPORTS, "--journal", "j", *GOOD_CLIENT]),
    "run with a failing command": (1, ["run", *FAILING_CLIENT]),
    "run with an unfired rule": (1, ["run", "-p", "session-expiry", *GOOD_CLIENT]),
    "unknown command": (2, ["frobnicate"]),
    "unknown flag": (2, ["list", "--frobnicate"]),
    "unknown profile": (2, ["serve", "-p", "no-such-profile"]),
    "unknown parameter": (2, ["stdio", "--set", "no_such=1"]),
    "bad profile": (2, ["validate", "bad.yaml"]),
    "profile for another transport": (2, ["stdio", "-p", "no-event-stream"]),
    "profile that needs a state file": (2, ["stdio", "-p", "narrowed-capabilities"]),
    "journal that cannot be written": (2, ["stdio", "--journal", "."]),
    "journal that is not one": (2, ["report", "bad.yaml"]),
    "command that cannot start": (2, ["run", "--", "./no-such-program"]),
    "driver that cannot start": (2, ["grade", "-p", "healthy", "--", "./no-such-program"]),
}


@pytest.mark.full
@pytest.mark.parametrize(("status", "arguments"), STATUSES.values(), ids=STATUSES)
def test_exit_status(tmp_path, status, arguments):
    (tmp_path / "bad.yaml").write_text("rules: 1\n")
    ended = subprocess.run([*COMMAND, *arguments], input=b"", capture_output=True, cwd=tmp_path, timeout=PATIENCE)
    assert ended.returncode == status, ended.stderr.decode()


def test_serve_ends_with_0_and_a_relay_that_loses_it_with_1():
    with serving("-p", "session-expiry") as process, Child("--attach", process.url) as relay:
        relay.initialize()
        process.terminate()
        assert (process.wait(PATIENCE), relay.wait(PATIENCE)) == (0, 1)


def test_the_installed_command_is_the_module():
    program = os.path.join(os.path.dirname(sys.executable), "mcp-simulator")
    assert run(program, "--version") == run(*COMMAND, "--version")


USERS_TESTS = """
def test_takes_the_arguments_of_simulator(mcp_simulator):
    first = mcp_simulator("session-expiry", params={"calls": 1}, seed=1, clock="manual", must_fire=False)
    servers = first, mcp_simulator(), mcp_simulator(profile="healthy", name="mine")
    assert [each.status().name for each in servers] == ["default", "server-2", "mine"]

def test_never_meets_its_fault(mcp_simulator):
    mcp_simulator("session-expiry")
"""


@pytest.mark.full
def test_the_pytest_fixture_is_found_and_fails_a_test_whose_fault_never_fired(tmp_path):
    (tmp_path / "test_mine.py").write_text(USERS_TESTS)
    command = [sys.executable, "-m", "pytest", "-rE"]
    ended = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=PATIENCE)
    assert "2 passed, 1 error" in ended.stdout
    assert "ERROR test_mine.py::test_never_meets_its_fault" in ended.stdout
