"""The interface of a transport, and the callbacks through which it reports to the JSON-RPC layer."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import httpx

from simulator.host.errors import SessionLost
from simulator.protocol.jsonrpc import Json
from simulator.protocol.revisions import Revision


class Receiver(Protocol):
    def receive(self, data: bytes, reply_to: Any = None) -> None:
        """Handle one incoming message. `reply_to` is the id of the request whose HTTP response carried it."""

    def is_pending(self, request_id: Any) -> bool:
        """Return whether this request is still waiting for its response."""

    def mark_lost(self, error: SessionLost) -> None:
        """End the session with this error, and fail every pending request."""


class TokenAttempt(Protocol):
    """Provides the token for one HTTP request, each time that it is sent."""

    async def token(self) -> str | None: ...

    def is_refused(self, response: httpx.Response, *, has_session: bool) -> bool:
        """Return whether this response asks for another token."""

    async def recover(self) -> None:
        """Get another token after a refusal, or raise TransportError."""


class TokenSource(Protocol):
    def begin(self, *, may_prompt: bool) -> TokenAttempt: ...


class Link(ABC):
    # Whether each request has a stream of its own, which a stateless client closes in order to cancel.
    has_reply_streams = False
    carries_stateless = True
    # None until negotiation has finished.
    revision: Revision | None = None

    @property
    def is_stateless(self) -> bool:
        return self.revision is not None and self.revision.era == "stateless"

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def send(self, message: Json, headers: dict[str, str]) -> None:
        """Send one message, or raise TransportError. This may block until the reply has been received."""

    @abstractmethod
    async def open_events(self) -> None:
        """Open the stream for the server's own notifications and requests, if the transport needs one."""

    @abstractmethod
    async def close(self) -> None: ...
