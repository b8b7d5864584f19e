"""What a user installs is complete, and runs with no checkout in sight."""

import json
import os
import subprocess
import sys
from zipfile import ZipFile

import httpx
import pytest

from simulator import __version__
from simulator.catalogue.listing import catalogue
from tests.harness.environments import PYTHON_PACKAGES, ROOT, program
from tests.harness.processes import run, serving
from tests.shipping.installing import Installation, statuses_of_three_calls

# One script for both majors: this much of their API is the same.
SDK_CALL = """
import asyncio
from importlib.metadata import version
from mcp import ClientSession, StdioServerParameters, stdio_client
from simulator import Simulator

async def call(command):
    async with stdio_client(StdioServerParameters(command=command[0], args=command[1:])) as streams:
        async with ClientSession(*streams) as session:
            await session.initialize()
            return (await session.call_tool("echo", {"text": "hello"})).content[0].text

with Simulator() as server:
    print(version("mcp")[0], asyncio.run(call(server.command)), server.executions("echo"))
"""


def files_under(directory):
    files = (path for path in directory.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(directory).as_posix() for path in files if not path.name.startswith(".")}


def assert_works(installation):
    place = installation.run(installation.python, "-c", "import simulator; print(simulator.__file__)")
    assert place.startswith(str(installation.directory))
    assert __version__ in installation.run(installation.command, "--version")
    listed = json.loads(installation.run(installation.command, "list", "--json"))
    assert [each["name"] for each in listed] == [each["name"] for each in catalogue()]
    assert "session-expiry" in installation.run(installation.command, "demo", "session-expiry")
    outside = {"cwd": installation.directory, "env": installation.environment}
    with serving("-p", "session-expiry", command=[installation.command, "serve"], **outside) as server:
        assert statuses_of_three_calls(server.url) == [200, 200, 404]
        page = httpx.get(server.origin, timeout=60, trust_env=False).raise_for_status()
        assert page.headers["content-type"].startswith("text/html")


def test_the_wheel_holds_the_package_and_its_data_and_nothing_else(wheel):
    with ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    source = {f"simulator/{name}".removeprefix("simulator/top_level/") for name in files_under(ROOT / "simulator")}
    profiles = {f"simulator/profiles/{name}" for name in files_under(ROOT / "profiles")}
    drivers = {f"simulator/drivers/{name}" for name in files_under(ROOT / "examples" / "drivers")}
    assert held == source | profiles | drivers
    assert held >= {
        "simulator/py.typed",
        "simulator/profiles/sessions/session-expiry.yaml",
        "simulator/reports/static/page.html",
    }


def test_it_runs_from_the_wheel_beside_mcp_1(tmp_path, wheel):
    installation = Installation(tmp_path, wheel, *PYTHON_PACKAGES["python-v1"])
    assert_works(installation)
    assert installation.run(installation.python, "-c", SDK_CALL).split() == ["1", "hello", "1"]


def test_it_runs_from_the_wheel_beside_mcp_2(beside_mcp_2):
    assert_works(beside_mcp_2)
    assert beside_mcp_2.run(beside_mcp_2.python, "-c", SDK_CALL).split() == ["2", "hello", "1"]


@pytest.mark.parametrize("name", ["python", "python-v2"])
def test_the_wheel_alone_can_write_a_driver_and_grade_with_it(beside_mcp_2, tmp_path, name):
    beside_mcp_2.run(beside_mcp_2.command, "driver", name, "-o", "grading", cwd=tmp_path)
    options = ["-p", "healthy", "--transport", "http", "--timeout", "60s", "--json", "report.json"]
    beside_mcp_2.run(beside_mcp_2.command, "grade", *options, "--", "python", "grading/driver.py", cwd=tmp_path)
    assert [case["status"] for case in json.loads((tmp_path / "report.json").read_bytes())["cases"]] == ["pass"]


def test_it_runs_from_a_git_url_and_brings_no_sdk(tmp_path, repository):
    installation = Installation(tmp_path, f"git+{repository.as_uri()}")
    assert_works(installation)
    installed = json.loads(installation.run(installation.python, "-m", "pip", "list", "--format=json"))
    assert {"mcp", "pytest"} & {each["name"] for each in installed} == set()


@pytest.mark.skipif(os.name == "nt", reason="the Makefile is for POSIX")
def test_make_run_serves_a_failing_server_from_a_fresh_clone(tmp_path, repository):
    run(program("git"), "clone", "--quiet", repository, tmp_path)
    command = [program("make"), "run", f"PYTHON={sys.executable}", "ARGS=--port 0"]
    # Without the variables of the `make` that may have started these tests.
    environment = os.environ | {"MAKEFLAGS": ""}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True) as make:
        try:
            url = next(line.strip() for line in make.stdout if line.startswith("http://"))
            assert statuses_of_three_calls(url) == [200, 200, 404]
        finally:
            make.terminate()
    assert run(program("git"), "status", "--porcelain", cwd=tmp_path) == ""
