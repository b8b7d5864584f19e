"""Installing the package as a user would."""

import os
import sys
from pathlib import Path

import httpx

from tests.harness.environments import venv_program
from tests.harness.processes import run

_HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


class Installation:
    """A new virtual environment, far from the checkout."""

    def __init__(self, directory: Path, *requirements):
        self.directory = directory
        self.python = venv_program(directory, "python")
        self.command = venv_program(directory, "mcp-simulator")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))}
        self.environment = inherited | {"PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"}
        run(sys.executable, "-m", "venv", directory)
        if requirements:
            self.run(self.python, "-m", "pip", "install", "--quiet", "--no-compile", *requirements)

    def run(self, *command, cwd=None):
        return run(*command, cwd=cwd or self.directory, env=self.environment)


def statuses_of_three_calls(url):
    """In one session. `session-expiry` gives 200, 200 and 404."""
    with httpx.Client(headers={"accept": "application/json, text/event-stream"}, timeout=60, trust_env=False) as client:

        def post(method, **more):
            return client.post(url, json={"jsonrpc": "2.0", "method": method, **more})

        client.headers["mcp-session-id"] = post("initialize", id=0, params=_HELLO).headers["mcp-session-id"]
        client.headers["mcp-protocol-version"] = _HELLO["protocolVersion"]
        post("notifications/initialized").raise_for_status()
        # This tool needs Faker, and its arguments are validated: two dependencies that load late.
        return [post("tools/call", id=id, params={"name": "list_customers"}).status_code for id in (1, 2, 3)]
