"""The whole responses of one turn of the event loop, which leave together at its end.

Sending runs the kernel's network stack, which pushes the interpreter out of the processor's caches. Requests that
arrive together are served faster with no send between them.
"""

import asyncio


class Outbox:
    """Call `flush` before any other write or close on the port, so that clients see everything in its order."""

    def __init__(self) -> None:
        self._responses: list[tuple[asyncio.Transport, bytes]] = []

    def add(self, transport: asyncio.Transport, response: bytes) -> None:
        if not self._responses:
            asyncio.get_running_loop().call_soon(self.flush)
        self._responses.append((transport, response))

    def flush(self) -> None:
        responses, self._responses = self._responses, []
        for transport, response in responses:
            if not transport.is_closing():
                transport.write(response)
