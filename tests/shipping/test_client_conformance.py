"""The official conformance suite's client scenarios, against the reference host."""

import json
import shlex
import sys
from pathlib import Path

import pytest
import yaml

from tests.harness.environments import node, node_modules
from tests.harness.processes import PATIENCE, run

HERE = Path(__file__).parent
# The suite lets the client fail in these, so only its words show that it stopped for the right reason.
REFUSALS = {
    "auth/scope-retry-limit": "does not give the scope",
    "auth/resource-mismatch": "the resource metadata is for",
    "auth/iss-supported-missing": "iss is missing",
    "auth/iss-wrong-issuer": "iss is 'https://evil",
    "auth/iss-unexpected": "iss is 'https://evil",
    "auth/iss-normalized": "/', but the issuer is",
    "auth/metadata-issuer-mismatch": "but its metadata says",
}
# 2026-07-28 has no handshake, so these are never sent.
NOT_SENT = {"ClientMcpMethodHeader_initialize", "ClientMcpMethodHeader_notifications_initialized"}


def confined_node():
    return [node(at_least=22), "--require", HERE / "listen_on_loopback.cjs"]


def test_the_suite_can_listen_only_on_loopback():
    script = "const s = require('http').createServer().listen(0); console.log(s.address().address); s.close()"
    assert run(*confined_node(), "-e", script).strip() == "127.0.0.1"


@pytest.mark.timeout(900)
@pytest.mark.parametrize(("revision", "count"), [("2025-11-25", 18), ("2026-07-28", 32)])
def test_every_required_scenario_passes(tmp_path, revision, count):
    suite = node_modules("conformance") / "@modelcontextprotocol/conformance"
    scenarios = yaml.safe_load((suite / f"requirements/{revision}.yaml").read_text("utf-8"))["client"]
    assert len(scenarios) == count
    client = shlex.join([sys.executable, str(HERE / "conformance_client.py")])
    command = [*confined_node(), suite / "dist/index.js", "client", "--command", client, "--spec-version", revision]
    for number, scenario in enumerate(scenarios):
        output = tmp_path / str(number)
        run(
            *command,
            "--scenario",
            scenario,
            "--timeout",
            str(int(PATIENCE * 1000)),
            "--output-dir",
            output,
            cwd=tmp_path,
        )
        [path] = output.rglob("checks.json")
        checks = [each for each in json.loads(path.read_bytes()) if each["name"] not in NOT_SENT]
        # The exit status forgives a warning, and a check that could not be made.
        assert [each for each in checks if each["status"] not in ("SUCCESS", "INFO")] == [], scenario
        assert any(each["status"] == "SUCCESS" for each in checks), scenario
        stderr = path.with_name("stderr.txt").read_text("utf-8")
        assert REFUSALS[scenario] in stderr if scenario in REFUSALS else not stderr, f"{scenario}: {stderr}"
