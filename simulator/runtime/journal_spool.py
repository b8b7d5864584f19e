"""Keeps on disk the entries that a journal drops from memory, so that a long run is judged on all of them."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from simulator.journal.store import Journal
from simulator.protocol.jsonrpc import Json


@dataclass(slots=True)
class _Stretch:
    """Entries of one journal that follow one another in the file."""

    start: int
    end: int


class SpoolFile:
    """A temporary file with no name, made on first use. Journals share one, as thousands of files cannot be open."""

    def __init__(self) -> None:
        self.size = 0
        # After a failed write it takes no more, and even earlier ones may not have left its buffer.
        self.has_failed = False
        self._file: IO[bytes] | None = None

    def append(self, entry: Json) -> None:
        if self.has_failed:
            return
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, _close_quietly, self._file)
            self.size += self._file.write(pickle.dumps(entry))
        except OSError:
            self.has_failed = True

    def read(self, stretch: _Stretch) -> Iterator[Json]:
        assert self._file is not None
        self._file.seek(stretch.start)
        try:
            while self._file.tell() < stretch.end:
                yield pickle.load(self._file)
        finally:
            self._file.seek(self.size)


class JournalSpool:
    """Costs nothing until the journal, or the process, is full."""

    def __init__(self, journal: Journal, file: SpoolFile | None = None) -> None:
        self._journal = journal
        self._file = file or SpoolFile()
        self._stretches: list[_Stretch] = []
        self._count = 0
        journal.on_drop = self._keep

    def entries(self) -> list[Json]:
        """Return every entry. If the disk could not take some, return those in memory, led by a `truncated` entry."""
        if self._count == self._journal.dropped and not self._file.has_failed:
            with suppress(OSError):
                kept = [entry for stretch in self._stretches for entry in self._file.read(stretch)]
                return [*kept, *self._journal.entries(self._journal.dropped)]
        return list(self._journal.entries())

    def close(self) -> None:
        """Let the journal be freed with its server."""
        self._journal.on_drop = None

    def _keep(self, entry: Json) -> None:
        start = self._file.size
        self._file.append(entry)
        if not self._stretches or self._stretches[-1].end != start:
            self._stretches.append(_Stretch(start, start))
        self._stretches[-1].end = self._file.size
        self._count += 1


def _close_quietly(file: IO[bytes]) -> None:
    """Close the file, even if a full disk cannot take what is left in its buffer."""
    with suppress(OSError):
        file.close()
