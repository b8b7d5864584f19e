"""A link to a URL. It tries Streamable HTTP, and falls back to HTTP+SSE as the spec has a client do."""

from simulator.backend.upstream.legacy_link import LegacyLink
from simulator.backend.upstream.link import LinkListener, Outbound, Response
from simulator.backend.upstream.network import Network
from simulator.backend.upstream.streamable_link import StreamableLink
from simulator.protocol.jsonrpc import Json, decode, type_of

_WRONG_TRANSPORT = (400, 404, 405)


class UrlLink:
    def __init__(self, network: Network, url: str, listener: LinkListener, tools: dict[str, Json]) -> None:
        self._streamable = StreamableLink(network, url, listener, tools)
        self._streamable.fall_back = self._fall_back
        self._link: StreamableLink | LegacyLink = self._streamable

    @property
    def has_reply_streams(self) -> bool:
        return self._link.has_reply_streams

    def negotiated(self, version: str) -> None:
        self._link.version = version

    def send(self, outbound: Outbound) -> None:
        self._link.send(outbound)

    def abandon(self, request: Outbound) -> None:
        self._link.abandon(request)

    def close(self) -> None:
        self._link.close()

    def _fall_back(self, initialize: Outbound, refusal: Response) -> bool:
        """Try HTTP+SSE if the refusal suggests it, and return whether that is under way."""
        streamable = self._streamable
        if refusal.status not in _WRONG_TRANSPORT or streamable.session_id is not None or _is_streamables(refusal):
            return False

        def on_unopened(response: Response | None) -> None:
            self._link = streamable
            # A 401 or a 503 for the GET says more than the 405 that any such server has for the POST.
            if response is None or response.status < 400 or response.status in _WRONG_TRANSPORT:
                response = refusal
            streamable.listener.responded(initialize, response)
            for outbound in legacy.queue.take_waiting():
                streamable.send(outbound)

        self._link = legacy = LegacyLink(
            streamable.network, streamable.url, streamable.listener, on_unopened, initialize
        )
        for outbound in streamable.queue.take_waiting():
            legacy.send(outbound)
        return True


def _is_streamables(refusal: Response) -> bool:
    """Return whether the refusal is a 400 in JSON-RPC. Its server may hold a GET open and name no endpoint."""
    try:
        return refusal.status == 400 and type_of(decode(refusal.body)) == "response"
    except ValueError:
        return False
