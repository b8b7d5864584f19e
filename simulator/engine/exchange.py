"""One message or HTTP request from a client, from its arrival until nothing more is owed.

Its matching rules are fixed on arrival. Each runs in turn until one settles it; `hand_on` goes to the
next rule, and after the last to `work`, which is the transport's checks and then the correct server.
The work is done at most once, however often it is answered.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from simulator.engine.channel import Channel, Outgoing
from simulator.engine.firing import Abandon, Firing, make_lookup
from simulator.engine.framing import Framing
from simulator.engine.http_channel import HttpChannel
from simulator.engine.occasion import Occasion
from simulator.engine.reply import Reply, error_reply
from simulator.engine.scheduler import Task, Work
from simulator.profile.definitions import Definition
from simulator.profile.lookups import render
from simulator.profile.rule import Rule
from simulator.profile.step import Script, Trait, traits_of
from simulator.protocol.jsonrpc import INTERNAL_ERROR, Json, RpcError, decode, encode
from simulator.protocol.revisions import Revision
from simulator.server.preview import preview
from simulator.server.rounds import InputRequired, Progress, StateExpired
from simulator.server.session import Session
from simulator.server.stateless import stamped

if TYPE_CHECKING:
    from simulator.engine.engine import Engine

_NOTHING: Json = {}


class Exchange(Occasion):
    id: Any = None
    params: Json = _NOTHING
    session: Session | None = None
    revision: Revision | None = None
    client_capabilities: Json = _NOTHING
    # The response to its HTTP request. On HTTP+SSE that is not where its reply goes.
    http: HttpChannel | None = None
    # Why it is not a well-formed message. Such a one is never seen by a `method` rule.
    refusal: RpcError | None = None
    # Takes the reply of a message in a batch, or None if there will be none.
    collect: Callable[[Any], None] | None = None

    # The rule to name beside the reply.
    rule: str | None = None
    patches: tuple[Callable[[Any], None], ...] = ()
    framing: Framing | None = None
    redirect: Callable[[Outgoing], None] | None = None
    is_withheld = False
    is_http_scripted = False
    # Whether it has come to a place that does not know its session.
    is_stranger = False
    stays_open = False
    is_settled = False
    is_answered = False
    is_cancelled = False
    is_streaming = False
    progress_sent: float = 0
    answers: Json = _NOTHING

    task: Task | None = None
    _is_running = True
    _reply: Reply | None = None
    _rounds: Progress | None = None
    channel: Channel
    rules: list[tuple[Rule, int]]

    def __init__(self, engine: "Engine", transport: str, work: "Callable[[Exchange], Work[Reply]]") -> None:
        self.engine = engine
        self.transport = transport
        self.work = work
        self.exchange_number = engine.exchanges_begun = engine.exchanges_begun + 1

    @property
    def is_request(self) -> bool:
        return self.id is not None and self.method is not None

    def run(self) -> Work[None]:
        try:
            yield from self.hand_on()
        except Abandon:
            pass
        except InputRequired as needed:
            result = stamped(needed.result, self.engine.server.offer)
            self.deliver(Reply({"jsonrpc": "2.0", "id": self.id, "result": result}))
        except RpcError as error:
            self.deliver(self.failure(error))
        except Exception as error:
            self.engine.report_error(error, self)
            self.patches, self.framing, self.is_withheld = (), None, False
            if not self.is_answered:
                text = f"This is an error in the simulator or in a Python tool, not a scripted fault: {error!r}"
                self.deliver(self.failure(RpcError(INTERNAL_ERROR, text, status=500)))
        finally:
            self._is_running = False
            self._wrap_up()

    def hand_on(self) -> Work[None]:
        self.is_settled = False
        while self.rules:
            rule, occurrence = self.rules.pop(0)
            self.stays_open |= rule.writes_after_reply
            yield from self.engine.fire(Firing(self.engine, self, rule.name, occurrence), rule.do)
            if self.is_settled:
                return
        if self._reply is None:
            try:
                self._reply = yield from self.work(self)
            except RpcError as error:
                self._reply = self.failure(error)
        self.deliver(self._reply)
        if self.framing is not None:
            yield from self.channel.flushed()

    def failure(self, error: RpcError) -> Reply:
        if isinstance(error, StateExpired):
            self.blame(self.engine.generation_ended_by)
        return error_reply(error, self.id, self.revision)

    def blame(self, rule: str | None) -> None:
        if rule is not None:
            self.rule = rule

    @property
    def _is_lost_to_a_rule(self) -> bool:
        return self.is_stranger or (self.peer is not None and self.peer.expired_by is not None)

    def without_the_fault(self) -> Json:
        """For the journal: the reply that the correct server gave or would have given, where that can be told."""
        if self._reply is not None and not self._is_lost_to_a_rule:
            original = self._reply.message
        else:
            original = preview(self.engine.server, self) if self.is_request and self.refusal is None else None
        return {} if original is None else {"original": original}

    def deliver(self, reply: Reply) -> None:
        self.is_settled = True
        if self.is_withheld or self.is_cancelled:
            return
        message, detail = reply.message, None
        if self.rule is not None and (self.patches or reply is not self._reply or self._is_lost_to_a_rule):
            detail = self.without_the_fault()
        if self.patches:
            message = decode(encode(message))
            for patch in self.patches:
                patch(message)
        self.is_answered = True
        if self.collect is not None:
            self._hand_to_batch(message)
            return
        payload = reply.body if reply.body is not None else b"" if message is None else encode(message)
        out = Outgoing(payload, self, self.rule, framing=self.framing, detail=detail)
        if reply.on_open is not None:
            self._open(out, message, reply.on_open)
        elif self.redirect is not None and payload:
            self.redirect(out)
            self.acknowledge()
        elif self.http is None:
            if payload:
                self.channel.send(out)
        else:
            self._deliver_over_http(self.http, reply, out)

    def _deliver_over_http(self, http: HttpChannel, reply: Reply, out: Outgoing) -> None:
        is_message = reply.body is None and bool(out.payload) and (http.status or reply.status) == 200
        if is_message and http is not self.channel:
            self.acknowledge()
            self.channel.send(out)
        elif http.is_started and http is not self.channel:
            if out.payload and self.is_request:
                self.channel.send(out)
        elif http.is_started or (is_message and self._wants_stream()):
            if out.payload:
                http.send(out)
            if not self.stays_open:
                http.finish_stream()
        else:
            http.respond(reply.status, out, is_json=reply.body is None)

    def _wants_stream(self) -> bool:
        form = self.framing and self.framing.form
        offer = (self.session and self.session.offer) or self.engine.server.offer
        return self.stays_open or (form or offer.settings.replies) == "sse"

    def _open(self, out: Outgoing, message: Any, on_open: Callable[[], None]) -> None:
        if self.http is not None:
            self.http.name = "events"
            self.http.open_stream(self.rule)
        if self.verb == "GET" and isinstance(message, dict):
            out.event, out.payload = "endpoint", str(message.get("endpoint", "")).encode()
        elif message is not None:
            out.unprompted = message
        if not self.is_streaming and self.channel.state != "closed":
            self.is_streaming = True
            on_open()
        if message is not None:
            self.channel.send(out)

    def _hand_to_batch(self, message: Any) -> None:
        if self.collect is not None:
            collect, self.collect = self.collect, lambda message: None
            collect(message)

    def acknowledge(self) -> None:
        """Gives a POST its 202, where the reply travels by another channel."""
        if self.http is not None and not self.http.is_started and self.http.state == "open":
            self.http.respond(202, Outgoing(b"", self, self.rule))

    def cancel(self, cause: str) -> None:
        if self.engine.pending.pop(self, ...) is ...:
            return
        if self.is_request and (self.is_streaming or not self.is_answered):
            self.engine.journal.add("cancelled", self, None, {"cause": cause})
            self.is_cancelled = True
        if self.is_streaming and self.peer is not None and self.peer.session is None:
            self.engine.stream_closed(self, self.peer, self.channel, by_client=True)
        if self.task is not None and self.is_cancelled:
            self.engine.scheduler.cancel(self.task)
        self._hand_to_batch(None)
        if self.http is self.channel and self.http is not None:
            self.http.finish_stream()

    def response_gone(self) -> None:
        """Its HTTP response has ended, one way or another."""
        if self.http is not None and self.http.is_lost and not self.is_answered:
            self.engine.journal.add("disconnected", self)
            if self.era == "stateless":
                self.cancel("the client closed the stream")
        if not self._is_running:
            self.engine.pending.pop(self, None)

    def _wrap_up(self) -> None:
        http = self.http
        if http is not None and http is not self.channel and self.method is not None and not self.is_answered:
            self.acknowledge()
        elif http is not None and self.stays_open and self.is_answered and not self.is_streaming:
            http.finish_stream()
        owes_nothing = not self.is_request or (self.is_answered and not self.is_streaming)
        if (http.state == "closed" and (http is self.channel or owes_nothing)) if http else owes_nothing:
            self.engine.pending.pop(self, None)
            self.task = None

    # What a stateless call carries from round to round.

    def rounds(self) -> Progress:
        if self._rounds is None:
            self._rounds = self.engine.sealer.open(self)
        return self._rounds

    def resume(self, firing: Firing, script: Script) -> int:
        """The step at which the firing starts."""
        if self.era != "stateless" or "requestState" not in self.params or Trait.ASKS not in traits_of(script):
            return 0
        rounds = self.rounds()
        for answers in rounds.answers.values():
            firing.answers.update(answers)
        firing.is_resumed = firing.owner in rounds.positions
        return rounds.positions.get(firing.owner, 0)

    # What the correct server asks of a call.

    def perform(self, definition: Definition, variables: Json) -> Work[None]:
        occurrence = self.engine.server.executions.get(self.name or "", 0) + 1
        firing = Firing(self.engine, self, None, occurrence, variables)
        self.answers = firing.answers
        yield from firing.run(definition.script)

    def render(self, value: Any, key: tuple[Any, ...], variables: Json) -> Any:
        return render(value, make_lookup(self.engine, self, key, variables, self.answers))

    def executed(self, tool: Definition) -> None:
        hints = tool.listed.get("annotations")
        is_safe = isinstance(hints, dict) and True in (hints.get("readOnlyHint"), hints.get("idempotentHint"))
        self.engine.journal.add("execution", self, None, {"name": self.name, "idempotent": is_safe})
