"""Writes the live timeline to stderr from a thread, so that a pipe that nobody reads cannot stall the server."""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Full, Queue

from simulator.protocol.jsonrpc import Json
from simulator.reports.terminal import wants_colour
from simulator.reports.timeline import timeline_line
from simulator.runtime.collector import postponing_full_collections
from simulator.runtime.stdio.descriptors import STDERR, write_all

_MAX_QUEUED_LINES = 20_000
_MOST_LARGE_ENTRIES = 4


class LiveOutput:
    """A patient listener to journals."""

    def __init__(self) -> None:
        self.colour = wants_colour(sys.stderr)
        self._lines: Queue[str | Callable[[], Json] | None] = Queue(_MAX_QUEUED_LINES)
        self._dropped = 0
        # A large entry is held whole until its turn, so only a few may be.
        self._room_for_large = threading.Semaphore(_MOST_LARGE_ENTRIES)
        self._thread = threading.Thread(target=self._drain_queue, daemon=True)
        self._thread.start()

    def write_line(self, line: str) -> None:
        """Queue a line. If the queue is full, drop it, and report the number dropped with the next line."""
        gap = f"... {self._dropped} lines were dropped because stderr was not being read\n" if self._dropped else ""
        try:
            self._lines.put_nowait(f"{gap}{line}\n")
            self._dropped = 0
        except Full:
            self._dropped += 1

    def __call__(self, entry: Json) -> None:
        if line := self._line_of(entry):
            self.write_line(line)

    def take_later(self, make_entry: Callable[[], Json]) -> None:
        if not self._dropped and self._room_for_large.acquire(blocking=False):
            with suppress(Full):
                return self._lines.put_nowait(make_entry)
            self._room_for_large.release()
        return self(make_entry())

    def _line_of(self, entry: Json) -> str | None:
        return timeline_line(entry, colour=self.colour, with_server=entry["server"] != "default")

    def _text_of_large(self, make_entry: Callable[[], Json]) -> str:
        with postponing_full_collections():
            line = self._line_of(make_entry())
        self._room_for_large.release()
        return f"{line}\n" if line else ""

    def close(self) -> None:
        with suppress(Full):
            self._lines.put_nowait(None)
        self._thread.join(0.5)

    def _drain_queue(self) -> None:
        with suppress(OSError):
            while (item := self._lines.get()) is not None:
                text = item if isinstance(item, str) else self._text_of_large(item)
                write_all(STDERR, text.encode(sys.stderr.encoding or "utf-8", errors="backslashreplace"))
