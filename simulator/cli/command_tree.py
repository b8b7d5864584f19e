"""Starts the command given to `run`, and tracks, signals and ends all its descendants.

The command stays in our process group, so the terminal, job control and a CI runner's group kill all work as they
would without us. Descendants are found by ancestry, since an SDK often starts its servers in a new session.
"""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.1
_GRACE_SECONDS = 2


class CommandTree:
    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        popen_of: Callable[[int], subprocess.Popen[bytes] | None] = lambda pid: None,
    ) -> None:
        """Start the command, or raise OSError. `popen_of` finds our other children whose exit status is wanted."""
        self._popen_of = popen_of
        self._adopts_orphans = _adopt_orphans()
        # A shell that `exec`s us hands over its background jobs as our children. They must be left alone.
        self._unrelated = set(psutil.Process().children(recursive=True))
        self._seen: frozenset[psutil.Process] = frozenset()
        self._process = subprocess.Popen(argv, env=environment)

    def wait(self) -> int:
        """Wait for the command itself to exit, and return its status. A negative status is a signal number."""
        while self._process.returncode is None:
            if self._adopts_orphans:
                self._reap_next_child()
            else:
                self._members()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_POLL_SECONDS)
        return self._process.returncode

    def pass_on(self, number: int) -> None:
        """Forward a signal to the descendants in our process group, as a terminal would."""
        for member in self._members():
            with suppress(psutil.Error, OSError):
                if sys.platform == "win32":
                    member.terminate()
                elif member.pid == self._process.pid or os.getpgid(member.pid) == os.getpgrp():
                    member.send_signal(number)

    def kill(self) -> None:
        for member in self._members():
            with suppress(psutil.Error):
                member.kill()

    def end(self) -> None:
        """Terminate whatever the command has left running, and kill what outlasts the grace period."""
        members = self._members()
        for member in members:
            with suppress(psutil.Error):
                member.terminate()
        psutil.wait_procs(members, _GRACE_SECONDS)
        # Repeat, because a process may have been forking as it was killed.
        for _ in range(5):
            if not (members := self._members()):
                return
            self.kill()
            psutil.wait_procs(members, _GRACE_SECONDS)

    def _reap_next_child(self) -> None:
        """Reap any child, or adopted orphans would stay as zombies and look alive to whoever waits for them."""
        assert sys.platform == "linux"
        if (ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)) is None:
            return
        if popen := self._process if ended.si_pid == self._process.pid else self._popen_of(ended.si_pid):
            popen.wait()
        else:
            with suppress(ChildProcessError):
                os.waitpid(ended.si_pid, 0)

    def _members(self) -> list[psutil.Process]:
        """Return the command and its descendants, and remember them in case they are orphaned later."""
        found: set[psutil.Process] = set()
        for root in (*psutil.Process().children(), *self._seen):
            with suppress(psutil.Error):
                # `is_running` is also false if the pid has been reused.
                if root not in found and root not in self._unrelated and root.is_running():
                    found.update([root, *root.children(recursive=True)])
        self._seen = frozenset(found)
        return list(found)


def _adopt_orphans() -> bool:
    """Make orphaned descendants our children, and return whether that worked. Only Linux can do it."""
    return sys.platform == "linux" and bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def comes_from_the_keyboard(number: int) -> bool:
    """Return whether the terminal sends this signal to the command too, so that it needs no forwarding."""
    if sys.platform == "win32":
        return number == signal.SIGINT
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return number in (signal.SIGINT, signal.SIGQUIT) and os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
