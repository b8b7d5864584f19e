"""One HTTP request to the upstream, whose response is read whole or as events."""

from urllib.parse import urljoin, urlsplit

from simulator import limits
from simulator.backend.interface import Cut
from simulator.backend.upstream.headers import has_credentials
from simulator.backend.upstream.link import Response
from simulator.backend.upstream.network import Network
from simulator.output.wire import Ending
from simulator.protocol.sse import Event, EventParser

_MOST_REDIRECTS = 3


def resolve_within_origin(base: str, reference: str) -> str | None:
    """Return the URL that a reference names, or None if it is invalid or on another origin."""
    try:
        ours, theirs = urlsplit(base), urlsplit(url := urljoin(base, reference))
    except ValueError:
        return None
    return url if (ours.scheme, ours.netloc.lower()) == (theirs.scheme, theirs.netloc.lower()) else None


class HttpCall:
    """Subclasses say what to do with the response. It ends in one of `on_response`, `on_stream_end` or `on_failure`."""

    def __init__(self, network: Network, verb: str, url: str, headers: dict[str, str], body: bytes = b"") -> None:
        self.is_over = False
        self.response = Response(0, {}, b"")
        self._network = network
        self._verb, self._url, self._headers, self._body = verb, url, headers | network.headers, body
        self._redirects = 0
        self._events: EventParser | None = None
        self._parts: list[bytes] = []
        # Of the whole body, or of the event that is arriving.
        self._size = 0
        self._hang_up = network.request(verb, url, self._headers, body, self)

    def on_response(self, response: Response) -> None:
        """Take a response that is not an event stream."""

    def on_stream(self) -> None:
        """Learn that the response is an event stream, whose head is in `response`."""

    def on_event(self, event: Event) -> None:
        """Take an event, which may have no data."""

    def on_stream_end(self, cause: str | None, ending: Ending) -> None:
        """Learn that the stream has ended: properly, or for that cause."""

    def on_failure(self, cause: str | Cut) -> None:
        """Learn that there is no usable response."""

    def hang_up(self) -> None:
        if not self.is_over:
            self.is_over = True
            self._hang_up()

    def head(self, status: int, headers: dict[str, str]) -> None:
        self.response = Response(status, headers, b"")
        if status == 200 and headers.get("content-type", "").lower().startswith("text/event-stream"):
            self._events = EventParser()
            if not self.is_over:
                self.on_stream()

    def data(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > limits.UPSTREAM_MESSAGE_BYTES and not self.is_over:
            self.hang_up()
            cause = f"it sent a message past the simulator's limit of {limits.UPSTREAM_MESSAGE_BYTES:,} bytes"
            self.on_failure(cause)
        elif self._events is None:
            self._parts.append(data)
        else:
            for event in self._events.feed(data):
                self._size = 0
                if not self.is_over:
                    self.on_event(event)

    def end(self) -> None:
        if self.is_over:
            return
        if 300 <= self.response.status < 400 and "location" in self.response.headers:
            self._redirect(self.response.headers["location"])
            return
        self.is_over = True
        if self._events is None:
            self.response.body = b"".join(self._parts)
            self.on_response(self.response)
        else:
            self.on_stream_end(None, "end")

    def failed(self, cause: str, ending: Ending | None) -> None:
        if self.is_over:
            return
        self.is_over = True
        if self._events is None:
            self.on_failure(cause if ending is None else Cut(cause, ending))
        else:
            self.on_stream_end(cause, ending or "fin")

    def _redirect(self, location: str) -> None:
        """Follow a redirect only within the origin, and with nothing that could be a credential.

        Passing it to the client would lead that client round the simulator.
        """
        url = resolve_within_origin(self._url, location)
        is_safe = not self._network.headers and not has_credentials(self._headers)
        if url is not None and is_safe and self.response.status in (307, 308) and self._redirects < _MOST_REDIRECTS:
            self._url, self._parts, self._size = url, [], 0
            self._redirects += 1
            self._hang_up = self._network.request(self._verb, url, self._headers, self._body, self)
            return
        self.is_over = True
        place = location.partition("?")[0]
        self.on_failure(f"it redirects to {place:.200}, which is not followed; give that as the upstream")
