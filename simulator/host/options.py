"""What an application tells the client."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from simulator.host.errors import DeadlineExceeded
from simulator.host.safeguards import CAREFUL, Safeguards
from simulator.protocol.jsonrpc import Json

log = logging.getLogger("simulator.host")
log.addHandler(logging.NullHandler())


@dataclass(frozen=True)
class Limits:
    """Times are in seconds."""

    # Silence after `server/discover` that is taken for an older server.
    probe: float = 5
    # Each step of the handshake.
    handshake: float = 15
    # One request. Progress does not extend it.
    call: float = 60
    # What may fail without harm: a cancellation, the opening of an event stream, each step of a shutdown.
    grace: float = 2
    # How long a list is trusted, whatever its `ttlMs`.
    max_age: float = 60
    # Silence on a subscription after which the resource is read, to see whether a change was missed.
    quiet: float = 30
    first_backoff: float = 0.25
    longest_backoff: float = 30
    # Tries at one request; and at opening a session or a stream.
    attempts: int = 3
    connect_attempts: int = 5
    pages: int = 100
    input_rounds: int = 8
    message_bytes: int = 64 * 2**20


@dataclass
class Options:
    name: str = "reference-host"
    safeguards: Safeguards = CAREFUL
    limits: Limits = field(default_factory=Limits)
    # Read for each HTTP request, so it can be changed at any time.
    token: str | None = None
    # Gives a new token after a 401.
    renew_token: Callable[[], Awaitable[str]] | None = None
    # Gets the URI of a subscribed resource that has changed.
    on_update: Callable[[str], None] = lambda uri: None
    # By capability (`elicitation`, `sampling`, `roots`), what answers the server's questions.
    answerers: Mapping[str, Callable[[Json], Awaitable[Json]]] = field(default_factory=dict)

    @asynccontextmanager
    async def deadline(self, what: str, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds if self.safeguards.deadlines else None):
                yield
        except TimeoutError:
            raise DeadlineExceeded(what, seconds) from None
