"""How a reply reaches its client: one class for each transport, and one for the members of a batch."""

from collections.abc import Callable

from simulator.backend.interface import Reply
from simulator.engine.peers import Session
from simulator.engine.plan import ReplyPlan
from simulator.engine.settings import LiveSettings
from simulator.output.channel import Channel
from simulator.output.http_channel import HttpChannel
from simulator.output.outgoing import Outgoing


class Responder:
    """The responder of stdio, where every reply is a line on the one channel. The others extend it."""

    __slots__ = ("channel", "response")

    # True if the reply travels in the response to its own HTTP request.
    replies_in_response = False

    def __init__(self, channel: Channel, response: HttpChannel | None = None) -> None:
        # Carries the reply, and the messages that go with it.
        self.channel = channel
        # The response to its HTTP request, if it came in one.
        self.response = response

    def send(self, reply: Reply, out: Outgoing, plan: ReplyPlan, is_request: bool) -> None:
        """Send a reply whose bytes are in `out`."""
        if out.payload:
            self.channel.send(out)

    def acknowledge(self, rule: str | None) -> None:
        """Give a POST its 202, unless its response has begun."""
        response = self.response
        if response is not None and not response.is_started and response.state == "open":
            response.respond(202, Outgoing(b"", response.origin, rule))

    def acknowledge_before_waiting(self, rule: str | None) -> None:
        """Free the client to post again, where it could otherwise not answer what the server is about to wait for."""

    def give_up(self, rule: str | None) -> None:
        """End the client's wait, since no reply will come."""
        self.acknowledge(rule)

    def is_finished(self, *, is_reply_owed: bool) -> bool:
        """Return whether nothing is left that could be cancelled or cut."""
        return not is_reply_owed


class HttpResponder(Responder):
    """Replies in the HTTP response: as its whole body, or as an event in it."""

    __slots__ = ("_settings", "session")

    replies_in_response = True
    response: HttpChannel

    def __init__(self, response: HttpChannel, settings: LiveSettings) -> None:
        self.channel = self.response = response
        self.session: Session | None = None
        self._settings = settings

    def join(self, session: Session | None) -> None:
        self.session = self.response.session = session

    def send(self, reply: Reply, out: Outgoing, plan: ReplyPlan, is_request: bool) -> None:
        response = self.response
        form = (plan.framing and plan.framing.form) or self._settings.of(self.session).replies
        if response.is_started or ((plan.stays_open or form == "sse") and _is_message(reply, out, response)):
            if out.payload:
                response.send(out)
            if not plan.stays_open:
                response.finish_stream()
        else:
            response.respond(reply.status, out, reply.body is None)

    def give_up(self, rule: str | None) -> None:
        self.response.finish_stream(at_once=True)

    def is_finished(self, *, is_reply_owed: bool) -> bool:
        return self.response.state == "closed"


class LegacyPostResponder(Responder):
    """Replies to an HTTP+SSE POST on the client's event stream. Only a refusal goes in the POST's own response."""

    __slots__ = ()

    response: HttpChannel

    def send(self, reply: Reply, out: Outgoing, plan: ReplyPlan, is_request: bool) -> None:
        is_message = _is_message(reply, out, self.response)
        if is_message or self.response.is_started:
            self.acknowledge(plan.rule)
            if out.payload and (is_message or is_request):
                self.channel.send(out)
        else:
            self.response.respond(reply.status, out, reply.body is None)

    def acknowledge_before_waiting(self, rule: str | None) -> None:
        self.acknowledge(rule)

    def is_finished(self, *, is_reply_owed: bool) -> bool:
        return self.response.state == "closed" and not is_reply_owed


class BatchResponder(Responder):
    """Hands a member's reply to its batch, which is answered as a whole."""

    __slots__ = ("_collect",)

    def __init__(self, channel: Channel, collect: Callable[[Reply], None]) -> None:
        super().__init__(channel)
        self._collect: Callable[[Reply], None] | None = collect

    def collect(self, reply: Reply) -> None:
        """Hand over the reply, which may have no message. Only the first counts."""
        collect, self._collect = self._collect, None
        if collect is not None:
            collect(reply)

    def give_up(self, rule: str | None) -> None:
        self.collect(Reply())


def _is_message(reply: Reply, out: Outgoing, response: HttpChannel) -> bool:
    """Return whether the reply is JSON-RPC under status 200, which alone can travel on an event stream."""
    return reply.body is None and bool(out.payload) and (response.status or reply.status) == 200
