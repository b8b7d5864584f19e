"""Waiting that a busy machine cannot cut short.

A client has hung when it could have answered and did not. So time counts only while the driver sleeps or runs, not
while it queues for a processor, and only while the runner, whose loop also carries the server, is on time.
"""

import asyncio
import time
from typing import Any

from simulator.grading.driver import Driver, DriverError

_TICK = 0.1
# Even so there must be an end, after this many times as long.
_STRETCH = 10


class Patience:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        # The most seconds that did not count, in any one wait.
        self.most_lost = 0.0

    async def wait(self, awaited: "list[asyncio.Future[Any]]", seconds: float) -> None:
        """Returns once any of them is done, or the seconds have been counted. Raises DriverError if neither comes."""
        counted, began, is_done = 0.0, time.monotonic(), False
        while counted < seconds and not is_done:
            before = time.monotonic()
            is_done = bool((await asyncio.wait(awaited, timeout=_TICK, return_when=asyncio.FIRST_COMPLETED))[0])
            counted += min(_TICK, time.monotonic() - before) if is_done else self._driver.usable_part(_TICK)
            self.most_lost = max(self.most_lost, time.monotonic() - began - counted)
            if not is_done and counted < seconds and time.monotonic() - began > seconds * _STRETCH:
                raise DriverError(f"the driver could run for only {counted:.1f}s of {seconds * _STRETCH:g}s")
