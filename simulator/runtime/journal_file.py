"""`--journal FILE`: each entry as a line of JSON, written as it happens."""

import os
from collections.abc import Callable
from pathlib import Path

from simulator.protocol.jsonrpc import Json, encode
from simulator.runtime.stdio.descriptors import write_all


class JournalFileError(Exception):
    """The journal file cannot be opened, or is not a journal. The message is for the user."""


def installation_key() -> bytes:
    """Return bytes that every launch of this installation shares, and that no reader of a journal can know."""
    folder = Path(__file__).parent.stat()
    return f"{folder.st_ino} {folder.st_ctime_ns}".encode()


class JournalFile:
    """Appends entries to a file, so that every launch of a stdio server is kept. `pid` tells launches apart."""

    def __init__(self, path: Path, on_failure: Callable[[str], None]) -> None:
        """Open the file, or raise JournalFileError. `on_failure` is told why, once, if a later write fails."""
        self._path = path
        self._on_failure = on_failure
        self._stamp = {"pid": os.getpid()}
        self._has_failed = False
        try:
            is_cut_short = self._ends_mid_line()
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._descriptor = os.open(path, flags, 0o666)
            write_all(self._descriptor, b"\n" if is_cut_short else b"")
        except OSError as error:
            raise JournalFileError(self._failure_message(error)) from None

    def _ends_mid_line(self) -> bool:
        """Return whether the file ends in an unfinished line. Raise JournalFileError if it is not a journal."""
        if not self._path.is_file() or not self._path.stat().st_size:
            return False
        with self._path.open("rb") as file:
            if not b'{"seq":'.startswith(file.read(7)):
                raise JournalFileError(f"{self._path} exists and is not a journal; it is left as it is")
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"

    def write(self, entry: Json) -> None:
        if self._has_failed:
            return
        try:
            write_all(self._descriptor, encode(entry | self._stamp) + b"\n")
        except OSError as error:
            self._has_failed = True
            self._on_failure(self._failure_message(error))

    def _failure_message(self, error: OSError) -> str:
        return f"cannot write the journal {self._path}: {error.strerror}"
