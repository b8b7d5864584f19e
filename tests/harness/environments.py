"""The real clients and outside tools that tests use. `make clients` installs them under .clients/.

Each function gives a path, or skips the calling test with the reason. In CI a skip is a failure. A test that calls one
is left to `make test-all`, by its folder or by the marker `full`.
"""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CLIENTS = ROOT / ".clients"
TOOLS = CLIENTS / "tools"
# Written last, so that an interrupted installation does not count.
RECEIPT = "installed.txt"

PYTHON_PACKAGES = {
    "python-v1": ["mcp==1.30.0"],
    "python-v2": ["mcp==2.4.1"],
    "fastmcp": ["fastmcp==4.2.11"],
    "openai-agents": ["openai-agents==0.28.0"],
}
NODE_PACKAGES = {
    "typescript-v1": ["@modelcontextprotocol/sdk@1.32.3"],
    "typescript-v2": ["@modelcontextprotocol/client@2.6.0"],
    "ai-sdk": ["@ai-sdk/mcp@2.0.108"],
    # vitest 4 is the last that runs on Node 20, and openapi-typescript needs TypeScript 5.
    "node-package": [
        "@modelcontextprotocol/client@2.6.0",
        "@types/node@20.19.43",
        "openapi-typescript@7.13.0",
        "typescript@5.9.3",
        "vitest@4.1.12",
    ],
    "conformance": ["@modelcontextprotocol/conformance@0.2.0-alpha.12"],
    "dockerfile-linter": ["dockerfile-utils@0.16.3"],
    "peers": [
        *(f"@modelcontextprotocol/server-{name}@2026.8.31" for name in ("everything", "filesystem", "memory")),
        "@copilotkit/aimock@1.44.0",
    ],
}
CONDA_PACKAGES = {"tools": ["nodejs=22", "actionlint=1.7.12"]}
BROWSERS = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")


def python(name):
    """The interpreter of one of PYTHON_PACKAGES. The simulator is not installed there."""
    return venv_program(_installed(name), "python")


def node_modules(name):
    """Of one of NODE_PACKAGES."""
    node()
    return _installed(name) / "node_modules"


def node_project(name, directory, *files):
    """Copies `files` into `directory`, beside that environment's packages: `import` does not look in NODE_PATH."""
    modules = node_modules(name)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / "node_modules").symlink_to(modules, target_is_directory=True)
    for file in files:
        shutil.copy(file, directory)
    return directory


def node(at_least=20):
    path = program("node")
    if (major := node_major(path)) < at_least:
        pytest.skip(f"needs Node {at_least}, and {path} is Node {major}")
    return path


def chromium():
    return program(*BROWSERS)


def program(*names):
    """The first of these that is installed, such as `actionlint` or `git`."""
    return find_program(*names) or pytest.skip(f"needs {names[0]}, which is not on PATH")


def schema_directory():
    """The `schema` folder of the MCP specification's repository, which holds REVISION/schema.json."""
    if not (directory := os.environ.get("MCP_SCHEMA_DIR")):
        pytest.skip("needs the official schemas: set MCP_SCHEMA_DIR")
    return Path(directory)


def find_program(*names):
    return next((Path(found) for name in names if (found := shutil.which(name, path=search_path()))), None)


def search_path():
    return f"{TOOLS / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"


def venv_program(venv, name):
    return venv / "Scripts" / f"{name}.exe" if os.name == "nt" else venv / "bin" / name


def _installed(name):
    if name not in PYTHON_PACKAGES | NODE_PACKAGES:
        raise KeyError(name)
    if not (CLIENTS / name / RECEIPT).exists():
        pytest.skip(f"needs .clients/{name}: run `make clients`")
    return CLIENTS / name


@cache
def node_major(path):
    version = subprocess.run([path, "--version"], capture_output=True, text=True, check=True).stdout
    return int(version.removeprefix("v").partition(".")[0])
