"""In CI a skip is a failure."""

import os
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.harness.environments import ROOT

TESTS = """
import pytest

@pytest.fixture
def tool():
    pytest.skip("no tool")

def test_passes(): pass
def test_in_body(): pytest.skip("no client")
def test_in_fixture(tool): pass

@pytest.mark.skipif(True, reason="no system")
def test_by_mark(): pass

@pytest.mark.xfail(strict=True)
def test_expected_failure(): assert False
"""


@pytest.mark.parametrize(("ci", "workers"), [("", "0"), ("true", "0"), ("true", "1")])
def test_a_skip_fails_only_in_ci(tmp_path, ci, workers):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('no_such_module')")
    options = ["-n", workers, "--junit-xml=report.xml", "--continue-on-collection-errors"]

    ended = subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, env=os.environ | {"CI": ci})

    cases = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    failed = {case.get("name"): each.text for case in cases for each in case if each.tag in ("failure", "error")}
    if not ci:
        assert (ended.returncode, failed) == (0, {})
        return
    assert ended.returncode == 1
    assert set(failed) == {"test_in_body", "test_in_fixture", "test_by_mark", "test_module"}
    assert "in CI a skip is a failure. Skipped: no client" in failed["test_in_body"]
