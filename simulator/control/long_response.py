"""Responses that may be too long to make, copy or write in one turn of the event loop."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from fastapi import Response
from starlette.types import Receive, Scope, Send

from simulator.protocol.jsonrpc import encode
from simulator.runtime.loop import pause

_PART_BYTES = 256 * 1024


class LongResponse(Response):
    """Made from its pieces on any thread, and sent a part at a time."""

    def __init__(self, pieces: Iterable[bytes], media_type: str) -> None:
        self._parts = deque([bytearray()])
        for piece in pieces:
            if len(self._parts[-1]) > _PART_BYTES:
                self._parts.append(bytearray())
            self._parts[-1] += piece
        super().__init__(headers={"content-length": str(sum(map(len, self._parts)))}, media_type=media_type)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        while len(self._parts) > 1:
            await send({"type": "http.response.body", "body": bytes(self._parts.popleft()), "more_body": True})
            await pause()
        await send({"type": "http.response.body", "body": bytes(self._parts.pop())})


def json_array(items: Iterable[Any]) -> Response:
    """Encode the items one by one, and without FastAPI's encoder, which would take seconds over a long journal."""
    return LongResponse(_array_pieces(items), "application/json")


def lines_of_text(lines: Iterable[str]) -> Response:
    pieces = (b"\n" * bool(number) + line.encode(errors="backslashreplace") for number, line in enumerate(lines))
    return LongResponse(pieces, "text/plain")


def _array_pieces(items: Iterable[Any]) -> Iterator[bytes]:
    yield b"["
    for number, item in enumerate(items):
        yield b"," * bool(number) + encode(item)
    yield b"]"
