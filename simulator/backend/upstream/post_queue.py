"""Keeps a client's messages in order on their way to a URL, where each has a POST of its own.

The simulator acknowledges a notification at once, so the client's next message could overtake it. Messages therefore
wait until the one before them is acknowledged, unless that is an ordinary request, whose POST may last as long as its
work does. An answer to the upstream's question never waits, since the acknowledgement may be waiting for it.
"""

from collections import deque
from collections.abc import Callable

from simulator import limits
from simulator.backend.upstream.link import LinkListener, Outbound


class PostQueue:
    def __init__(self, post: Callable[[Outbound], None], listener: LinkListener) -> None:
        self._post = post
        self._listener = listener
        self._unacknowledged: Outbound | None = None
        self._waiting: deque[Outbound] = deque()
        self._waiting_bytes = 0

    def send(self, outbound: Outbound) -> None:
        if self._unacknowledged is None:
            if not outbound.inbound.is_request or outbound.inbound.method == "initialize":
                self.hold_behind(outbound)
            self._post(outbound)
        elif outbound.inbound.method is None and self._unacknowledged.inbound.method != "initialize":
            self._post(outbound)
        elif self._waiting_bytes > limits.UNREAD_BYTES:
            self._listener.failed(outbound, "it has yet to acknowledge an earlier message, and too much is waiting")
        else:
            self._waiting.append(outbound)
            self._waiting_bytes += len(outbound.data)

    def hold_behind(self, outbound: Outbound) -> None:
        self._unacknowledged = outbound

    def acknowledged(self, outbound: Outbound) -> None:
        """Send what was waiting for this message."""
        if outbound is not self._unacknowledged:
            return
        self._unacknowledged = None
        while self._waiting and self._unacknowledged is None:
            self._waiting_bytes -= len((following := self._waiting.popleft()).data)
            if not following.is_abandoned:
                self.send(following)

    def take_waiting(self) -> deque[Outbound]:
        waiting, self._waiting, self._waiting_bytes = self._waiting, deque(), 0
        return waiting
