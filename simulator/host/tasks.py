"""Background work that ends with its owner."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

from simulator.host.errors import HostError
from simulator.host.options import log

ResultT = TypeVar("ResultT")


class Tasks:
    """Unlike a TaskGroup it belongs to no one task, and one failure does not cancel the rest."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def spawn(self, work: Coroutine[Any, Any, ResultT]) -> asyncio.Task[ResultT]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, HostError):
            log.debug("in the background: %s", error)
        elif error is not None:
            log.error("a background task crashed", exc_info=error)

    async def finish(self, patience: float | None) -> None:
        """Lets the tasks end by themselves for that long, and then cancels them."""
        if self._running:
            await asyncio.wait(self._running, timeout=patience)
        await self.cancel()

    async def cancel(self) -> None:
        # Again and again, as a cancellation can be lost when it meets a library's own time-out.
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=0.1)
