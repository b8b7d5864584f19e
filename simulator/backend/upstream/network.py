"""The I/O that the runtime does for an upstream. No call blocks, and none calls its listener before it has returned."""

from collections.abc import Callable
from typing import Protocol

from simulator.output.wire import Ending


class ProcessListener(Protocol):
    def stdout(self, data: bytes) -> None: ...

    def stderr(self, data: bytes) -> None: ...

    def exited(self, status: int | None) -> None:
        """Learn that its stdout has ended. The status is None if it is still running."""


class Process(Protocol):
    @property
    def unread_bytes(self) -> int:
        """How much of what was written it has yet to read."""

    def write(self, data: bytes) -> None: ...

    def end(self) -> None:
        """Close its stdin, and see to it that it and its descendants end. The listener hears nothing more."""


class ResponseListener(Protocol):
    def head(self, status: int, headers: dict[str, str]) -> None:
        """Take the response's status, and its headers with their names in lower case."""

    def data(self, data: bytes) -> None:
        """Take the next part of the body, decompressed."""

    def end(self) -> None: ...

    def failed(self, cause: str, ending: Ending | None) -> None:
        """Learn that the response will not be whole. `ending` is None if there never was a connection."""


class Network(Protocol):
    @property
    def url(self) -> str | None:
        """Where the upstream is, or None if it is a command."""

    @property
    def headers(self) -> dict[str, str]:
        """What each HTTP request carries in place of the client's own, with names in lower case."""

    def launch(self, listener: ProcessListener) -> Process:
        """Start the command, or raise OSError."""

    def request(
        self, verb: str, url: str, headers: dict[str, str], body: bytes, listener: ResponseListener
    ) -> Callable[[], None]:
        """Send a request to a URL of the upstream's own origin, and return a way to hang up on it."""
