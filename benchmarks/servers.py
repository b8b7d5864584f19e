"""How each measured server is started."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.http_load import LoadResult, load
from benchmarks.messages import require
from simulator.runtime.launching import own_command
from tests.harness import environments

US, EVERYTHING, AIMOCK, PYTHON_SDK = "the simulator", "server-everything", "aimock", "the Python SDK"
SERVE = own_command("serve", "--port", "0", "--quiet")
STDIO = own_command("stdio")
_PEERS = Path(__file__).parent / "peers"


def stdio_commands() -> dict[str, list]:
    everything = environments.node_modules("peers") / "@modelcontextprotocol/server-everything/dist/index.js"
    return {US: STDIO, EVERYTHING: [environments.node(), everything, "stdio"], PYTHON_SDK: _python_sdk("stdio")}


def http_commands() -> dict[str, list]:
    # Not server-everything: in HTTP mode it listens on every interface.
    aimock = [environments.node(), _PEERS / "aimock.mjs", environments.node_modules("peers")]
    return {US: SERVE, AIMOCK: aimock, PYTHON_SDK: _python_sdk("http")}


def _python_sdk(transport: str) -> list:
    return [environments.python("python-v2"), _PEERS / "python_sdk.py", transport]


@dataclass(frozen=True)
class HttpServer:
    url: str
    process: psutil.Process

    def load(self, seconds: float) -> LoadResult:
        return load(self.url, self.process, seconds)

    def take_calls(self, at_least: int) -> None:
        """Put the server under load until it has answered that many calls."""
        while at_least > 0:
            at_least -= self.load(0.25).calls


@contextmanager
def listening(command: Sequence, stderr: int | None = None) -> Iterator[HttpServer]:
    """Start a command that prints its MCP URL once it listens, yield the server, and kill it afterwards."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            require(url.startswith("http://127.0.0.1:"), f"a loopback URL from {command}", url)
            yield HttpServer(url, psutil.Process(process.pid))
        finally:
            process.kill()
