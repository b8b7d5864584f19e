"""Checks on the form and the ids of a client's messages."""

from collections.abc import Iterator

from simulator.checks.check import EVERY_REVISION, Finding, check
from simulator.checks.rounds import SECTION, RoundsIndex
from simulator.checks.shapes import id_key
from simulator.checks.siblings import Siblings
from simulator.checks.well_formed import judge_body, judge_media_types
from simulator.journal.index import ExchangeRecord, JournalIndex

_STATELESS_IDS = "2026-07-28/basic/index#requests"


@check(
    "sends-valid-messages",
    "handshake",
    "MUST",
    EVERY_REVISION,
    "2025-11-25/basic/index#messages",
    fix="Send one message per line or POST, shaped as the schema says, and accept both JSON and event streams.",
    unmet="the client sent no message",
)
def sends_valid_messages(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Sends only well-formed JSON-RPC with the params that its revision defines, and on HTTP the right media types."""
    for exchange in index.exchanges:
        # A client may send anything to be told where to sign in.
        if exchange.is_challenged and exchange.conversation is None and exchange.method is None:
            continue
        if finding := judge_body(exchange):
            yield finding
        if finding := judge_media_types(exchange):
            yield finding
    if first := next((each for each in index.exchanges if each.type not in (None, "invalid")), None):
        yield Finding("pass", "every message was well formed", (first,))


@check(
    "keeps-ids-unique",
    "running",
    "MUST",
    EVERY_REVISION,
    "2025-11-25/basic/index#requests",
    fix="Take every request's id from one counter per connection, retries included.",
    unmet="no session or process had two requests",
)
def keeps_ids_unique(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Uses no request id twice in a session, nor without sessions while the first is unanswered."""
    yield from _judge_ids_of_retries(index)
    for conversation in index.conversations:
        used: dict[bytes, ExchangeRecord] = {}
        is_stateless, requests = (
            conversation.number is None,
            [each for each in conversation.requests if not each.is_challenged],
        )
        for request in requests:
            earlier, used[request.id] = used.get(request.id), request
            if earlier is None:
                continue
            shown = request.id.decode()[:40]
            if not is_stateless and not _is_redelivery(earlier, request):
                yield Finding("fail", f"used the id {shown} twice in {conversation}", (earlier, request))
            elif is_stateless and request.pipe is not None and _is_unanswered_at(earlier, request.seq):
                message = f"used the id {shown} while {earlier} still had it"
                yield Finding("fail", message, (earlier, request), _STATELESS_IDS)
        if is_stateless and conversation.client.transport == "http" and len(used) < len(requests):
            yield Finding("not-observable", "ids recur, but stateless HTTP does not show which client sent which")
        elif len(requests) > 1:
            yield Finding("pass", "gave each request an id of its own", requests[:2])


def _is_redelivery(earlier: ExchangeRecord, request: ExchangeRecord) -> bool:
    """Return whether the HTTP layer sent the same message again, after a redirect, a refusal or a cut."""
    has_failed = earlier.cut is not None or earlier.is_spoiled or (earlier.status or 0) >= 300
    return has_failed and earlier.message == request.message


def _judge_ids_of_retries(index: JournalIndex) -> Iterator[Finding]:
    """Object to a retry after `input_required` that has the id of every request which it could be going on from."""
    rounds = RoundsIndex(index)
    for retry in rounds.retries:
        invitation = rounds.invitation_of(retry)
        if invitation is not None and invitation.request_ids == {id_key(retry.message.get("id"))}:
            message = f"kept the id {retry.id.decode():.40} for the next round of {retry}, which must have a new one"
            # A new process may begin its ids again.
            if invitation.request.conversation is retry.conversation:
                yield Finding("fail", message, (invitation.request, retry), SECTION)


def _is_unanswered_at(request: ExchangeRecord, seq: int) -> bool:
    return not any(end and end.seq < seq for end in (request.answer, request.cut, request.given_up))
