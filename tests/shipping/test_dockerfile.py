"""The image, with no Docker engine: the Dockerfile is linted, and its steps are replayed.

A stage is a new virtual environment and a directory that stands for /opt. The replay cannot show the base
image, the change of user, or the server as process 1, and it binds loopback instead of every interface.
"""

import json
import os
import shutil
import subprocess
import tomllib
from fnmatch import fnmatch
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from simulator.cli.options import DEFAULT_PORT
from tests.harness.environments import ROOT, node, node_modules
from tests.harness.processes import run, serving
from tests.shipping.installing import Installation, statuses_of_three_calls


def meaningful_lines(name):
    lines = (ROOT / name).read_text().replace("\\\n", " ").splitlines()
    return [line for line in lines if line.strip() and not line.startswith("#")]


def dockerignored(directory, names):
    """For `copytree`. The last pattern that matches decides."""
    ignored = set()
    for name in names:
        parts = (Path(directory) / name).relative_to(ROOT).parts
        for line in meaningful_lines(".dockerignore"):
            pattern = line.removeprefix("!")
            is_exception = line.startswith("!")
            if pattern.startswith("**/"):
                matches = fnmatch(parts[-1], pattern[3:])
            else:
                # Docker also enters a directory that leads to an exception.
                steps = pattern.split("/")
                matches = all(map(fnmatch, parts, steps)) and (is_exception or len(parts) >= len(steps))
            if matches:
                (ignored.discard if is_exception else ignored.add)(name)
    return ignored


class Stage(Installation):
    def __init__(self, root):
        super().__init__(root / "base")
        self.root = self.workdir = root
        self.settings = {}

    def inside(self, text):
        return text.replace("/opt/", f"{self.root}/opt/")


def replay(directory):
    stages = {}
    for keyword, rest in (line.split(maxsplit=1) for line in meaningful_lines("Dockerfile")):
        match keyword, rest.split():
            case "FROM", [_, *alias]:
                name = alias[-1] if alias else "image"
                stage = stages[name] = Stage(directory / name)
            case "WORKDIR", [path] if path.startswith("/opt/"):
                stage.workdir = Path(stage.inside(path))
            case "COPY", [".", "."]:
                shutil.copytree(ROOT, stage.workdir, ignore=dockerignored)
            case "COPY", [origin, source, target] if target.startswith("/opt/"):
                shutil.copytree(stages[origin.removeprefix("--from=")].inside(source), stage.inside(target))
            case "RUN", _:
                stage.run("sh", "-c", stage.inside(rest), cwd=stage.workdir)
            case "USER" | "EXPOSE" | "HEALTHCHECK" | "ENTRYPOINT", _:
                stage.settings[keyword] = rest
            case _:
                pytest.fail(f"the replay does not know how to do `{keyword} {rest}`")
    return stages


def test_the_linter_finds_nothing():
    linter = node_modules("dockerfile-linter") / "dockerfile-utils/bin/dockerfile-utils"
    assert json.loads(run(node(), linter, "lint", "--json", ROOT / "Dockerfile")) == []


@pytest.mark.skipif(os.name == "nt", reason="the steps are for a POSIX shell")
def test_its_steps_give_a_server_that_is_healthy_and_stops_on_sigterm(tmp_path):
    stages = replay(tmp_path)
    image = stages["image"]
    context = stages["build"].workdir
    assert set(os.listdir(context)) == {"pyproject.toml", "README.md", "examples", "profiles", "simulator"}
    assert os.listdir(context / "examples") == ["drivers"]
    assert [path.suffix for path in (image.root / "opt").rglob("*") if path.is_file()] == [".whl"]
    (pinned,) = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["pinned"]
    assert pinned in image.run(image.python, "-m", "pip", "freeze").lower().split()
    assert int(image.settings["USER"].partition(":")[0]) != 0
    assert int(image.settings["EXPOSE"]) == DEFAULT_PORT
    *entrypoint, option, host = json.loads(image.settings["ENTRYPOINT"])
    assert (option, host) == ("--host", "0.0.0.0")

    # The image's user has no home.
    environment = {"PATH": str(image.python.parent), "HOME": str(tmp_path / "none"), "MCP_SIMULATOR_TOKEN": "secret"}
    inside = {"cwd": image.workdir, "env": environment}
    with serving("-p", "session-expiry", command=entrypoint, **inside) as server:
        check = image.settings["HEALTHCHECK"].partition("CMD")[2]
        health_check = json.loads(check.replace(str(DEFAULT_PORT), str(urlsplit(server.url).port)))
        run(*health_check, **inside)
        assert httpx.get(f"{server.origin}/control/servers", timeout=60, trust_env=False).status_code == 401
        assert statuses_of_three_calls(server.url) == [200, 200, 404]
        with httpx.stream("GET", f"{server.origin}/sse", timeout=60, trust_env=False) as stream:
            assert stream.status_code == 200
            server.terminate()
            # Docker kills a container that takes longer.
            assert server.wait(10) == 0
    assert subprocess.run(health_check, capture_output=True, **inside).returncode == 1
    assert not (tmp_path / "none").exists()
