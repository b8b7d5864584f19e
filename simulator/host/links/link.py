"""What every transport does, and what it tells the layer above."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

from simulator.host.errors import SessionLost
from simulator.protocol.jsonrpc import Json
from simulator.protocol.revisions import Revision


class Receiver(Protocol):
    def receive(self, data: bytes, reply_to: Any = None) -> None:
        """One message. `reply_to` is the id of the request whose own HTTP response brought it."""

    def awaits(self, request_id: Any) -> bool: ...

    def lose(self, error: SessionLost) -> None:
        """The link has found out, by itself, that the session is over."""


class Link(ABC):
    # Whether each request has a stream of its own, which a stateless client closes in order to cancel.
    has_reply_streams = False
    carries_stateless = True
    # Set once it is negotiated.
    revision: Revision | None = None

    @property
    def is_stateless(self) -> bool:
        return self.revision is not None and self.revision.era == "stateless"

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def send(self, message: Json, headers: dict[str, str]) -> None:
        """Raises TransportError if this message fails. It may not return until the reply has been received."""

    @abstractmethod
    async def open_events(self) -> None:
        """Makes sure that a session can be told things unprompted."""

    @abstractmethod
    async def close(self) -> None: ...
