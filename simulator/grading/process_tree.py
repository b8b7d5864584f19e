"""A process that we started, and all that it started in turn."""

import os
import sys
from contextlib import suppress

import psutil

# Only Linux tells a process that wants the processor from one that sleeps; elsewhere both are "running".
_HELD_UP = {psutil.STATUS_STOPPED, psutil.STATUS_DISK_SLEEP} | ({psutil.STATUS_RUNNING} if psutil.LINUX else set())
_BUSY_SHARE = 0.15


class ProcessTree:
    """The root must lead a session of its own, where there are sessions."""

    def __init__(self, pid: int) -> None:
        self._members: set[psutil.Process] = set()
        # An orphan has no parent to be found by, but it stays in its session.
        self._sessions = {pid}
        self._cpu_seconds = 0.0
        with suppress(psutil.Error):
            self._members.add(psutil.Process(pid))

    def survey(self) -> None:
        """Learns of new members. It reads the whole process table, so it is not for every tick."""
        members = {member for member in self._members if member.is_running()}
        found: set[psutil.Process] = set()
        for member in sorted(members, key=lambda each: each.pid):
            if member not in found:
                with suppress(psutil.Error):
                    found.update(member.children(recursive=True))
        members |= found
        if sys.platform != "win32":
            session_of = _sessions_by_pid()
            self._sessions |= {member.pid for member in members}
            # The number of a session that has emptied may go to a stranger.
            self._sessions &= set(session_of.values())
            for pid, session in session_of.items():
                if session in self._sessions:
                    with suppress(psutil.Error):
                        members.add(psutil.Process(pid))
        self._members = members

    def usable_part(self, seconds: float) -> float:
        """All of them if it sleeps; if it wants a processor, as many as it has had since it was last asked."""
        is_held_up, before, self._cpu_seconds = False, self._cpu_seconds, 0
        for member in self._members:
            with suppress(psutil.Error), member.oneshot():
                is_held_up |= member.status() in _HELD_UP
                self._cpu_seconds += sum(member.cpu_times()[:2])
        used = max(0, self._cpu_seconds - before)
        return min(used, seconds) if is_held_up or used > _BUSY_SHARE * seconds else seconds

    def kill(self) -> None:
        # The second round gets what was being started during the first.
        for _ in range(2):
            self.survey()
            for member in self._members:
                with suppress(psutil.Error):
                    member.kill()


def _sessions_by_pid() -> dict[int, int]:
    sessions = {}
    for pid in psutil.pids():
        with suppress(OSError):
            sessions[pid] = os.getsid(pid)
    return sessions
