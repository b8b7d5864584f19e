"""A link over Streamable HTTP, in either era."""

from collections.abc import Callable

from simulator.backend.interface import Cut
from simulator.backend.upstream import headers as header_rules
from simulator.backend.upstream.headers import SESSION
from simulator.backend.upstream.http_call import HttpCall
from simulator.backend.upstream.link import LinkListener, Outbound, Response
from simulator.backend.upstream.network import Network
from simulator.backend.upstream.post_queue import PostQueue
from simulator.output.wire import Ending
from simulator.profile.values import MILLISECOND, SECOND
from simulator.protocol.jsonrpc import Json
from simulator.protocol.sse import Event

# A `retry` of 0 must not make a busy loop of an upstream that ends each stream at once.
_SHORTEST_RETRY = 10 * MILLISECOND


class StreamableLink:
    has_reply_streams = True

    def __init__(self, network: Network, url: str, listener: LinkListener, tools: dict[str, Json]) -> None:
        """`tools` holds what the upstream has listed, by name."""
        self.network, self.url, self.listener = network, url, listener
        self.session_id: str | None = None
        # Set by the listener, which reads the reply to `initialize`.
        self.version: str | None = None
        # Offered a refusal of `initialize`, and returns whether it has taken the request over.
        self.fall_back: Callable[[Outbound, Response], bool] = lambda request, refusal: False
        self.is_closed = False
        self.open_calls: dict[Outbound | None, HttpCall] = {}
        self._tools = tools
        # Those of the latest POST, for the requests that no client's message stands behind.
        self._latest_headers: dict[str, str] = {}
        self.queue = PostQueue(self._post, listener)
        self._events = _Position(None)
        self._wants_events = False

    def send(self, outbound: Outbound) -> None:
        self.queue.send(outbound)

    def abandon(self, request: Outbound) -> None:
        if (call := self.open_calls.pop(request, None)) is not None:
            call.hang_up()
        self.queue.acknowledged(request)

    def close(self) -> None:
        self.is_closed = True
        self.queue.take_waiting()
        calls, self.open_calls = self.open_calls, {}
        for call in calls.values():
            call.hang_up()
        if self.session_id is not None:
            HttpCall(self.network, "DELETE", self.url, self.plain_headers())

    def plain_headers(self) -> dict[str, str]:
        headers = header_rules.without_message(self._latest_headers)
        return headers | ({SESSION: self.session_id} if self.session_id else {})

    def accepted(self, outbound: Outbound, headers: dict[str, str]) -> None:
        """Learn that the upstream has taken a POST."""
        if outbound.inbound.method == "initialize":
            self.session_id = headers.get(SESSION, self.session_id)
        self._wants_events |= outbound.inbound.method == "notifications/initialized"
        if self._wants_events:
            self._wants_events = False
            self._get(self._events)

    def refused(self, outbound: Outbound, response: Response) -> None:
        if outbound.inbound.method == "initialize" and self.fall_back(outbound, response):
            return
        self.listener.responded(outbound, response)
        if response.status == 404:
            self.forgotten()

    def forgotten(self) -> None:
        """Act on a 404, which says that the upstream no longer has the session, if there is one."""
        if self.session_id is not None and not self.is_closed:
            self.session_id = None
            self.listener.lost("it no longer knows the session")

    def resume_later(self, position: "_Position") -> None:
        self.listener.mishaps.later(position.retry, lambda: self._get(position))

    def retry_events_after_next_post(self) -> None:
        self._wants_events = True

    def _post(self, outbound: Outbound) -> None:
        self._latest_headers = headers = header_rules.for_post(outbound, self.version, self._tools)
        if self.session_id is not None:
            headers = headers | {SESSION: self.session_id}
        self.open_calls[outbound] = _Post(self, _Position(outbound), "POST", headers, outbound.data)

    def _get(self, position: "_Position") -> None:
        request = position.request
        if self.is_closed or (request is not None and request.is_abandoned):
            return
        headers = self.plain_headers() | ({"last-event-id": position.event_id} if position.event_id else {})
        self.open_calls[request] = (_Post if request else _Events)(self, position, "GET", headers)


