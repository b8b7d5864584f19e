"""Checks on how a client comes back from a lost session or reply."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import TypeAlias

from simulator.checks.check import EVERY_REVISION, WITH_SESSIONS, Finding, check, left_to
from simulator.checks.headers import SESSION_MANAGEMENT
from simulator.checks.left_over import left_over_requests
from simulator.checks.missing_ids import missing_ids
from simulator.checks.siblings import Siblings
from simulator.journal.entries import Entry
from simulator.journal.index import ClientKey, ConversationRecord, ExchangeRecord, JournalIndex, Proof, first_after

# A session that begins later than this after a loss is taken for a fresh start, not for a recovery.
RECOVERY_SECONDS = 30
# Only so many later runs of a tool are searched for a repeat, which bounds the work.
_MOST_COMPARED = 32
_REISSUE_SECTION = "2026-07-28/changelog#major-changes"

# Returns, by client and fingerprint, the last exchange that asked for each thing. That is slow, and seldom needed.
_LatestAlike: TypeAlias = Callable[[], dict[tuple[ClientKey, tuple[str | None, str]], ExchangeRecord]]


@check(
    "reinitializes-after-expiry",
    "recovery",
    "MUST",
    WITH_SESSIONS,
    SESSION_MANAGEMENT,
    fix="When a session is gone, drop its id, send a new initialize without it, and only then go on.",
    unmet="no request met a session that had ended",
)
def reinitializes_after_expiry(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Starts a new session after a 404 (MUST), or after any other sign that its session is gone."""
    lost = [session for session in index.sessions if session.loss is not None]
    if not lost:
        return
    latest: _LatestAlike = cache(lambda: {(each.client, each.fingerprint): each for each in index.exchanges})
    without_id: dict[ConversationRecord | None, ExchangeRecord] = {}
    for exchange, cause, session in missing_ids(index):
        if cause == "lost" and exchange.is_work:
            without_id.setdefault(session, exchange)
    for session in lost:
        if (loss := session.loss) is None or session.initialize is None or session.handshake_result is None:
            continue
        renewal = index.users.renewal(session)
        # A GET or DELETE on a dead session is normal, and its 404 may only mean that there is no such route.
        failed = [each for each in session.requests if each.result is None and _failed_after_loss(each, loss)]
        not_found = [each for each in failed if each.status == 404]
        refused = next(iter(not_found or failed), None)
        if not_found:
            stuck = _find_request_after_404(index, session, not_found, renewal, latest)
        else:
            stuck = _find_request_after_failures(index, session, failed, latest) if renewal is None else None
        if offence := stuck or without_id.get(session):
            yield _accuse_of_going_on(session, refused, offence)
        elif renewal is not None:
            yield Finding("pass", f"began a new session after losing {session}", (refused, loss, renewal))
        else:
            message = f"began no new session after losing {session}, but sent nothing that shows it knew of the loss"
            yield Finding("not-observable", message, (refused, loss))


def _accuse_of_going_on(
    session: ConversationRecord, refused: ExchangeRecord | None, request: ExchangeRecord
) -> Finding:
    evidence = (refused, (refused.refusal or refused.given_up) if refused else session.loss, request, request.answer)
    where = "in it" if request.conversation is session else "with no session id"
    if refused is not None and refused.status == 404 and refused.transport == "http":
        message = f"got a 404 in {session} and then sent {request} {where}, though it must initialize anew, with no id"
        return Finding("fail", message, evidence)
    message = f"lost {session} and then sent {request} {where}, instead of a new initialize"
    return Finding("warn", message, evidence)


def _failed_after_loss(request: ExchangeRecord, loss: Entry) -> bool:
    sign = request.refusal or request.given_up
    return sign is not None and sign.seq >= loss.seq and not request.is_challenged


def _find_request_after_404(
    index: JournalIndex,
    session: ConversationRecord,
    not_found: list[ExchangeRecord],
    renewal: ExchangeRecord | None,
    latest: _LatestAlike,
) -> ExchangeRecord | None:
    """Find a request that was sent in the dead session after a 404 had been read, and had not merely been queued."""
    reading = index.reading(*not_found)
    for request in session.requests:
        if request.first_try.seq <= not_found[0].seq:
            continue
        if request.method == "initialize":
            return request
        proof = reading.proof_for(request)
        if proof is Proof.NONE or uses_replaced_id(index, request):
            continue
        if proof is Proof.MADE_AFTER:
            return request
        if not (
            _may_be_queued(index, session, request, renewal) or _may_be_innocent(index, request, not_found[0], latest)
        ):
            return request
    return None


