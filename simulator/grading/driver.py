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
    """The driver died, broke its protocol or could not run, so the case says nothing of the client."""


class Performer(Protocol):
    async def perform(self, action: Json, emit: Emit) -> Json:
        """Gives the action's outcome. Events go to `emit`, then or later."""


class Driver(Performer, Protocol):
    def usable_part(self, seconds: float) -> float:
        """How many of the last `seconds` it did not spend queueing for a processor."""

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

    def usable_part(self, seconds: float) -> float:
        # It shares the runner's loop, whose lateness is measured anyway.
        return seconds

    async def abandon(self) -> None:
        closing = self.perform({"id": 0, "action": "close", "timeout": DEFAULT_TIMEOUT}, lambda _: None)
        with suppress(TimeoutError):
            await asyncio.wait_for(closing, 2 * DEFAULT_TIMEOUT)
