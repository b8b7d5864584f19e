"""A link over the HTTP+SSE transport of 2024-11-05: one GET stream, which names an endpoint to post to."""

from collections.abc import Callable

from simulator.backend.interface import Cut
from simulator.backend.upstream import headers as header_rules
from simulator.backend.upstream.http_call import HttpCall, resolve_within_origin
from simulator.backend.upstream.link import LinkListener, Outbound, Response
from simulator.backend.upstream.network import Network
from simulator.backend.upstream.post_queue import PostQueue
from simulator.output.wire import Ending
from simulator.protocol.sse import Event


class LegacyLink:
    has_reply_streams = False

    def __init__(
        self,
        network: Network,
        url: str,
        listener: LinkListener,
        on_unopened: Callable[[Response | None], None],
        initialize: Outbound,
    ) -> None:
        """`on_unopened` learns that no endpoint was named, and of any response instead. Nothing is then posted."""
        self.network, self.url, self.listener, self.on_unopened = network, url, listener, on_unopened
        self.version: str | None = None
        self.endpoint: str | None = None
        self.posts: dict[Outbound, HttpCall] = {}
        self.queue = PostQueue(self._post, listener)
        self.queue.hold_behind(initialize)
        self._initialize = initialize
        self._stream = _Stream(self, header_rules.without_message(header_rules.for_post(initialize, None, {})))

    def send(self, outbound: Outbound) -> None:
        self.queue.send(outbound)

    def abandon(self, request: Outbound) -> None:
        """Do nothing: only a notification can take a request back."""

    def close(self) -> None:
        self.queue.take_waiting()
        for call in (self._stream, *self.posts.values()):
            call.hang_up()

    def opened(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self._post(self._initialize)

    def _post(self, outbound: Outbound) -> None:
        assert self.endpoint is not None
        self.posts[outbound] = _Post(self, self.endpoint, outbound)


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
            if (endpoint := resolve_within_origin(link.url, event.data.decode(errors="replace").strip())) is None:
                self.hang_up()
                link.listener.lost("it names an endpoint on another origin, which is not followed")
            else:
                link.opened(endpoint)
        elif event.data.strip():
            self.hang_up()
            link.on_unopened(None)

    def on_response(self, response: Response) -> None:
        self._link.on_unopened(response)

    def on_stream_end(self, cause: str | None, ending: Ending) -> None:
        self.on_failure(f"it ended its event stream{f' ({cause})' if cause else ''}")

    def on_failure(self, cause: str | Cut) -> None:
        if self._link.endpoint is None:
            self._link.on_unopened(None)
        else:
            self._link.listener.lost(str(cause))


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
        self._finish()

    def on_stream_end(self, cause: str | None, ending: Ending) -> None:
        self._finish()

    def on_failure(self, cause: str | Cut) -> None:
        self._link.listener.failed(self._outbound, cause)
        self._finish()

    def _finish(self) -> None:
        self._link.posts.pop(self._outbound, None)
        self._link.queue.acknowledged(self._outbound)
