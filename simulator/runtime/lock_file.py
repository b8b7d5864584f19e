"""An exclusive lock between processes, on a file that one of them may remove."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_POLL_SECONDS = 0.001


class LockFile:
    """The file is made on first use, and never written to. The system frees the lock of a process that is killed."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._was_made_here = False

    @contextmanager
    def held(self) -> Iterator[None]:
        # Imported here, so that a launch without `--state` does not pay for it.
        from filelock import lock_descriptor, unlock_descriptor

        while True:
            descriptor = self._opened()
            lock_descriptor(descriptor, poll_interval=_POLL_SECONDS)
            try:
                if self._is_at_path(descriptor):
                    yield
                    return
            finally:
                unlock_descriptor(descriptor)
            # A lock on a file that has been removed keeps out no newcomer.
            self._close()

    def discard(self) -> None:
        """Close the file, and remove it if it was not there before and that is safe for the other processes."""
        with suppress(OSError):
            if self._was_made_here and sys.platform == "win32":
                # Windows refuses to remove a file that any process has open.
                self._close()
                os.unlink(self._path)
            elif self._was_made_here:
                with self.held():
                    os.unlink(self._path)
        self._close()

    def _opened(self) -> int:
        if self._descriptor is None:
            is_new = not os.path.lexists(self._path)
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
            self._was_made_here = is_new
        return self._descriptor

    def _is_at_path(self, descriptor: int) -> bool:
        # On Windows an open file cannot be removed.
        if sys.platform == "win32":
            return True
        try:
            return os.path.samestat(os.fstat(descriptor), os.stat(self._path))
        except FileNotFoundError:
            return False

    def _close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
