"""What the runner needs of a driver, and a driver that lives in the runner's own process."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TypeAlias

from simulator.protocol.jsonrpc import Json

FORMAT = 1
DEFAULT_TIMEOUT = 3.0
OUTCOMES = ("ok", "tool_error", "error", "crash", "unsupported")

Emit: TypeAlias = Callable[[Json], None]


class DriverError(Exception):
    """The driver died or broke its protocol, so the case says nothing of the client."""


class Performer(Protocol):
    async def perform(self, action: Json, emit: Emit) -> Json:
        """Gives the action's outcome. Events go to `emit`, then or later."""


class Driver(Performer, Protocol):
    def is_starved(self) -> bool:
        """Whether it has wanted the processor since it was last asked, so that its silence proves nothing."""

    async def abandon(self) -> None:
        """Ends a client that did not close."""


class InProcess:
    def __init__(self, performer: Performer) -> None:
        self._performer = performer

    async def perform(self, action: Json, emit: Emit) -> Json:
        try:
            return await self._performer.perform(action, emit)
        except Exception as error:
            return {"outcome": "crash", "error": repr(error)}

    def is_starved(self) -> bool:
        # It shares the runner's loop, whose lateness is measured anyway.
        return False

    async def abandon(self) -> None:
        closing = self.perform({"id": 0, "action": "close", "timeout": DEFAULT_TIMEOUT}, lambda _: None)
        with suppress(TimeoutError):
            await asyncio.wait_for(closing, 2 * DEFAULT_TIMEOUT)