def _may_be_queued(
    index: JournalIndex, session: ConversationRecord, request: ExchangeRecord, renewal: ExchangeRecord | None
) -> bool:
    """Return whether the client that sent it just after a 404 begins a new session, or has no need of one."""
    if (session.deletion and session.deletion.seq < request.seq) or index.users.has_live_session_beside(request):
        return True
    if renewal is None:
        return False
    # A queue does not outlast a handshake on other connections, so such a handshake is another user's.
    is_after_handshake = renewal.answer is not None and renewal.answer.seq < request.seq
    if is_after_handshake and index.users.are_on_other_connections(session, renewal):
        return index.users.renewal(session, since=request.seq) is not None
    return True


def _find_request_after_failures(
    index: JournalIndex, session: ConversationRecord, failed: list[ExchangeRecord], latest: _LatestAlike
) -> ExchangeRecord | None:
    """Find a request in a session that was lost with no 404, which was neither on its way nor a fair second try."""
    # A time-out, a 5xx or a 401 is just what a live session gives on a bad day.
    clear = [each for each in failed if each.refusal and each.status != 401 and (each.status or 0) < 500]
    signs, fair_tries = (clear, 0) if clear else (failed, 1)
    reading = index.reading(*signs)
    gave_up = min((each.given_up.seq for each in signs if each.given_up), default=math.inf)
    suspects = [
        request
        for request in session.requests
        if request.repeat is None and (request.first_try.seq > gave_up or reading.proof_for(request))
        if request.method != "ping" and not _may_be_innocent(index, request, signs[0], latest)
    ]
    return suspects[fair_tries] if len(suspects) > fair_tries else None


def _may_be_innocent(
    index: JournalIndex, request: ExchangeRecord, refused: ExchangeRecord, latest: _LatestAlike
) -> bool:
    """Return whether it was made before the refused one, or was then moved to another session of a pool."""
    last = latest()[request.client, request.fingerprint]
    is_elsewhere = last.conversation not in (request.conversation, None)
    has_moved = is_elsewhere and not index.drive.has_reconnected(request.seq, last.seq)
    return request.first_try.has_lower_id_than(refused) or has_moved


def uses_replaced_id(index: JournalIndex, request: ExchangeRecord) -> bool:
    """Return whether it is work for a lost session that was made once the client had that session's successor."""
    new = index.users.successor(request.conversation) if request.conversation else None
    if new is None or new.initialize is None or not request.is_work:
        return False
    return index.is_later(request.first_try.time, (new.handshake_reply or new.initialize).time)


def replaced_sessions(index: JournalIndex) -> Iterator[tuple[ConversationRecord, Entry, ConversationRecord]]:
    """Yield each session that the server ended, the entry that told the client so, and the session after it."""
    for new in index.sessions:
        old = index.users.recovered_from(new)
        if old and old.loss and new.exchanges[0].time - old.loss.time < RECOVERY_SECONDS:
            yield old, old.loss, new


