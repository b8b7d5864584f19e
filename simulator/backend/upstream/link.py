"""A link carries one upstream session, or one process, over one transport."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from simulator.backend.interface import Cut, Inbound, Mishaps, Reply
from simulator.protocol.jsonrpc import Json


@dataclass(slots=True, eq=False, repr=False)
class Outbound:
    """A client's message on its way to the upstream."""

    inbound: Inbound
    # As it goes out. It differs from the client's only where its id or its progress token was already in use.
    message: Json
    data: bytes
    # Takes the reply, if it is a request.
    on_reply: Callable[[Inbound, Reply], None]
    is_answered: bool = False
    is_abandoned: bool = False
    is_cancellation_sent: bool = False


@dataclass(slots=True)
class Response:
    """A whole HTTP response."""

    status: int
    headers: dict[str, str]
    body: bytes


class LinkListener(Protocol):
    @property
    def mishaps(self) -> Mishaps: ...

    def heard(self, data: bytes, on: Outbound | None = None, headers: dict[str, str] | None = None) -> None:
        """Take what should be a message. `on` is the request whose response carried it, under those headers."""

    def responded(self, to: Outbound, response: Response) -> None:
        """Take an HTTP response that is all the answer that a message will get."""

    def failed(self, sent: Outbound, cause: str | Cut) -> None:
        """Learn that a message will get no answer. A `Cut` says that the upstream had it, and ended its response."""

    def lost(self, cause: str) -> None:
        """Learn that the upstream's session is over."""


class Link(Protocol):
    @property
    def has_reply_streams(self) -> bool:
        """Whether each request has a response of its own, which shows what belongs to it and can be hung up on."""

    def send(self, outbound: Outbound) -> None: ...

    def abandon(self, request: Outbound) -> None: ...

    def close(self) -> None: ...
