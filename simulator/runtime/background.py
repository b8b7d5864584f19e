"""Runs long work on a thread of its own, so that the servers on the event loop go on answering."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from typing import TypeVar

from simulator.runtime.collector import postponing_full_collections

ResultT = TypeVar("ResultT")

# Work on this many entries takes turns: at once it would be no faster, and would take memory and the loop's time.
_MANY_ENTRIES = 10_000
_turn = threading.Lock()


async def in_background(work: Callable[[], ResultT], *, entries: int = 0) -> ResultT:
    """Return what `work` returns. It must not touch a server. `entries` is how much of a journal it reads."""
    outcome: Future[ResultT] = Future()

    def run() -> None:
        with _turn if entries >= _MANY_ENTRIES else nullcontext(), postponing_full_collections():
            if outcome.set_running_or_notify_cancel():
                try:
                    outcome.set_result(work())
                except Exception as error:
                    outcome.set_exception(error)

    # An executor's threads are joined at exit, and would hold up Ctrl-C.
    threading.Thread(target=run, name="mcp-simulator-background", daemon=True).start()
    return await asyncio.wrap_future(outcome)
