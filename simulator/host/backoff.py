"""Waiting longer after each failure."""

import asyncio
import random

from simulator.host.options import Options


def jittered(seconds: float) -> float:
    """Clients that failed together must not all come back together."""
    return seconds * random.uniform(1, 1.25)


class Backoff:
    def __init__(self, options: Options) -> None:
        self._options = options
        self.failures = 0

    async def wait(self, at_least: float | None = None) -> None:
        """`at_least` is what the server asked for, with `Retry-After` or `retry`."""
        limits = self._options.limits
        own = min(limits.first_backoff * 2 ** min(self.failures, 30), limits.longest_backoff)
        self.failures += 1
        await asyncio.sleep(jittered(max(own, at_least or 0)) if self._options.safeguards.backoff else 0)

    def reset(self) -> None:
        self.failures = 0