@check(
    "relists-after-reconnect",
    "recovery",
    "practice",
    WITH_SESSIONS,
    "2025-11-25/server/tools#listing-tools",
    fix="Throw cached lists away with the session, and fetch them again before the next call.",
    unmet="no client that had listed tools lost its session and began another",
)
def relists_after_reconnect(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Lists tools again before relying on them in a session that replaced a lost one."""
    # By client and not by session: with two copies of a client, one's successor may be taken for the other's.
    listings = defaultdict(list)
    for exchange in index.exchanges:
        if exchange.method == "tools/list":
            listings[exchange.client].append(exchange)
    for old, loss, new in replaced_sessions(index):
        if not old.tools:
            continue
        calls = (each for each in new.requests_by_method["tools/call"] if each.name in old.tools)
        call = next((each for each in calls if not index.drive.has_ordered(each)), None)
        listing = first_after(listings[new.client], new.exchanges[0].seq)
        if listing is not None and not index.drive.has_ordered(listing):
            yield Finding("pass", f"listed tools again after losing {old}", (loss, listing))
        elif call is None or listing is not None:
            message = f"the client neither listed nor relied on its tools in {new} of its own accord"
            yield Finding("not-observable", message, (loss, new.initialize))
        elif not call.calls_unknown_tool:
            message = f"sent {call} in {new} on the strength of the list from {old}, instead of listing again"
            yield Finding("warn", message, (old.tools[call.name or ""], loss, new.initialize, call))
        else:
            is_left_over = call in left_over_requests(index, new)
            other = "rechecks-queued-work" if is_left_over else "keeps-sessions-apart"
            yield left_to(other, f"sent {call} in {new}, where there is no such tool", loss, call)


@check(
    "no-duplicate-execution",
    "recovery",
    "practice",
    EVERY_REVISION,
    "2025-11-25/schema#toolannotations",
    fix="Repeat a call whose reply was lost only if the tool is read-only or idempotent; otherwise report it.",
    unmet="no unsafe tool ran and then lost its reply",
)
def no_duplicate_execution(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Does not repeat a tool that is neither read-only nor idempotent when its reply is lost, before 2026-07-28."""
    runs = defaultdict(list)
    for exchange in index.exchanges:
        if exchange.execution is not None and exchange.execution.idempotent is False:
            runs[exchange.client, exchange.fingerprint].append(exchange)
    last_sign = {exchange.client: exchange.seq for exchange in index.exchanges}
    for conversation in index.conversations:
        if conversation.channel_ends and not conversation.channel_ends[-1].is_fault:
            last_sign[conversation.client] = max(
                last_sign.get(conversation.client, 0), conversation.channel_ends[-1].seq
            )
    challenged = {(each.client, each.fingerprint): each for each in index.sign_ins.challenged if each.repeat is None}
    for calls in runs.values():
        for position, call in enumerate(calls, 1):
            if call.result is None or call.given_up:
                others = calls[position : position + _MOST_COMPARED]
                attempt = challenged.get((call.client, call.fingerprint))
                yield _judge_lost_reply(index, call, others, last_sign[call.client], attempt)


def _judge_lost_reply(
    index: JournalIndex,
    call: ExchangeRecord,
    others: list[ExchangeRecord],
    last_sign: int,
    attempt: ExchangeRecord | None,
) -> Finding:
    """Judge an unsafe call that ran and got no result.

    `others` are the next runs with the same arguments, and `attempt` the last such call that a challenge put an end to.
    """
    lost = min(filter(None, (call.answer, call.cut, call.given_up)), key=lambda sign: sign.seq, default=None)
    own = [
        each
        for each in others
        if not index.drive.has_ordered_anew(each, call)
        and index.users.are_one_user(call, each, min(each.seq, lost.seq) if lost and lost.is_fault else call.seq)
    ]
    repeat = next((each for each in own if _is_reaction(index, each, call, lost)), None)
    evidence = (call, call.execution, lost, repeat, repeat and repeat.execution)
    tool = f"{call.name!s:.80}"
    if repeat is not None and call.is_stateless:
        message = f"sent {tool} again when its reply was lost, as this revision has it, so the unsafe tool ran twice"
        return Finding("pass", message, evidence, _REISSUE_SECTION)
    if repeat is not None:
        message = f"sent {tool} again when its reply was lost, so it ran twice, though it is not marked safe to repeat"
        return Finding("warn", message, evidence)
    has_tried = attempt is not None and attempt.seq > call.seq and not index.drive.has_ordered_anew(attempt, call)
    if not own and not has_tried and last_sign > (lost or call.entry).seq:
        risk = ", which this revision would have it re-issue at the risk of a second run" if call.is_stateless else ""
        return Finding("pass", f"did not repeat the unsafe {tool} that lost its reply{risk}", evidence)
    message = f"the reply of {tool} was lost, and nothing shows what the client made of that"
    return Finding("not-observable", message, evidence)


def _is_reaction(index: JournalIndex, repeat: ExchangeRecord, call: ExchangeRecord, lost: Entry | None) -> bool:
    """Return whether a second call is a retry. One that follows at once, with no loss yet, may be meant beside it."""
    repeat = repeat.first_try
    if repeat.pipe is not call.pipe or index.is_later(repeat.time, call.time):
        return True
    is_made_earlier = repeat.conversation is call.conversation and repeat.has_lower_id_than(call.first_try)
    return lost is not None and lost.seq < repeat.seq and not is_made_earlier
