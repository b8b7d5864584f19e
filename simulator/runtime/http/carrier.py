"""What a response may ask of the connection that it travels on."""

import asyncio
from typing import Protocol

from simulator.engine.engine import Engine
from simulator.output.wire import Ending


class ResponseCarrier(Protocol):
    """A connection, as its responses see it. It carries one response at a time."""

    transport: asyncio.Transport
    # True while the client is behind with its reading.
    is_congested: bool
    # The response that is under way, or else the last one.
    response: object
    # The servers whose rules have silenced it: they read its later requests, and never answer.
    muted_by: set[Engine]

    def write(self, data: bytes) -> None:
        """Send the bytes, or drop them if the connection is closing."""

    def write_whole_response(self, data: bytes) -> None:
        """The same as `write`, but the bytes may wait for the end of this turn of the event loop."""

    def end_response(self, keep_alive: bool) -> None:
        """Go on to the next request, or close the connection unless `keep_alive`."""

    def hang_up(self, ending: Ending) -> None:
        """Close the connection once what was written has left: with RST for `reset`, and otherwise with FIN."""
