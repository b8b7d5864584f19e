"""The processes of an upstream that is a command. Threads read and write their pipes, as Windows cannot poll one."""

import errno
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, TypeAlias

from simulator.backend.upstream.network import ProcessListener
from simulator.names import TOKEN_VARIABLE
from simulator.runtime.upstream import watchdog

# Runs a callback in a turn of the engine, and may be called from any thread.
Post: TypeAlias = Callable[[Callable[[], None]], None]

_READ_BYTES = 64 * 1024
# How many reads may wait for the engine. Past that the process is left to block, as a slow client would leave it.
_READS_AHEAD = 8
_POLL_SECONDS = 0.2


class Processes:
    def __init__(self, argv: Sequence[str], post: Post) -> None:
        """Start the first process at once, so that a command that cannot start raises OSError here."""
        # Only a shell would find `npx.cmd` for `npx`.
        self._argv = [(sys.platform == "win32" and shutil.which(argv[0])) or argv[0], *argv[1:]]
        self._post = post
        self._lock = threading.Lock()
        self._running: dict[int, Child] = {}
        self._watchdog = _spawn([sys.executable, "-P", watchdog.__file__], subprocess.DEVNULL)
        try:
            self._unused: Child | None = self._start()
        except OSError:
            self._dismiss_watchdog()
            raise

    def launch(self, listener: ProcessListener) -> "Child":
        child, self._unused = self._unused or self._start(), None
        child.listen(listener, self._post)
        return child

    def popen_of(self, pid: int) -> subprocess.Popen[bytes] | None:
        """Return the process with that id, if it is one of these, so that no one else takes its exit status."""
        return child.popen if (child := self._running.get(pid)) else None

    def close(self) -> None:
        """End every process, and block until all have."""
        children = list(self._running.values())
        for child in children:
            child.end()
        for child in children:
            child.has_ended.wait()
        self._dismiss_watchdog()

    def _start(self) -> "Child":
        child = Child(_spawn(self._argv, subprocess.PIPE), self._forget)
        self._running[child.popen.pid] = child
        self._tell_watchdog(child)
        return child

    def _forget(self, child: "Child") -> None:
        self._tell_watchdog(child)
        del self._running[child.popen.pid]

    def _tell_watchdog(self, child: "Child") -> None:
        with self._lock, suppress(OSError, ValueError):
            _pipe(self._watchdog.stdin).write(b"%d\n" % child.popen.pid)

    def _dismiss_watchdog(self) -> None:
        self._watchdog.kill()
        self._watchdog.wait()
        _pipe(self._watchdog.stdin).close()


class Child:
    """Implements `Process`."""

    def __init__(self, popen: subprocess.Popen[bytes], on_ended: Callable[["Child"], None]) -> None:
        self.popen = popen
        self.has_ended = threading.Event()
        self._on_ended = on_ended
        self._is_ending = False
        self._is_listened_to = False
        # None closes stdin.
        self._to_write: SimpleQueue[bytes | None] = SimpleQueue()
        # Each is changed by one thread alone.
        self._bytes_queued = self._bytes_written = 0
        _start_thread(self._write_stdin)

    @property
    def unread_bytes(self) -> int:
        return self._bytes_queued - self._bytes_written

    def listen(self, listener: ProcessListener, post: Post) -> None:
        self._is_listened_to = True
        stderr = _start_thread(partial(self._read, _pipe(self.popen.stderr), listener.stderr, post))

        def read_stdout() -> None:
            self._read(_pipe(self.popen.stdout), listener.stdout, post)
            with suppress(subprocess.TimeoutExpired):
                self.popen.wait(watchdog.GRACE_SECONDS)
            # Its last words are often the reason for its end.
            stderr.join(_POLL_SECONDS)
            if not self._is_ending:
                post(lambda: None if self._is_ending else listener.exited(self.popen.returncode))

        _start_thread(read_stdout)

    def write(self, data: bytes) -> None:
        self._bytes_queued += len(data)
        self._to_write.put(data)

    def end(self) -> None:
        if not self._is_ending:
            self._is_ending = True
            _start_thread(self._end_and_reap)

    def _end_and_reap(self) -> None:
        try:
            watchdog.end_processes([self.popen.pid], partial(self._to_write.put, None))
            self.popen.wait()
            for pipe in () if self._is_listened_to else (self.popen.stdout, self.popen.stderr):
                _pipe(pipe).close()
            self._on_ended(self)
        finally:
            self.has_ended.set()

    def _write_stdin(self) -> None:
        # A process that stops reading shows that by its stdout's end, or by never answering.
        with suppress(OSError), _pipe(self.popen.stdin) as stdin:
            while (data := self._to_write.get()) is not None:
                rest = memoryview(data)
                while rest:
                    rest = rest[stdin.write(rest) :]
                self._bytes_written += len(data)

    def _read(self, pipe: IO[bytes], take: Callable[[bytes], None], post: Post) -> None:
        room = threading.Semaphore(_READS_AHEAD)

        def hand_over(data: bytes) -> None:
            if not self._is_ending:
                take(data)
            room.release()

        with suppress(OSError), pipe:
            while data := pipe.read(_READ_BYTES):
                if not self._is_ending:
                    post(partial(hand_over, data))
                while not self._is_ending and not room.acquire(timeout=_POLL_SECONDS):
                    pass


def _spawn(argv: Sequence[str], output: int) -> subprocess.Popen[bytes]:
    """Start a process in a group of its own, so that Ctrl-C leaves it to us and its orphans can be found."""
    environment = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
    try:
        return subprocess.Popen(
            argv,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=environment,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    except ValueError as error:
        raise OSError(errno.EINVAL, str(error)) from None


def _pipe(pipe: IO[bytes] | None) -> IO[bytes]:
    assert pipe is not None
    return pipe


def _start_thread(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="mcp-simulator-upstream", daemon=True)
    thread.start()
    return thread
