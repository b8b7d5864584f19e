"""The examples run as examples/README.md says, and docs/ci.md is right."""

import os
import re
import shutil

import pytest

from tests.harness.environments import ROOT, node, node_project, program, search_path
from tests.harness.processes import COMMAND, run, serving

EXAMPLES = ROOT / "examples"
CI_PAGE = (ROOT / "docs/ci.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["python-pytest", "three-servers"])
def test_the_python_examples_pass_with_the_installed_wheel(tmp_path, beside_mcp_2, name):
    project = shutil.copytree(EXAMPLES / name, tmp_path / name)
    output = beside_mcp_2.run(beside_mcp_2.python, "-m", "pytest", "--quiet", cwd=project)
    assert re.match(r"\d+ passed in ", output.splitlines()[-1]), output


@pytest.fixture
def node_example(tmp_path):
    return node_project("typescript-v2", tmp_path, *(EXAMPLES / "node-test").glob("*.js*"))


def test_the_node_example_passes_under_run(node_example):
    environment = os.environ | {"PATH": search_path()}
    output = run(*COMMAND, "run", "--", program("npm"), "test", cwd=node_example, env=environment)
    assert re.search(r" pass 3$", output, re.MULTILINE), output


def test_the_node_example_passes_against_a_service_with_a_token(node_example):
    environment = os.environ | {"MCP_SIMULATOR_TOKEN": "secret"}
    with serving(env=environment) as server:
        output = run(node(), "--test", cwd=node_example, env=environment | {"MCP_SIMULATOR_URL": server.url})
    assert re.search(r" pass 3$", output, re.MULTILINE), output


def test_the_workflows_pass_actionlint():
    workflows = re.findall(r"^```yaml\n(.*?)^```", CI_PAGE, re.DOTALL | re.MULTILINE)
    assert any("services:" in each for each in workflows)
    for each in workflows:
        assert run(program("actionlint"), "-", input=each) == ""


def test_the_host_configuration_is_what_config_prints():
    command, printed = re.search(r"```sh\nmcp-simulator (config .*)\n```\s+```json\n([^`]+)```", CI_PAGE).groups()
    assert run(*COMMAND, *command.split()) == printed
