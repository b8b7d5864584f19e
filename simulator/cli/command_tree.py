"""The command under `run`, and every process that comes of it.

It stays in our process group, so the terminal, job control and a CI runner's group kill all work as they would
without us. Its descendants are found by ancestry, since an SDK often starts its servers in a session of their own.
"""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_LOOK_EVERY_SECONDS = 0.1
_GRACE_SECONDS = 2


class CommandTree:
    def __init__(self, argv: Sequence[str], environment: Mapping[str, str]) -> None:
        """Starts it, or raises OSError."""
        self._adopts_orphans = _adopt_orphans()
        # A shell that ends in `exec` leaves us its background jobs, which are none of our business.
        self._strangers = set(psutil.Process().children(recursive=True))
        self._seen: frozenset[psutil.Process] = frozenset()
        self._process = subprocess.Popen(argv, env=environment)

    def wait(self) -> int:
        """Blocks until the command itself ends. A negative status is the signal that ended it."""
        while self._process.returncode is None:
            if self._adopts_orphans:
                # Any child, or the orphans would stay as zombies, which look alive to whoever waits for them to go.
                pid, status = os.waitpid(-1, 0)
                if pid == self._process.pid:
                    self._process.returncode = os.waitstatus_to_exitcode(status)
            else:
                self._members()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_LOOK_EVERY_SECONDS)
        return self._process.returncode

    def pass_on(self, number: int) -> None:
        """As a terminal would: to all of it that is in our process group."""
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
        """Ends whatever the command has left running: politely, and then not."""
        members = self._members()
        for member in members:
            with suppress(psutil.Error):
                member.terminate()
        psutil.wait_procs(members, _GRACE_SECONDS)
        # More than once, because one may have been forking as it was killed.
        for _ in range(5):
            if not (members := self._members()):
                return
            self.kill()
            psutil.wait_procs(members, _GRACE_SECONDS)

    def _members(self) -> list[psutil.Process]:
        found: set[psutil.Process] = set()
        for root in (*psutil.Process().children(), *self._seen):
            with suppress(psutil.Error):
                # `is_running` also sees through a pid that has gone to another process.
                if root not in found and root not in self._strangers and root.is_running():
                    found.update([root, *root.children(recursive=True)])
        self._seen = frozenset(found)
        return list(found)


def _adopt_orphans() -> bool:
    """Only Linux can make them our children. Elsewhere one is known only if it was seen before its parent died."""
    return sys.platform == "linux" and bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def comes_from_the_keyboard(number: int) -> bool:
    """Whether this is a signal that the terminal sends to the command as well as to us."""
    if sys.platform == "win32":
        return number == signal.SIGINT
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return number in (signal.SIGINT, signal.SIGQUIT) and os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
