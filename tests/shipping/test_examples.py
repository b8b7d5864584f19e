"""The examples run as examples/README.md says, and docs/ci.md is right. test_node_package.py runs the Node one."""

import re
import shutil

import pytest

from tests.harness.environments import ROOT, program
from tests.harness.processes import COMMAND, run

EXAMPLES = ROOT / "examples"
CI_PAGE = (ROOT / "docs/ci.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["python-pytest", "three-servers"])
def test_the_python_examples_pass_with_the_installed_wheel(tmp_path, beside_mcp_2, name):
    project = shutil.copytree(EXAMPLES / name, tmp_path / name)
    output = beside_mcp_2.run(beside_mcp_2.python, "-m", "pytest", "--quiet", cwd=project)
    assert re.match(r"\d+ passed in ", output.splitlines()[-1]), output


def test_the_workflows_pass_actionlint():
    workflows = re.findall(r"^```yaml\n(.*?)^```", CI_PAGE, re.DOTALL | re.MULTILINE)
    assert any("services:" in each for each in workflows)
    for each in workflows:
        assert run(program("actionlint"), "-", input=each) == ""


def test_the_host_configuration_is_what_config_prints():
    command, printed = re.search(r"```sh\nmcp-simulator (config .*)\n```\s+```json\n([^`]+)```", CI_PAGE).groups()
    assert run(*COMMAND, *command.split()) == printed
