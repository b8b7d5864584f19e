"""A process's own stdio, for the server and the relay alike. The relay must start fast: import little here."""

import errno
import os
import select
import sys

STDIN, STDOUT, STDERR = 0, 1, 2
LEFT_UNREAD = "replies were lost: the client had not read them when the process had to end"


def fill_closed() -> None:
    """Put the null device on any of the three that is closed, or the next file or socket would get its output."""
    for descriptor in (STDIN, STDOUT, STDERR):
        try:
            os.fstat(descriptor)
        except OSError:
            # It gets the lowest free number, which is this one.
            os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)


def why_unusable() -> str | None:
    """If the process was started without stdin or stdout, say so."""
    for name, stream in (("stdin", sys.__stdin__), ("stdout", sys.__stdout__)):
        if stream is None:
            return f"{name} is closed, and a stdio server needs it to talk to its client"
    return None


def why_unwritable(error: OSError) -> str | None:
    """Explain a failed write to stdout, unless it only means that the client has gone."""
    # Windows gives EINVAL for a pipe that has no reader.
    if isinstance(error, ConnectionError) or (sys.platform == "win32" and error.errno == errno.EINVAL):
        return None
    return f"replies were lost: cannot write to stdout: {error.strerror}"


def use_binary_mode() -> None:
    """Stop Windows from translating line ends on stdin, stdout and stderr."""
    if sys.platform == "win32":
        import msvcrt

        for descriptor in (STDIN, STDOUT, STDERR):
            msvcrt.setmode(descriptor, os.O_BINARY)


def read_stdin() -> bytes:
    """Wait for the next bytes on stdin and return them, or b"" once it is closed."""
    while True:
        try:
            return os.read(STDIN, 1 << 16)
        except BlockingIOError:
            _wait_until_ready([STDIN], [])
        except OSError:
            return b""


def write_all(descriptor: int, data: bytes) -> None:
    """Write all the bytes, waiting for room as long as it takes. Raise OSError if the reader is gone."""
    rest: bytes | memoryview = data
    while rest:
        try:
            written = os.write(descriptor, rest)
            rest = b"" if written == len(rest) else memoryview(rest)[written:]
        except BlockingIOError:
            _wait_until_ready([], [descriptor])


def _wait_until_ready(reading: list[int], writing: list[int]) -> None:
    """Block until a descriptor is ready. This is needed because some hosts give their children non-blocking pipes."""
    select.select(reading, writing, [])


def redirect_to_null(descriptor: int) -> None:
    """Close the descriptor as the client sees it, but keep its number taken so that no later file gets it."""
    null = os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, descriptor)
    os.close(null)


def leave_child(seconds: float) -> None:
    """Start a process that holds our stdout and stderr open for that long."""
    import subprocess

    program = f"import time; time.sleep({float(seconds)})"
    subprocess.Popen([sys.executable, "-I", "-S", "-c", program, "mcp-simulator-child"], stdin=subprocess.DEVNULL)
