"""Holds back a server's input while a large reply is rehearsed on another thread.

To its clients the server is as busy as if it had done the work itself, and takes their messages in the order of
arrival. Other servers go on.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress

from simulator.engine.engine import Engine
from simulator.runtime.background import in_background

_Input = tuple[list[Callable[[], None]], Callable[[], None]]
# The input of each server that is rehearsing, with the task that lets it in.
_held: dict[Engine, tuple[deque[_Input], "asyncio.Task[None]"]] = {}


def hold_if_slow(engine: Engine, messages: Iterable[bytes], version: str | None, serve: Callable[[], None]) -> bool:
    """Return False if the messages can be served now. Otherwise `serve` is called when it is their turn."""
    rehearsals = [each for message in messages if (each := engine.rehearsal_of(message, version))]
    if engine not in _held:
        if not rehearsals:
            return False
        _held[engine] = deque(), asyncio.create_task(_let_in(engine))
    _held[engine][0].append((rehearsals, serve))
    return True


async def _let_in(engine: Engine) -> None:
    waiting, _ = _held[engine]
    try:
        while waiting:
            rehearsals, serve = waiting.popleft()
            for rehearse in rehearsals:
                # The real call meets the same error, and reports it.
                with suppress(Exception):
                    await in_background(rehearse)
            serve()
    finally:
        del _held[engine]
