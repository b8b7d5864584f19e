import sys

import pytest

from tests.harness import environments
from tests.harness.processes import run
from tests.shipping.installing import Installation


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """A git repository of the working tree as it is now, committed or not."""
    path, git = tmp_path_factory.mktemp("repository"), environments.program("git")
    run(git, "init", "--quiet", "--bare", path)
    options = [
        "--git-dir",
        path,
        "--work-tree",
        environments.ROOT,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@test",
    ]
    run(git, *options, "add", "--all", cwd=environments.ROOT)
    run(git, *options, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message", "Snapshot")
    return path


@pytest.fixture(scope="session")
def wheel(tmp_path_factory):
    """Built by way of the source distribution, so that must be complete too."""
    directory = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", directory, environments.ROOT)
    (path,) = directory.glob("*.whl")
    return path


@pytest.fixture(scope="session")
def beside_mcp_2(tmp_path_factory, wheel):
    return Installation(tmp_path_factory.mktemp("venv"), wheel, "pytest", *environments.PYTHON_PACKAGES["python-v2"])
