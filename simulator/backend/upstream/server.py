"""The upstream as a backend, exactly as it is. Each conversation opens its link when it first has something to say."""

from dataclasses import replace

from simulator import limits
from simulator.backend.interface import ClientInfo, Events, Inbound, Reply, error_reply
from simulator.backend.upstream import replies
from simulator.backend.upstream.network import Network
from simulator.backend.upstream.relay import CANCELLED, Relay
from simulator.protocol.jsonrpc import INTERNAL_ERROR, Json, RpcError, notification, request
from simulator.protocol.oauth import SECRET_PREFIX
from simulator.version import __version__

_INITIALIZED = "notifications/initialized"


class UpstreamServer:
    editor = previewer = None

    def __init__(self, network: Network, *, has_own_tokens: bool) -> None:
        # True if clients sign in with the simulator, whose tokens are not for the upstream.
        self.has_own_tokens = has_own_tokens
        self.network = network
        # What the upstream has listed, by name.
        self.tools: dict[str, Json] = {}
        self.open_links = 0
        self.shared: UpstreamConversation | None = None
        # The params of the latest `initialize`.
        self.introduction: Json = {"capabilities": {}, "clientInfo": {"name": "mcp-simulator", "version": __version__}}

    def open(self, client: ClientInfo, events: Events) -> "UpstreamConversation":
        conversation = UpstreamConversation(self, events, is_shared=client.session_number is None)
        if client.session_number is None:
            self.shared = conversation
        return conversation


class UpstreamConversation:
    """With no session ids in front, clients' calls belong to no handshake. They share one that the simulator makes."""

    def __init__(self, server: UpstreamServer, events: Events, *, is_shared: bool) -> None:
        self._server = server
        self._events = events
        self._is_shared = is_shared
        # By whether it is the one on which the simulator has shaken hands itself.
        self._relays: dict[bool, Relay] = {}
        self._has_shaken_hands = self._is_shaking_hands = False
        self._awaiting_handshake: list[Inbound] = []

    def receive(self, inbound: Inbound) -> None:
        if self._server.has_own_tokens and inbound.headers:
            kept = {name: value for name, value in inbound.headers.items() if SECRET_PREFIX not in value}
            inbound = replace(inbound, headers=kept)
        needs_handshake = inbound.assumed_revision is not None
        if inbound.method == "initialize" and inbound.is_request:
            self._server.introduction = inbound.params
        if needs_handshake and inbound.method == _INITIALIZED:
            return
        if (relay := self._relays.get(needs_handshake) or self._open_relay(inbound, needs_handshake)) is None:
            return
        if not needs_handshake or self._has_shaken_hands:
            relay.send(inbound, self._events.reply)
        elif inbound.is_request:
            self._awaiting_handshake.append(inbound)
            if not self._is_shaking_hands:
                self._shake_hands(relay, inbound)

    def abandon(self, request: Inbound) -> None:
        self._awaiting_handshake = [each for each in self._awaiting_handshake if each.number != request.number]
        if (relay := self._relays.get(request.assumed_revision is not None)) is not None:
            relay.abandon(request)

    def close(self, reason: str) -> None:
        relays, self._relays = self._relays, {}
        self._server.open_links -= len(relays)
        for relay in relays.values():
            relay.close()

    def give_up_spare_relay(self) -> Relay | None:
        relay = self._relays.get(False)
        return self._relays.pop(False) if relay is not None and relay.is_spare else None

    def _open_relay(self, first: Inbound, needs_handshake: bool) -> Relay | None:
        """Open the link for a message. If that cannot be done, answer the message and return None."""
        server = self._server
        if first.method == CANCELLED:
            return None
        # A client that falls back from a probe does so with the same process. A second might find its files locked.
        if first.method == "initialize" and server.shared and (spare := server.shared.give_up_spare_relay()):
            spare.hand_over(self._events)
            self._relays[needs_handshake] = spare
            return spare
        is_command = server.network.url is None
        limit, what = (limits.UPSTREAM_PROCESSES, "processes") if is_command else (limits.UPSTREAM_SESSIONS, "sessions")
        if server.open_links >= limit:
            text = f"The simulator's limit of {limit} upstream {what} is reached; end some sessions"
            refusal = error_reply(first.message.get("id"), RpcError(INTERNAL_ERROR, text, status=503, cause="limit"))
            self._events.reply(first, refusal)
            return None
        try:
            relay = Relay(server.network, self._events, server.tools, is_shared=self._is_shared)
        except OSError as error:
            if first.is_request:
                self._events.reply(first, replies.of_failure(first, f"it cannot be started: {error.strerror}"))
            return None
        server.open_links += 1
        self._relays[needs_handshake] = relay
        return relay

    def _shake_hands(self, relay: Relay, first: Inbound) -> None:
        assert first.assumed_revision is not None
        self._is_shaking_hands = True
        params = self._server.introduction | {"protocolVersion": first.assumed_revision.name}

        def on_reply(_: Inbound, reply: Reply) -> None:
            waiting, self._awaiting_handshake = self._awaiting_handshake, []
            self._has_shaken_hands, self._is_shaking_hands = reply.result is not None, False
            if self._has_shaken_hands:
                relay.send(first.instead(notification(_INITIALIZED)), self._events.reply)
            for each in waiting:
                if self._has_shaken_hands:
                    relay.send(each, self._events.reply)
                else:
                    self._events.reply(each, reply.readdressed(each.message["id"]))

        relay.send(first.instead(request("mcp-simulator-handshake", "initialize", params)), on_reply)
