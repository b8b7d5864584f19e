"""Verbs that ask the client: by requests in a session, and by rounds of `input_required` without one."""

from typing import Any

from simulator.engine.context import RuleContext
from simulator.engine.exchange import Exchange
from simulator.engine.messenger import Messenger
from simulator.engine.peers import AnonymousClients, Peer, Question
from simulator.engine.rounds import InputRequired, Rounds, Sealer
from simulator.engine.verbs.messages import prepare
from simulator.engine.verbs.scope import Scope, Skip
from simulator.journal.entries import StepEffect
from simulator.keyed import Keyed
from simulator.protocol.jsonrpc import Json, encode, request
from simulator.protocol.revisions import REVISIONS, Revision
from simulator.protocol.stateless import CLIENT_CAPABILITIES, NAMED_METHODS, PROTOCOL_VERSION, meta_of
from simulator.scheduling.scheduler import Pause, Signal, Work


class QuestionVerbs:
    def __init__(self, scope: Scope, messenger: Messenger, sealer: Sealer, keyed: Keyed) -> None:
        self._scope = scope
        self._messenger = messenger
        self._sealer = sealer
        self._keyed = keyed

    @property
    def go_in_rounds(self) -> bool:
        """Whether the client is to be asked by ending its request with `input_required`."""
        return self._scope.exchange is not None and self._scope.exchange.era == "stateless"

    @property
    def concern_one_client(self) -> bool:
        """Whether the firing is about one client. If not, each session has to be asked apart."""
        return self.go_in_rounds or self._scope.context.peer is not None

    def what_client_supports(self) -> tuple[Revision, Json]:
        """Return the client's revision and capabilities, or raise Skip if it cannot be asked anything now."""
        scope = self._scope
        if self.go_in_rounds:
            return _stateless_support(scope.request)
        peer = self._peer()
        if isinstance(peer, AnonymousClients) and scope.exchange is not None and scope.exchange.revision is not None:
            return scope.exchange.revision, peer.terms.client_capabilities if peer.terms else {}
        if peer.terms is None:
            raise Skip("there is no session to ask")
        return peer.terms.revision, peer.terms.client_capabilities

    def new_elicitation_id(self) -> str:
        scope = self._scope
        return self._keyed.uuid("elicitation", scope.random_key, scope.context.session_number, scope.occurrence)

    def resume_position(self) -> int:
        """Take up the answers of earlier rounds, and return the outermost step at which the firing goes on."""
        if not self.go_in_rounds or "requestState" not in self._scope.context.message.params:
            return 0
        rounds = self._rounds()
        for answers in rounds.answers.values():
            self._scope.dialogue.answers.update(answers)
        return rounds.positions.get(self._scope.rule or "", (0, 0))[0]

    def ask_in_rounds(self, questions: Json, *, always_takes_a_round: bool) -> Json:
        """Return the request's answers to these questions, or raise InputRequired for those that it lacks."""
        scope, exchange, rounds = self._scope, self._scope.request, self._rounds()
        owner, params = scope.rule or "", exchange.message.params
        scope.questions_in_step += 1
        was_asked = (slot := f"{owner}#{scope.position}.{scope.questions_in_step}") in rounds.answers
        answers = rounds.answers.setdefault(slot, {})
        if was_asked or "requestState" not in params:
            answers |= {key: rounds.fresh.pop(key) for key in questions if key not in answers and key in rounds.fresh}
        rounds.positions[owner] = (scope.position, scope.occurrence)
        scope.dialogue.answers.update(answers)
        unanswered = {key: question for key, question in questions.items() if key not in answers}
        if unanswered or (always_takes_a_round and not was_asked):
            result: Json = {"resultType": "input_required"} | ({"inputRequests": unanswered} if unanswered else {})
            raise InputRequired(result | {"requestState": self._sealer.seal(exchange.method, params, rounds)})
        return {key: answers[key] for key in questions}

    def wait_until_initialized(self, timeout: int | None) -> Work[bool]:
        """Wait for the session's `notifications/initialized`, and return whether it has come."""
        scope, session = self._scope, self._scope.context.session
        if session is None or session.has_sent_initialized or not session.is_live:
            return True
        scope.record(StepEffect(step=scope.step, effect="waiting for notifications/initialized"))
        session.initialized = session.initialized or Signal()
        yield Pause(session.initialized, timeout)
        return session.has_sent_initialized

    def keep_answer(self, name: str, result: Any) -> None:
        """Make the result what `${answer.NAME}` gives."""
        self._scope.dialogue.answers[name] = result

    def ask_by_request(
        self, question: Json, *, request_id: int | str | None, timeout: int | None, attempts: int
    ) -> Work[Json | None]:
        """Send the question and return the response, or None if none comes."""
        peer = self._peer()
        # With no session to end and no stream to resume, nothing else would ever end the wait.
        waiting = Question(self._scope.request.responder.channel if isinstance(peer, AnonymousClients) else None)
        if peer.questions is None:
            peer.questions = {}
        channel = waiting.only_channel
        for _ in range(attempts):
            peer.questions_asked += 1
            sent_id = peer.questions_asked if request_id is None else request_id
            peer.questions[key := encode(sent_id)] = waiting
            if channel is not None:
                channel.awaited_answers += (waiting.answered,)
            try:
                self._send(peer, request(sent_id, question["method"], question["params"] or None))
                if peer.is_live and not waiting.is_hopeless:
                    yield Pause(waiting.answered, timeout)
            finally:
                peer.questions.pop(key, None)
                if channel is not None:
                    channel.awaited_answers = tuple(s for s in channel.awaited_answers if s is not waiting.answered)
            if waiting.response is not None or not peer.is_live or waiting.is_hopeless:
                break
        return waiting.response

    def _peer(self) -> Peer:
        peer = self._scope.context.peer
        # Only the anonymous clients' peer hears the answers that come with no session id.
        if peer is None or not (peer.is_reachable or (isinstance(peer, AnonymousClients) and self._scope.owes_reply)):
            raise Skip("there is no session to ask")
        return peer

    def _send(self, peer: Peer, message: Json) -> None:
        scope = self._scope
        if scope.owes_reply:
            responder = scope.request.responder
            responder.acknowledge_before_waiting(scope.request.plan.rule)
            self._messenger.send_to(responder.channel, prepare(scope, self._messenger, message, scope.context))
        else:
            self._messenger.send_to(peer, prepare(scope, self._messenger, message, RuleContext.of(peer)))

    def _rounds(self) -> Rounds:
        dialogue, context = self._scope.dialogue, self._scope.context
        if dialogue.rounds is None:
            dialogue.rounds = self._sealer.open(context.method, context.message.params)
        return dialogue.rounds


def _stateless_support(exchange: Exchange) -> tuple[Revision, Json]:
    meta = meta_of(exchange.message.params)
    revision, capabilities = REVISIONS.get(str(meta.get(PROTOCOL_VERSION))), meta.get(CLIENT_CAPABILITIES)
    if revision is None or not isinstance(capabilities, dict):
        raise Skip("this cannot be asked without a session")
    if exchange.method not in NAMED_METHODS or exchange.is_answered:
        raise Skip("without a session, only an unanswered call, read or prompt can carry a question")
    return revision, capabilities
