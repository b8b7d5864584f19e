"""Deadlines that stand still while the client signs in, since the user's time is not the server's."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager


class Deadlines:
    def __init__(self) -> None:
        # Each running deadline, with the seconds that it had left when it was last paused.
        self._left: dict[asyncio.Timeout, float] = {}
        self._pauses = 0

    @asynccontextmanager
    async def timeout(self, seconds: float | None) -> AsyncIterator[None]:
        """Act as `asyncio.timeout` does, but do not count the time of a pause."""
        async with asyncio.timeout(None if self._pauses else seconds) as timeout:
            if seconds is not None:
                self._left[timeout] = seconds
            try:
                yield
            finally:
                self._left.pop(timeout, None)

    @contextmanager
    def paused(self) -> Iterator[None]:
        loop = asyncio.get_running_loop()
        self._pauses += 1
        for timeout in self._left:
            if (when := timeout.when()) is not None and not timeout.expired():
                self._left[timeout] = when - loop.time()
                timeout.reschedule(None)
        try:
            yield
        finally:
            self._pauses -= 1
            for timeout, seconds in self._left.items():
                if not self._pauses and not timeout.expired():
                    timeout.reschedule(loop.time() + seconds)
