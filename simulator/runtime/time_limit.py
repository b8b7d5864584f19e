"""Runs a pure function under a time limit, in a child process, since nothing less can stop a regular expression.

All of a process's servers share one child, which starts on first use. It ends itself when a call overruns, and when
its stdin closes, so none is left behind even by SIGKILL.
"""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from simulator.runtime.real_time import monotonic

if TYPE_CHECKING:
    from subprocess import Popen

ResultT = TypeVar("ResultT")

# faulthandler's watchdog is a thread in C, which needs neither the GIL nor signals, and so works on Windows too.
_PROGRAM = """
import faulthandler, pickle, sys
sys.path[:] = sys.argv[1:]
while sys.stdin.buffer.peek(1):
    seconds, function, arguments = pickle.load(sys.stdin.buffer)
    faulthandler.dump_traceback_later(seconds, exit=True)
    try:
        outcome = function(*arguments), None
    except Exception as error:
        outcome = None, error
    faulthandler.cancel_dump_traceback_later()
    pickle.dump(outcome, sys.stdout.buffer)
    sys.stdout.buffer.flush()
"""


class _Child:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._process: Popen[bytes] | None = None

    def call(self, seconds: float, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        import pickle

        if self._process is None or self._process.poll() is not None:
            self.end()
            self._process = _start_child()
        process, began = self._process, monotonic()
        assert process.stdin is not None and process.stdout is not None
        try:
            process.stdin.write(pickle.dumps((seconds, function, arguments)))
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except (EOFError, OSError):
            self.end()
            if monotonic() - began >= seconds:
                raise TimeoutError from None
            raise ChildProcessError(f"the process that matches patterns ended with {process.returncode}") from None
        if error is not None:
            raise error
        return result

    def end(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(OSError), process:
                process.kill()
            process.wait()


@cache
def _child_of(process_id: int) -> _Child:
    """Keep one for each process, so that a fork leaves its parent's alone."""
    return _Child()


def _start_child() -> "Popen[bytes]":
    from subprocess import DEVNULL, PIPE, Popen

    package_parent = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    argv = [sys.executable, "-I", "-S", "-c", _PROGRAM, *map(str, (package_parent, *sys.path))]
    return Popen(argv, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)


def run_within(seconds: float, function: Callable[..., ResultT], /, *arguments: Any) -> ResultT:
    """Call a pure, picklable function. Raise TimeoutError if it takes longer than that."""
    child = _child_of(os.getpid())
    with child.lock:
        result: ResultT = child.call(seconds, function, arguments)
    return result


def end_child() -> None:
    """End the child, if there is one. The next call starts another."""
    child = _child_of(os.getpid())
    with child.lock:
        child.end()