class _Position:
    """Where a stream has got to, across its connections. `request` is None for the session's own."""

    def __init__(self, request: Outbound | None) -> None:
        self.request = request
        self.event_id: str | None = None
        self.retry = SECOND
        self.has_opened = False


class _Stream(HttpCall):
    def __init__(
        self, link: StreamableLink, position: _Position, verb: str, headers: dict[str, str], body: bytes = b""
    ) -> None:
        super().__init__(link.network, verb, link.url, headers, body)
        self._link = link
        self._position = position

    def on_event(self, event: Event) -> None:
        position = self._position
        position.event_id = event.id or position.event_id
        if event.retry_ms is not None:
            position.retry = max(event.retry_ms * MILLISECOND, _SHORTEST_RETRY)
        if event.event == "message" and event.data.strip():
            self._link.listener.heard(event.data, position.request, self.response.headers)

    def _forget(self) -> None:
        self._link.open_calls.pop(self._position.request, None)


class _Post(_Stream):
    """A POST, or the GET that resumes its stream."""

    @property
    def _outbound(self) -> Outbound:
        assert self._position.request is not None
        return self._position.request

    def on_response(self, response: Response) -> None:
        self._forget()
        if response.status < 300:
            self._link.accepted(self._outbound, response.headers)
            self._link.listener.responded(self._outbound, response)
        else:
            self._link.refused(self._outbound, response)
        self._link.queue.acknowledged(self._outbound)

    def on_stream(self) -> None:
        self._link.accepted(self._outbound, self.response.headers)
        if not self._outbound.inbound.is_request:
            self._link.queue.acknowledged(self._outbound)

    def on_event(self, event: Event) -> None:
        was_answered = self._outbound.is_answered
        super().on_event(event)
        if self._outbound.is_answered and not was_answered:
            self._link.queue.acknowledged(self._outbound)
            # The stream should end now. One that does not would hold a connection for every call.
            self._link.listener.mishaps.later(SECOND, lambda: self._link.abandon(self._outbound))

    def on_stream_end(self, cause: str | None, ending: Ending) -> None:
        self._forget()
        link, request = self._link, self._outbound
        if request.is_answered or not request.inbound.is_request:
            return
        what = f"it ended the stream before the reply{f' ({cause})' if cause else ''}"
        # The client has the simulator's event ids, so it could not resume this stream itself.
        if self._position.event_id is not None and request.inbound.era == "handshake":
            link.listener.mishaps.note("cut", f"{what}; the simulator resumes it", request.inbound)
            link.resume_later(self._position)
        else:
            self.on_failure(Cut(what, ending, was_streaming=True))

    def on_failure(self, cause: str | Cut) -> None:
        self._forget()
        self._link.listener.failed(self._outbound, cause)
        self._link.queue.acknowledged(self._outbound)


class _Events(_Stream):
    """The GET for all that belongs to no request."""

    def on_stream(self) -> None:
        self._position.has_opened = True

    def on_stream_end(self, cause: str | None, ending: Ending) -> None:
        self._forget()
        self._link.listener.mishaps.cut_event_stream(is_clean=cause is None)
        self._link.resume_later(self._position)

    def on_response(self, response: Response) -> None:
        self._forget()
        # A server that offers no stream should say 405, but one with no route for GET says 404.
        if not self._position.has_opened and response.status in (404, 405):
            return
        self._link.listener.mishaps.note("refused", f"it answered the GET of its event stream with {response.status}")
        if response.status == 404:
            self._link.forgotten()
        elif self._position.has_opened:
            self._position.event_id = None
            self._link.retry_events_after_next_post()

    def on_failure(self, cause: str | Cut) -> None:
        self._forget()
        self._link.listener.mishaps.note("failed", f"its event stream cannot be opened: {cause}")
        self._link.retry_events_after_next_post()
