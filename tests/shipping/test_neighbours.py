"""It installs beside what its users have, and leaves their test runs alone."""

import re
import subprocess
import sys

import pytest

from tests.harness.processes import PATIENCE, run
from tests.shipping.installing import Installation

FRAMEWORKS = ["crewai", "gradio", "semantic-kernel", "fastmcp", "openai-agents", "langchain-mcp-adapters"]
SUITE = """
def test_without_the_fixture():
    pass

def test_that_passes(mcp_simulator):
    mcp_simulator()

def test_that_fails(mcp_simulator):
    mcp_simulator()
    assert False

def test_whose_fault_never_fires(mcp_simulator):
    mcp_simulator("session-expiry")
"""


def resolve(*requirements):
    """Map each package that installing these would bring to its release. Nothing is installed."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "--quiet", "--python", sys.executable, "-"]
    return dict(re.findall(r"^(\S+)==(\S+)", run(*command, input="\n".join(requirements)), re.MULTILINE))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_it_moves_back_nothing_that_a_framework_brings(wheel, framework):
    alone = resolve(framework)
    assert framework in alone
    beside = resolve(framework, f"mcp-simulator[tls] @ {wheel.as_uri()}")
    moved = {name: f"{release} to {beside.get(name)}" for name, release in alone.items() if beside.get(name) != release}
    assert moved == {}, "widen the bound in pyproject.toml, if the tests pass on the newer release"


# AnyIO's own plugin needs pytest 7 from 4.13 on. These are the two ways round it that docs/testing.md gives.
@pytest.mark.parametrize(("anyio", "blocked"), [("anyio<4.13", []), ("anyio", ["-p", "no:anyio"])], ids=["old", "new"])
def test_the_fixture_works_on_pytest_6(tmp_path, wheel, anyio, blocked):
    installation = Installation(tmp_path / "venv", wheel, "pytest==6.2.5", "pluggy==1.0.0", anyio)
    (tmp_path / "test_suite.py").write_text(SUITE)
    for options in [], ["-p", "simulator.pytest_plugin"]:
        command = [installation.python, "-m", "pytest", "test_suite.py", *blocked, *options]
        inside = {"cwd": tmp_path, "env": installation.environment, "timeout": PATIENCE}
        output = subprocess.run(command, capture_output=True, text=True, **inside).stdout
        assert re.search(r" 1 failed, 3 passed, (\d+ warnings?, )?1 error in ", output), output
        assert output.count("timeline of <Simulator healthy") == 1
        assert "the rule `expire` never fired" in output
