"""The event loop under the HTTP side, and its clock."""

import asyncio
from collections.abc import Callable

from simulator.runtime import real_time


def new_event_loop() -> asyncio.AbstractEventLoop:
    """Return a uvloop loop, or asyncio's own where uvloop is not installed."""
    try:
        import uvloop
    except ImportError:
        return new_asyncio_loop()
    return uvloop.new_event_loop()


def new_asyncio_loop() -> asyncio.AbstractEventLoop:
    """Return asyncio's default loop, on a clock that tests cannot freeze."""
    loop = asyncio.new_event_loop()
    loop.time = real_time.monotonic  # type: ignore[method-assign]
    return loop


async def pause(seconds: float = 0) -> None:
    """Let the loop run for that long, or for one turn. Tests of retries often replace `asyncio.sleep` with a mock."""
    loop, is_over = asyncio.get_running_loop(), asyncio.Event()
    if seconds:
        loop.call_later(seconds, is_over.set)
    else:
        loop.call_soon(is_over.set)
    await is_over.wait()


class LoopClock:
    """A scheduler's `Clock` on the running event loop. It calls `tick` when the alarm is due."""

    def __init__(self, tick: Callable[[], None]) -> None:
        self._tick = tick
        self._alarm: asyncio.Handle | None = None
        self.now = real_time.monotonic_ns

    def set_alarm(self, delay: int | None) -> None:
        """Replace the alarm with one that is due in `delay` nanoseconds, or with none."""
        if self._alarm is not None:
            self._alarm.cancel()
        loop = asyncio.get_running_loop()
        if delay is None:
            self._alarm = None
        elif delay == 0:
            self._alarm = loop.call_soon(self._tick)
        else:
            # uvloop rounds to milliseconds, and an alarm that rings early only has to be set again.
            self._alarm = loop.call_later(max(delay / 1e9, 0.001), self._tick)
