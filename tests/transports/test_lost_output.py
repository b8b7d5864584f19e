"""A stdio server whose replies cannot reach its client says so, and puts them nowhere else."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from simulator import Simulator, limits
from tests.harness.processes import read_journal
from tests.harness.raw import COMMAND, PATIENCE, Child, echo, message

pytestmark = pytest.mark.slow

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell")
PING = message("ping") + b"\n"


@pytest.fixture(params=["standalone", "attached"])
def options(request):
    with ExitStack() as stack:
        yield ["--attach", stack.enter_context(Simulator()).url] if request.param == "attached" else []


def redirected(redirection, *arguments):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *COMMAND, *map(str, arguments)]
    return subprocess.run(command, input=PING, capture_output=True, timeout=PATIENCE)


def stdio_with_limit(name, value):
    program = f"import sys; from simulator import cli, limits; limits.{name} = {value}; sys.exit(cli.main())"
    return [sys.executable, "-c", program, "stdio"]


@posix_only
@pytest.mark.parametrize(("redirection", "name"), [(">&-", b"stdout"), ("<&-", b"stdin")])
def test_it_is_refused_without_stdin_or_stdout(tmp_path, options, redirection, name):
    done = redirected(redirection, "stdio", *(options or ["--journal", tmp_path / "journal"]))
    assert done.returncode == 2
    assert done.stderr.startswith(b"mcp-simulator: %s is closed" % name)
    assert not (tmp_path / "journal").exists()


@posix_only
def test_without_stderr_it_serves_and_the_journal_holds_only_entries(tmp_path):
    done = redirected("2>&-", "stdio", "-p", "session-expiry", "--journal", tmp_path / "journal")
    assert (done.returncode, done.stdout.count(b"\n")) == (0, 1)
    assert read_journal(tmp_path / "journal")[-1]["kind"] == "stop"


@posix_only
def test_another_command_takes_a_closed_stream_for_the_null_device():
    done = redirected(">&-", "show", "healthy")
    assert (done.returncode, done.stderr) == (0, b"")


@posix_only
def test_a_stdout_that_cannot_be_written_is_an_error(options):
    done = redirected("1</dev/null", "stdio", *options)
    assert done.returncode == 1
    assert done.stderr == b"mcp-simulator: replies were lost: cannot write to stdout: Bad file descriptor\n"


def test_a_client_that_has_gone_is_no_error(options):
    with Child(*options) as child:
        child.stdout.close()
        child.stdin.write(PING)
        child.stdin.close()
        assert (child.stderr.read(), child.wait(PATIENCE)) == (b"", 0)


def test_a_reader_that_is_too_far_behind_is_told_once(monkeypatch, options):
    monkeypatch.setattr(limits, "UNREAD_BYTES", 100_000)
    with Child(*options, command=stdio_with_limit("UNREAD_BYTES", 100_000)) as child:
        child.initialize()
        # More than the buffers of the relay's connection can hold, in both directions.
        for number in range(2, 42):
            child.tell(echo("x" * 1_000_000, number))
        output, errors = child.communicate(timeout=PATIENCE)
    assert 0 < output.count(b"\n") < 40
    assert errors.count(b"replies were lost: the client has left more than 100,000 bytes unread") == 1
    assert child.returncode == 1


def test_replies_that_are_never_read_are_an_error(options):
    with Child(*options, command=stdio_with_limit("LINGER_SECONDS", 0.1)) as child:
        child.initialize()
        child.tell(echo("x" * 1_000_000))
        child.stdout.read(1)
        child.stdin.close()
        assert child.wait(PATIENCE) == 1
        assert b"replies were lost: the client had not read them" in child.stderr.read()
