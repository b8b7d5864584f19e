"""A link to a URL. It tries Streamable HTTP, and falls back to HTTP+SSE as the spec has a client do."""

from simulator.backend.upstream.legacy_link import LegacyLink
from simulator.backend.upstream.link import LinkListener, Outbound, Response
from simulator.backend.upstream.network import Network
from simulator.backend.upstream.streamable_link import StreamableLink
from simulator.protocol.jsonrpc import Json, decode, type_of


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
        if refusal.status not in (400, 404, 405) or streamable.session_id is not None or _answers(refusal, initialize):
            return False

        def on_opening(is_legacy: bool) -> None:
            if not is_legacy:
                self._link = streamable
                streamable.listener.responded(initialize, refusal)
                for outbound in legacy.take_waiting()[1:]:
                    streamable.send(outbound)

        self._link = legacy = LegacyLink(
            streamable.network, streamable.url, streamable.listener, on_opening, initialize
        )
        for outbound in streamable.take_waiting():
            legacy.send(outbound)
        return True


def _answers(refusal: Response, request: Outbound) -> bool:
    """Return whether the refusal is a JSON-RPC reply to the request, which only a Streamable HTTP server would give."""
    try:
        message = decode(refusal.body)
    except ValueError:
        return False
    is_response = type_of(message) == "response" and message.get("id") == request.message["id"]
    return is_response and refusal.status == 400
