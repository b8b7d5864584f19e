"""Ends an upstream's processes. As a program, it does so when the simulator is killed and cannot.

Its stdin is a pipe from the simulator. Each line is a process id, once when it starts and again when it has ended.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress

import psutil

# How long a process has to end after its stdin closes, and again after SIGTERM.
GRACE_SECONDS = 1
_POLL_SECONDS = 0.005


def end_processes(leaders: Collection[int], close_stdin: Callable[[], None]) -> None:
    """End these processes and their descendants as the spec has a client do: stdin, then SIGTERM, then SIGKILL.

    On POSIX each must lead a process group, by which its orphans are found.
    """

    def is_running(process: psutil.Process) -> bool:
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def wait_for_members() -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(is_running, members)) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    members: list[psutil.Process] = []
    for pid in leaders:
        with suppress(psutil.Error):
            leader = psutil.Process(pid)
            members += [leader, *leader.children(recursive=True)]
    close_stdin()
    for is_last_resort in (False, True):
        wait_for_members()
        for member in members:
            with suppress(psutil.Error):
                member.kill() if is_last_resort else member.terminate()
        if sys.platform != "win32":
            for pid in leaders:
                with suppress(OSError):
                    os.killpg(pid, signal.SIGKILL if is_last_resort else signal.SIGTERM)
    wait_for_members()


def _watch() -> None:
    running: set[int] = set()
    for line in sys.stdin:
        running ^= {int(line)}
    if running:
        end_processes(running, lambda: None)


if __name__ == "__main__":
    _watch()
