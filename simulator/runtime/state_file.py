"""`--state FILE`: the script's position, carried from one stdio launch to the next.

Every turn of the engine is a transaction under a lock on a file beside it: read what other launches did,
run, and replace the file atomically. A launch that is killed leaves the old file or the new one.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from simulator.engine.engine import Engine
from simulator.engine.snapshot import FORMAT, restore, snapshot_of
from simulator.runtime.lock_file import LockFile

_KIND = "mcp-simulator state"
_MOST_BYTES = 64 * 1024 * 1024


class StateFileError(Exception):
    """The state file cannot be read or written, or is not this profile's. The message is for the user."""


class StateFile:
    def __init__(self, path: Path, engine: Engine) -> None:
        """Restore the engine from the file, if there is one. Raise StateFileError if it cannot be used."""
        self._path = Path(os.path.realpath(path))
        self._path_as_given = path
        self._engine = engine
        # The file's bytes when this launch last read or wrote it.
        self._last_seen: bytes | None = None
        self._lock = LockFile(f"{self._path}.lock")
        try:
            with self._explaining_os_errors():
                # Before the lock file is made: it has no place beside a device.
                self._require_regular_file()
                # Windows cannot replace a file that is open, so even a read needs the lock.
                with self._lock.held():
                    self._load()
        except StateFileError:
            self._lock.discard()
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Lock the file, load what other launches saved, and save once the block has run."""
        with self._explaining_os_errors(), self._lock.held():
            self._load()
            yield
            self._save()

    @contextmanager
    def _explaining_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StateFileError(f"cannot use the state file {self._path_as_given}: {error.strerror}") from None

    def _refusal(self, cause: str) -> StateFileError:
        return StateFileError(
            f"the state file {self._path_as_given} {cause}. It is left as it is; delete it to start over"
        )

    def _require_regular_file(self) -> None:
        if self._path.exists() and not self._path.is_file():
            raise StateFileError(f"the state file {self._path_as_given} is not a regular file")

    def _load(self) -> None:
        """Restore the engine from the file, if another launch has changed it."""
        self._require_regular_file()
        try:
            with self._path.open("rb") as file:
                data = file.read(_MOST_BYTES)
        except FileNotFoundError:
            data = b""
        # An empty file is what `mktemp` gives, and is a fresh start.
        if data and data != self._last_seen:
            try:
                restore(self._engine, self._checked(json.loads(data)))
            except (ValueError, RecursionError) as error:
                raise self._refusal(f"is damaged ({error})") from None
        self._last_seen = data

    def _checked(self, saved: Any) -> dict[str, Any]:
        """Return the file's JSON if it has our format and is for this profile, or raise StateFileError."""
        if not isinstance(saved, dict) or saved.get("kind") != _KIND:
            raise self._refusal("is not a state file")
        if saved.get("format") != FORMAT:
            raise self._refusal(f"has format {saved.get('format')}, and this release reads format {FORMAT}")
        profile = self._engine.profile
        if saved.get("profile") != profile.name:
            raise self._refusal(f"belongs to the profile {saved.get('profile')}, not {profile.name}")
        if saved.get("digest") != profile.digest:
            raise self._refusal(f"belongs to another version of the profile {profile.name}")
        return saved

    def _save(self) -> None:
        """Replace the file atomically, if the engine's state differs from it."""
        profile = self._engine.profile
        header = {"kind": _KIND, "format": FORMAT, "profile": profile.name, "digest": profile.digest}
        data = json.dumps(header | snapshot_of(self._engine), indent=1).encode() + b"\n"
        if data != self._last_seen:
            draft = Path(f"{self._path}.tmp")
            draft.write_bytes(data)
            draft.replace(self._path)
            self._last_seen = data
