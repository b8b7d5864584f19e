"""Waiting that a busy machine cannot cut short.

A client has hung when it could have answered and did not. So time counts only while the driver is asleep and the
runner, whose loop also carries the server, is on time. The rest is `lost`.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any

_TICK = 0.1
# A client that spins never sleeps. It is given this many times as long.
_STRETCH = 5


class Patience:
    def __init__(self, is_starved: Callable[[], bool]) -> None:
        self._is_starved = is_starved
        self.most_lost = 0.0

    async def wait(self, awaited: "list[asyncio.Future[Any]]", seconds: float) -> None:
        """Returns once any of them is done, or patience has run out."""
        counted, began = 0.0, time.monotonic()
        while counted < seconds and time.monotonic() - began < seconds * _STRETCH:
            before = time.monotonic()
            done, _ = await asyncio.wait(awaited, timeout=_TICK, return_when=asyncio.FIRST_COMPLETED)
            if done:
                counted += min(_TICK, time.monotonic() - before)
                break
            if not self._is_starved():
                counted += _TICK
        self.most_lost = max(self.most_lost, time.monotonic() - began - counted)
