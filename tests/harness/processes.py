"""The command as a child process."""

import json
import subprocess
import sys
from contextlib import contextmanager

COMMAND = [sys.executable, "-m", "simulator"]
PATIENCE = 240


def run(*command, **options):
    """Its stdout. If it fails, so does the test, with all that it printed."""
    ended = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE, **options)
    assert ended.returncode == 0, f"{command} gave status {ended.returncode}\n{ended.stdout}\n{ended.stderr}"
    return ended.stdout


@contextmanager
def serving(*arguments, command=(*COMMAND, "serve"), **options):
    """A quiet `serve` on a free loopback port. Gives the process, with `url` (of MCP) and `origin` added."""
    argv = [*command, "--host", "127.0.0.1", "--port", "0", "--quiet", *arguments]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, encoding="utf-8", **options) as process:
        try:
            process.url = process.stdout.readline().strip()
            assert process.url.endswith("/mcp"), f"{argv} printed no URL"
            process.origin = process.url.removesuffix("/mcp")
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


def read_journal(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def with_limits(**values):
    """The command, with some of `simulator.limits` changed."""
    program = f"from simulator import limits; vars(limits).update({values!r}); import simulator.__main__"
    return [sys.executable, "-c", program]
