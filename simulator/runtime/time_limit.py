"""Runs a pure function under a time limit, in a child process, since nothing less can stop a regular expression.

All of a process's servers share one child, which starts with the first rule that will need it, or else on first use.
It ends itself when a call overruns, and when its stdin closes, so none is left behind even by SIGKILL.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from simulator import limits
from simulator.profile.patterns import seconds_to_match
from simulator.profile.rule import Rule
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

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def call(self, seconds: float, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        import pickle

        if not self.is_running:
            self.end()
            self._process = _start_child()
        process, began = self._process, monotonic()
        assert process is not None and process.stdin is not None and process.stdout is not None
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


def start_child_for(rules: Iterable[Rule], *, wait: bool = False) -> None:
    """Have a worker start the child if one of the rules will need it, so that no request waits for its launch."""
    child = _child_of(os.getpid())
    if child.is_running or not any(rule.when.has_slow_regex for rule in rules):
        return

    def start() -> None:
        try:
            # Any call makes it import the module that matches. A failure comes again in the call that needs it.
            with suppress(OSError):
                child.call(limits.REGEX_SECONDS, seconds_to_match, (0,))
        finally:
            child.lock.release()

    # The lock is taken here, so that the child cannot start after a later `end_child`.
    if child.lock.acquire(blocking=False):
        (worker := threading.Thread(target=start, name="mcp-simulator-matcher", daemon=True)).start()
        if wait:
            worker.join()


def end_child() -> None:
    """End the child, if there is one. The next call starts another."""
    child = _child_of(os.getpid())
    with child.lock:
        child.end()
