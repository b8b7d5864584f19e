"""stdout or stderr as a wire. A client that does not read must block neither the engine nor the other stream."""

import os
import select
import threading
from collections import deque
from collections.abc import Callable

from simulator.output.wire import Ending, WireListener
from simulator.runtime.stdio.descriptors import redirect_to_null, why_unwritable, write_all

_CONGESTED_ABOVE_BYTES = 64 * 1024


class DescriptorWire:
    """Gathers the writes of one turn of the engine until `flush`, which sends them together."""

    def __init__(self, descriptor: int, post: Callable[[Callable[[], None]], None]) -> None:
        """`post` runs a callback in a later turn of the engine, and may be called from any thread."""
        self.listener: WireListener | None = None
        # Set where a state or journal file has to be up to date by the time that the client reads a reply.
        self.holds_everything = False
        # Why a write failed, unless the client had only gone.
        self.failure: str | None = None
        self._descriptor = descriptor
        self._has_written_this_turn = False
        # True if the descriptor was found to have room for a small write, and nothing has been written since.
        self._has_room = False
        self._post = post
        self._held: list[bytes] = []
        self._held_bytes = 0
        self._wants_close = False
        self._is_closed = False
        self._changed = threading.Condition()
        # What the writer thread has yet to write. None closes the descriptor.
        self._queue: deque[bytes | None] = deque()
        self._queued_bytes = 0
        self._writer: threading.Thread | None = None

    @property
    def congested(self) -> bool:
        return self._held_bytes > _CONGESTED_ABOVE_BYTES or bool(self._queue)

    def unread(self) -> int:
        return self._held_bytes + self._queued_bytes

    def write(self, data: bytes) -> None:
        """Write at once if that is known not to block, since the client is waiting."""
        self._has_written_this_turn = True
        has_room, self._has_room = self._has_room, False
        if has_room and len(data) <= select.PIPE_BUF:
            self._write_or_report_loss(data)
        elif not self._is_closed:
            self._held.append(data)
            self._held_bytes += len(data)

    def close(self, ending: Ending) -> None:
        self._wants_close = True

    def flush(self) -> None:
        """Send what is held, and then close if asked to. What could block is left to a writer thread."""
        if not self._has_written_this_turn and not self._wants_close:
            return
        self._has_written_this_turn = False
        if self._held:
            data, self._held, self._held_bytes = b"".join(self._held), [], 0
            if not self._queue and _has_room(self._descriptor) and len(data) <= select.PIPE_BUF:
                self._write_or_report_loss(data)
            else:
                self._enqueue(data)
        if self._wants_close:
            self._wants_close = False
            self._enqueue(None)
        # Asked now, while the client is busy with this output, so that the next reply need not wait for it.
        self._has_room = not self.holds_everything and not self._queue and _has_room(self._descriptor)

    def wait_until_written(self, seconds: float) -> bool:
        """Wait up to that long for the writer thread to catch up, and return whether it has."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._queue, seconds)

    def _enqueue(self, data: bytes | None) -> None:
        with self._changed:
            self._queue.append(data)
            self._queued_bytes += len(data or b"")
            self._changed.notify_all()
        if self._writer is None:
            self._writer = threading.Thread(target=self._run_writer, daemon=True)
            self._writer.start()

    def _run_writer(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue)
            if (data := self._queue[0]) is None:
                self._is_closed = True
                redirect_to_null(self._descriptor)
            else:
                self._write_or_report_loss(data)
            with self._changed:
                self._queue.popleft()
                self._queued_bytes -= len(data or b"")
                self._changed.notify_all()
            if not self._queue and self.listener is not None:
                self._post(self.listener.drained)

    def _write_or_report_loss(self, data: bytes) -> None:
        try:
            if not self._is_closed:
                write_all(self._descriptor, data)
        except OSError as error:
            self._is_closed, self.failure = True, why_unwritable(error)
            if self.listener is not None:
                self._post(self.listener.lost)


def _has_room(descriptor: int) -> bool:
    """Return whether a write of up to PIPE_BUF bytes cannot block. Windows cannot tell."""
    return os.name == "posix" and bool(select.select((), (descriptor,), (), 0)[1])
