"""The check on how a stateless client goes on from `input_required`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from simulator.checks.check import STATELESS, Finding, Verdict, check
from simulator.checks.rounds import SECTION, Invitation, MultiRoundCall, RoundsIndex, call_of, input_required, state_in
from simulator.checks.shapes import shown
from simulator.checks.siblings import Siblings
from simulator.journal.index import ConversationRecord, ExchangeRecord, JournalIndex, as_object
from simulator.protocol.methods import QUESTIONS
from simulator.protocol.stateless import CLIENT_CAPABILITIES, meta_of

# How many bare tries in a row show a loop of retries, rather than a caller who asks again.
_TRIES_IN_A_LOOP = 3


@check(
    "continues-rounds",
    "messages",
    "MUST",
    STATELESS,
    SECTION,
    fix="Retry the same call with the exact requestState and an answer to each question, and use them nowhere else.",
    unmet="no call was retried after input_required",
)
def continues_rounds(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Retries after `input_required` with the exact `requestState` and every input, and on no other request."""
    if index.is_truncated:
        return
    rounds = RoundsIndex(index)
    suspects = _Suspects(rounds)
    for retry in rounds.retries:
        if (invitation := rounds.invitation_of(retry)) is not None:
            yield _judge_inputs(retry, invitation)
        else:
            yield _judge_uninvited(retry, rounds, suspects)
    carrying_state = {retry.conversation for retry in rounds.retries}
    for conversation in index.conversations if rounds.invitations_by_state else ():
        if conversation.number is None and conversation not in carrying_state:
            yield from _judge_bare_repeats(index, conversation)


class _Suspects:
    """Finds what a wrong retry was meant for: a round with those questions, or one of that call that none took up."""

    def __init__(self, rounds: RoundsIndex) -> None:
        self._first: dict[tuple[object, object], Invitation] = {}
        for call, invitations in rounds.invitations.items():
            for each in invitations.values():
                # A state that a rule garbled cannot be echoed exactly.
                if not each.is_taken_up and each.request.result is not None:
                    self._first.setdefault((each.request.conversation, call), each)
                self._first.setdefault((each.request.conversation, frozenset(each.questions)), each)

    def before(self, retry: ExchangeRecord, key: MultiRoundCall | frozenset[str]) -> Invitation | None:
        found = self._first.get((retry.conversation, key))
        return found if found and found.reply.seq < retry.seq else None


def _judge_inputs(retry: ExchangeRecord, invitation: Invitation) -> Finding:
    given, evidence = as_object(retry.params.get("inputResponses")), (invitation.reply, retry)
    declared = as_object(meta_of(retry.params).get(CLIENT_CAPABILITIES))
    # A server must not ask for what was not declared, so no answer to that is owed.
    answerable = [method for kind, method in QUESTIONS.items() if kind in declared]
    for name, question in {} if invitation.has_varying_questions else invitation.questions.items():
        if name not in given and as_object(question).get("method") in answerable:
            message = f"retried {retry} with no answer to {shown(name)}, though every requested input must be supplied"
            return Finding("fail", message, evidence)
    return Finding("pass", f"retried {retry} with the state and inputs that it was asked for", evidence)


def _judge_uninvited(retry: ExchangeRecord, rounds: RoundsIndex, suspects: _Suspects) -> Finding:
    """Judge a retry whose call was never given its state."""
    state, call = state_in(retry.params), call_of(retry)
    owner = rounds.invitations_by_state.get(state) if state is not None else None
    if owner is not None and owner.reply.seq < retry.seq:
        is_same_subject = (owner.request.method, owner.request.name) == (retry.method, retry.name)
        if (retry.refusal is not None and not retry.is_challenged) or not is_same_subject:
            other = "the same call with other arguments" if is_same_subject else str(owner.request)
            message = f"sent {retry} with the requestState of {other}, though a state is only for its own retry"
            return Finding("fail", message, (owner.reply, retry, retry.refusal))
    elif (invitation := suspects.before(retry, call)) is not None:
        if state is None:
            problem = "without its requestState, which must be echoed"
        elif state_in(as_object(input_required(invitation.request))) is None:
            problem = "with a requestState, though it was given none and so must send none"
        else:
            problem = "with a requestState other than the one it was given, which must be echoed exactly"
        return Finding("fail", f"retried {retry} {problem}", (invitation.reply, retry, retry.refusal))
    elif state is None:
        asker = suspects.before(retry, frozenset(as_object(retry.params.get("inputResponses"))))
        if asker is not None and (asker.request.method, asker.request.name) != (retry.method, retry.name):
            message = f"sent {retry} with the inputs that {asker.request} asked for, which are only for its own retry"
            return Finding("fail", message, (asker.reply, retry))
    return Finding("not-observable", f"{retry} may go on from a round that this journal does not hold", (retry,))


def _judge_bare_repeats(index: JournalIndex, conversation: ConversationRecord) -> Iterator[Finding]:
    """Judge a client that never sends a state, where it makes a call again after that call was given one."""
    tries: defaultdict[MultiRoundCall, list[ExchangeRecord]] = defaultdict(list)
    for request in conversation.work:
        if request.result is not None and state_in(input_required(request) or {}) and request.given_up is None:
            tries[call_of(request)].append(request)
    for first, *later in tries.values():
        repeats = [each for each in later if first.reply and first.reply.seq < each.first_try.seq]
        if not repeats:
            continue
        message = f"sent {first} again without the requestState that it was given, which a retry must echo"
        verdict: Verdict = "fail" if _is_loop(index, [first, *repeats]) else "warn"
        yield Finding(verdict, message, (first.reply, *repeats[:_TRIES_IN_A_LOOP]))


def _is_loop(index: JournalIndex, tries: list[ExchangeRecord]) -> bool:
    """Return whether one client sent each of the first tries as soon as the last was answered, with nothing to ask."""
    tries = tries[:_TRIES_IN_A_LOOP]
    if not index.is_timed or len({each.id for each in tries}) < _TRIES_IN_A_LOOP:
        return False
    return all(
        earlier.reply is not None
        and earlier.reply.seq < later.seq
        and index.is_within(later.time, earlier.reply.time)
        and not as_object(earlier.result).get("inputRequests")
        for earlier, later in pairwise(tries)
    )
