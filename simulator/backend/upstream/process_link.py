"""A link to a process, as lines on its stdin and stdout."""

from collections.abc import Callable

from simulator import limits
from simulator.backend.upstream.link import LinkListener, Outbound
from simulator.backend.upstream.network import Network

# A longer line of stderr is passed on in pieces.
_STDERR_LINE_BYTES = 64 * 1024


class ProcessLink:
    has_reply_streams = False

    def __init__(self, network: Network, listener: LinkListener) -> None:
        """Start the process, or raise OSError."""
        self._listener = listener
        self._is_closed = False
        self._stdout = bytearray()
        self._stderr = bytearray()
        self._process = network.launch(self)

    def send(self, outbound: Outbound) -> None:
        if self._process.unread_bytes > limits.UNREAD_BYTES:
            self._listener.failed(outbound, f"it has left more than {limits.UNREAD_BYTES:,} bytes of its stdin unread")
        else:
            self._process.write(outbound.data + b"\n")

    def abandon(self, request: Outbound) -> None:
        """Do nothing: only a notification can take a request back."""

    def close(self) -> None:
        self._is_closed = True
        self._process.end()

    def stdout(self, data: bytes) -> None:
        self._split(self._stdout, data, self._listener.heard)
        if len(self._stdout) > limits.UPSTREAM_MESSAGE_BYTES and not self._is_closed:
            self._listener.lost(
                f"it wrote a line past the simulator's limit of {limits.UPSTREAM_MESSAGE_BYTES:,} bytes"
            )

    def stderr(self, data: bytes) -> None:
        self._split(self._stderr, data, self._listener.mishaps.wrote_stderr)
        if len(self._stderr) > _STDERR_LINE_BYTES:
            self.stderr(b"\n")

    def exited(self, status: int | None) -> None:
        self.stdout(b"\n")
        self.stderr(b"\n")
        if not self._is_closed:
            self._listener.mishaps.exited(status)

    def _split(self, partial_line: bytearray, data: bytes, take: Callable[[bytes], None]) -> None:
        """Pass on each line that the data completes, and keep the rest in `partial_line`."""
        *lines, rest = data.split(b"\n")
        if lines and partial_line:
            lines[0] = bytes(partial_line) + lines[0]
            partial_line.clear()
        partial_line += rest
        for line in lines:
            if line.strip() and not self._is_closed:
                take(line.removesuffix(b"\r"))
