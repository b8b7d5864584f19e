"""A link over the HTTP+SSE transport of 2024-11-05: one GET stream, which names an endpoint to post to."""

from collections import deque
from collections.abc import Callable

from simulator import limits
from simulator.backend.upstream import headers as header_rules
from simulator.backend.upstream.http_call import HttpCall, resolve_within_origin
from simulator.backend.upstream.link import LinkListener, Outbound, Response
from simulator.backend.upstream.network import Network
from simulator.protocol.sse import Event


class LegacyLink:
    """Posts one message at a time, so that they arrive in their order."""

    has_reply_streams = False

    def __init__(
        self, network: Network, url: str, listener: LinkListener, on_opening: Callable[[bool], None], first: Outbound
    ) -> None:
        """`on_opening` learns whether the upstream speaks this transport. If it does not, `first` is never sent."""
        self.network, self.url, self.listener, self.on_opening = network, url, listener, on_opening
        self.version: str | None = None
        self.endpoint: str | None = None
        self._waiting = deque([first])
        self._waiting_bytes = len(first.data)
        self._post: HttpCall | None = None
        self._stream = _Stream(self, header_rules.without_message(header_rules.for_post(first, None, {})))

    def send(self, outbound: Outbound) -> None:
        if self._waiting_bytes > limits.UNREAD_BYTES:
            self.listener.failed(outbound, "it has yet to acknowledge an earlier message, and too much is waiting")
            return
        self._waiting.append(outbound)
        self._waiting_bytes += len(outbound.data)
        self.post_next()

    def abandon(self, request: Outbound) -> None:
        """Do nothing: only a notification can take a request back."""

    def close(self) -> None:
        self._waiting.clear()
        for call in filter(None, (self._stream, self._post)):
            call.hang_up()

    def take_waiting(self) -> list[Outbound]:
        waiting, self._waiting = self._waiting, deque()
        return list(waiting)

    def post_next(self) -> None:
        if self.endpoint is not None and self._waiting and (self._post is None or self._post.is_over):
            self._waiting_bytes -= len((outbound := self._waiting.popleft()).data)
            self._post = _Post(self, self.endpoint, outbound)


class _Stream(HttpCall):
    def __init__(self, link: LegacyLink, headers: dict[str, str]) -> None:
        super().__init__(link.network, "GET", link.url, headers)
        self._link = link

    def on_event(self, event: Event) -> None:
        link = self._link
        if link.endpoint is not None:
            if event.event == "message" and event.data.strip():
                link.listener.heard(event.data)
        elif event.event == "endpoint":
            link.endpoint = resolve_within_origin(link.url, event.data.decode(errors="replace").strip())
            if link.endpoint is None:
                self.hang_up()
                link.listener.lost("it names an endpoint on another origin, which is not followed")
            else:
                link.on_opening(True)
                link.post_next()
        elif event.data.strip():
            self.hang_up()
            link.on_opening(False)

    def on_response(self, response: Response) -> None:
        self._link.on_opening(False)

    def on_stream_end(self, cause: str | None) -> None:
        self.on_failure(f"it ended its event stream{f' ({cause})' if cause else ''}", is_cut=True)

    def on_failure(self, cause: str, *, is_cut: bool) -> None:
        if self._link.endpoint is None:
            self._link.on_opening(False)
        else:
            self._link.listener.lost(cause)


class _Post(HttpCall):
    def __init__(self, link: LegacyLink, endpoint: str, outbound: Outbound) -> None:
        super().__init__(
            link.network, "POST", endpoint, header_rules.for_post(outbound, link.version, {}), outbound.data
        )
        self._link = link
        self._outbound = outbound

    def on_response(self, response: Response) -> None:
        if response.status >= 300:
            self._link.listener.responded(self._outbound, response)
        if response.status == 404:
            self._link.listener.lost("it no longer knows the session")
        self._link.post_next()

    def on_stream_end(self, cause: str | None) -> None:
        self._link.post_next()

    def on_failure(self, cause: str, *, is_cut: bool) -> None:
        self._link.listener.failed(self._outbound, cause, is_cut=is_cut)
        self._link.post_next()
