"""A notification or request of the server's that is about to go out, and what `sending` rules have asked of it."""

from dataclasses import dataclass, field
from typing import Any

from simulator.engine.context import Chain, RuleContext
from simulator.engine.peers import Peer
from simulator.output.channel import Channel, Watched
from simulator.output.framing import Framing
from simulator.output.http_channel import HttpChannel


@dataclass(slots=True, eq=False, repr=False)
class ServerMessage(Watched):
    """The payload of a notification or request, with what rules need to know of it."""

    message: Any = field(kw_only=True)
    # The exchange or the client that it belongs to.
    context: RuleContext = field(kw_only=True)
    chain: Chain | None = field(kw_only=True)
    # The method that `sending` rules see. None keeps it from them.
    method_seen: str | None = field(kw_only=True)


@dataclass(slots=True, eq=False, repr=False)
class Departure(RuleContext):
    """The context of `sending` rules. `SendingRules` runs them, and sends what they leave."""

    out: ServerMessage = field(init=False)
    target: Channel | Peer = field(init=False)
    # The last rule that patched, framed or delayed it.
    rule: str | None = None
    # A copy of the message, once a rule has edited it.
    patched: Any = None
    framing: Framing | None = None
    is_delayed: bool = False
    is_dropped: bool = False

    @property
    def channel_name(self) -> str:
        return self.stream.name if self.stream is not None else "events"

    def delay(self, rule: str) -> None:
        """Note that the rule is waiting. A POST's response that is to carry the message stays open for it."""
        self.rule = rule
        if not self.is_delayed and isinstance(self.target, HttpChannel) and self.target.is_post:
            self.target.expect_more(rule)
        self.is_delayed = True

    def let_stream_end(self) -> None:
        """Undo what `delay` did to the response. This is called once, when its rules have finished."""
        if self.is_delayed and isinstance(self.target, HttpChannel) and self.target.is_post:
            self.target.expect_less()


def channel_of(target: Channel | Peer) -> Channel | None:
    """Return the channel that a message for this target would take now. A peer may have none."""
    if isinstance(target, Channel):
        return target
    return target.streams[-1] if target.streams else None
