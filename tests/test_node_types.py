"""The npm package agrees with the Python one. tests/shipping runs it."""

import json
import re
import runpy

from simulator import Simulator
from simulator.version import __version__
from tests.harness.environments import ROOT

PACKAGE = ROOT / "clients" / "node"


def test_the_generated_files_are_current():
    for path, text in runpy.run_path(str(PACKAGE / "generate_types.py"))["generated"]().items():
        assert path.read_text("utf-8") == text, "run clients/node/generate_types.py"


def test_it_has_our_version_and_no_dependencies():
    manifest = json.loads((PACKAGE / "package.json").read_text("utf-8"))
    assert manifest["version"] == __version__
    assert [key for key in manifest if key.lower().endswith("dependencies")] == []


def test_it_declares_each_member_of_simulator_in_camel_case():
    members = {re.sub(r"_(.)", lambda found: found[1].upper(), name) for name in vars(Simulator) if name[0] != "_"}
    declarations = (PACKAGE / "index.d.ts").read_text("utf-8")
    assert members <= set(re.findall(r"^(?:  readonly |  |export function )(\w+)[(<:]", declarations, re.MULTILINE))
