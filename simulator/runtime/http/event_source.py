"""sse-starlette's response, parted from the shutdown flag that it shares with the whole process."""

import asyncio

from sse_starlette import EventSourceResponse


class OwnEventSource(EventSourceResponse):
    """Ends only when its events do, or its client leaves.

    sse-starlette ends every stream in the process once any uvicorn there has had a signal, and never clears the flag.
    Its public switch would also stop the user's own streams from ending, so the method that waits is replaced.
    """

    @staticmethod
    async def _listen_for_exit_signal() -> None:
        await asyncio.Event().wait()

    # Its name in older releases.
    listen_for_exit_signal = _listen_for_exit_signal

    async def _ping(self, send: object) -> None:
        """Never ping. Older releases take `ping=0` to mean all the time."""
        await asyncio.Event().wait()
