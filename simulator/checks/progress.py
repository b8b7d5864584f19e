"""The check on progress tokens, and on a client's own progress notifications."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, zip_longest

from simulator.checks.check import EVERY_REVISION, Finding, check
from simulator.checks.questions import ServerRequest, server_requests
from simulator.checks.sections import cite, revision_of
from simulator.checks.shapes import ID, NUMBER, id_key, shown
from simulator.checks.siblings import Siblings
from simulator.journal.index import ConversationRecord, ExchangeRecord, JournalIndex
from simulator.protocol.jsonrpc import Json
from simulator.protocol.stateless import meta_of

_FLOW = "basic/utilities/progress#progress-flow"
_BEHAVIOUR = "basic/utilities/progress#behavior-requirements"
_NOTES = "basic/utilities/progress#implementation-notes"


@check(
    "tracks-progress-tokens",
    "messages",
    "MUST",
    EVERY_REVISION,
    f"2025-11-25/{_FLOW}",
    fix="Give each request a progress token of its own. Report only rising progress, and only until you answer.",
    unmet="no two open requests had progress tokens, and the client reported no progress",
)
def tracks_progress_tokens(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Gives open requests distinct progress tokens. Its own progress names a live token, and rises."""
    asked: defaultdict[tuple[ConversationRecord, bytes | None], list[ServerRequest]] = defaultdict(list)
    for request in server_requests(index):
        asked[request.session, _token_in(meta_of(request.params))].append(request)
    for conversation in index.conversations:
        # Over stateless HTTP, two requests may be from two clients.
        if conversation.number is not None or conversation.client.transport == "stdio":
            yield from _judge_tokens(index, conversation)
        if conversation.initialize is None or conversation.is_sessionless:
            continue
        for token, reports in _progress_by_token(conversation).items():
            yield _judge_reports(index, reports, asked[conversation, token])


def _token_in(payload: Json) -> bytes | None:
    token = payload.get("progressToken")
    return id_key(token) if token is not None and ID.fits(token) else None


def _judge_tokens(index: JournalIndex, conversation: ConversationRecord) -> Iterator[Finding]:
    holders: dict[bytes, ExchangeRecord] = {}
    previous, has_passed = None, False
    for request in _overlapping(conversation.requests):
        if (token := _token_in(meta_of(request.params))) is None:
            continue
        holder, holders[token] = holders.get(token), request
        if holder is not None and _is_awaited_during(holder, request):
            # A client that has silently timed out may try again, and a shared id is a mistake of its own.
            is_retry = holder.fingerprint == request.fingerprint
            is_prompt = index.is_timed and index.is_within(request.time, holder.time)
            if holder.id != request.id and (is_prompt or not is_retry):
                message = f"gave {request} the progress token {token.decode():.40}, which the open {holder} still had"
                yield Finding("fail", message, (holder, request), cite(revision_of(request), _FLOW))
        elif previous is not None and not has_passed and _is_awaited_during(previous, request):
            has_passed = True
            yield Finding("pass", "gave each open request a progress token of its own", (previous, request))
        previous = request


def _overlapping(requests: list[ExchangeRecord]) -> Iterator[ExchangeRecord]:
    """Yield each request that came while an earlier one awaited its reply, or that the next one came during."""
    last_reply = 0
    for request, following in zip_longest(requests, requests[1:]):
        replied = request.reply.seq if request.reply else 0
        if request.seq < last_reply or (following is not None and following.seq < replied):
            yield request
        last_reply = max(last_reply, replied)


def _is_awaited_during(request: ExchangeRecord, other: ExchangeRecord) -> bool:
    """Return whether the request was answered only after the other came, and was never given up or broken off."""
    is_undisturbed = request.given_up is None and request.cut is None and request.result is not None
    return is_undisturbed and request.reply is not None and other.seq < request.reply.seq


def _progress_by_token(session: ConversationRecord) -> dict[bytes, list[ExchangeRecord]]:
    reports: defaultdict[bytes, list[ExchangeRecord]] = defaultdict(list)
    for each in session.exchanges:
        # One that was refused may be sent again.
        if each.method == "notifications/progress" and each.cut is None and each.refusal is None:
            token = _token_in(each.params)
            if token is not None and NUMBER.fits(each.params.get("progress")):
                reports[token].append(each)
    return reports


def _judge_reports(index: JournalIndex, reports: list[ExchangeRecord], requests: list[ServerRequest]) -> Finding:
    """Judge the notifications that name one token, against the server's requests that had it."""
    first, last, revision = reports[0], reports[-1], revision_of(reports[0])
    token = shown(first.params["progressToken"])

    def is_sent_after(later: ExchangeRecord, earlier: ExchangeRecord) -> bool:
        # POSTs may overtake one another.
        return earlier.seq < later.seq and (later.transport == "stdio" or index.is_later(later.time, earlier.time))

    if not requests and not index.has_sent_unreadable:
        message = f"reported progress on the token {token}, though no request from the server had that token"
        return Finding("fail", message, (first,), cite(revision, _BEHAVIOUR))
    if len(requests) != 1 or requests[0].is_in_doubt or "task" in requests[0].params:
        return Finding("not-observable", f"the journal does not show which request the token {token} is for", (first,))
    question, response = requests[0].entry, requests[0].response
    if response is not None and is_sent_after(last, response):
        message = f"reported progress on {question.method:.80} after answering it, though progress must stop then"
        return Finding("fail", message, (response, last), cite(revision, _NOTES))
    for earlier, later in pairwise(reports):
        before, after = earlier.params["progress"], later.params["progress"]
        if after <= before and is_sent_after(later, earlier):
            message = f"reported the progress {shown(after)} after {shown(before)}, though progress must increase"
            return Finding("fail", message, (earlier, later), cite(revision, _FLOW))
    return Finding("pass", f"reported rising progress on {question.method:.80}", (question, first))
