"""Checks that what one session or server gave a client stays there."""

from collections.abc import Callable, Iterator
from operator import methodcaller

from simulator.checks.check import EVERY_REVISION, Finding, check, left_to
from simulator.checks.headers import has_version, requests_after_handshake
from simulator.checks.left_over import left_over_requests
from simulator.checks.recovery import uses_replaced_id
from simulator.checks.siblings import Siblings
from simulator.journal.index import (
    LAST_EVENT_ID,
    LIST_METHODS,
    SESSION_HEADER,
    VERSION_HEADER,
    ConversationRecord,
    ExchangeRecord,
    JournalIndex,
    as_object,
)

_LISTING_SECTION = "2025-11-25/server/tools#listing-tools"


@check(
    "keeps-sessions-apart",
    "isolation",
    "MUST",
    EVERY_REVISION,
    "2025-11-25/basic/transports#session-management",
    fix="Keep all that a handshake gave you in one object per session, and replace the whole of it on reconnecting.",
    unmet="the client had only one session and one server",
)
def keeps_sessions_apart(index: JournalIndex, siblings: Siblings) -> Iterator[Finding]:
    """Borrows no session id or cursor (MUST), nor a tool, from another session or server."""
    yield from _judge_foreign_ids(index, siblings)
    for conversation in index.conversations:
        if not conversation.exchanges:
            continue
        yield from _judge_borrowed_terms(index, siblings, conversation)
        if (before := index.users.predecessor(conversation)) is not None:
            yield from _judge_use_of_old_id(index, before, conversation)
            yield from _judge_old_cursors_and_events(before, conversation)
        if conversation.work:
            request = conversation.work[-1]
            if before is not None:
                message = f"carried nothing over from {before} to {conversation}"
                yield Finding("pass", message, (conversation.initialize, request))
            elif other := next(siblings.alongside(conversation, index, request.time), None):
                yield Finding("pass", f"borrowed nothing from the server {other[0].server_name}", (request,))


def _judge_foreign_ids(index: JournalIndex, siblings: Siblings) -> Iterator[Finding]:
    """Judge each request that names a session id which this server did not give out."""
    # Any response counts: the spec does not say which id to keep when a later one names another.
    issued = {each.response_headers.get(SESSION_HEADER) for each in index.exchanges if each.head and each.head.headers}
    first_sessions = {session.client: session for session in reversed(index.sessions) if session.session_id}
    for exchange in index.exchanges:
        session_id = exchange.headers.get(SESSION_HEADER)
        if session_id is None or session_id in issued or index.is_truncated:
            continue
        is_known = exchange.entry.session is not None and exchange.senders is None
        if is_known or exchange.is_from_earlier_run:
            continue
        evidence, own = (exchange, exchange.answer), first_sessions.get(exchange.client)
        if (issuer := siblings.issuer(session_id, index)) is not None:
            message = (
                f"sent {exchange} with a session id from the server {issuer.server_name}, which must go to no other"
            )
            yield Finding("fail", message, evidence, holds_for_any_sender=True)
        elif exchange.senders is not None:
            # A server that issues no ids ignores one that a client makes up.
            continue
        elif own is not None and own.initialized and own.initialized.seq < exchange.seq and exchange.is_work:
            message = f"sent {exchange} with a session id that this server never gave out, instead of its own"
            yield Finding("warn", message, evidence)
        else:
            message = "a session id came from elsewhere: another server, or this one before it was last started"
            yield Finding("not-observable", message, evidence)


def _judge_borrowed_terms(
    index: JournalIndex, siblings: Siblings, conversation: ConversationRecord
) -> Iterator[Finding]:
    """Find whatever is wrong here, and would have been right in the session before or on another server."""
    version, unadvertised, traced = conversation.version, conversation.unadvertised_methods, set[object]()

    def find_lender(
        exchange: ExchangeRecord, what: object, has_it: Callable[[ConversationRecord], object]
    ) -> str | None:
        is_new = what not in traced
        traced.add(what)
        return siblings.lender(index, conversation, exchange, has_it) if is_new else None

    has_other_versions = not {each.headers.get(VERSION_HEADER) for each in conversation.exchanges} <= {None, version}
    for exchange in requests_after_handshake(conversation) if has_other_versions else ():
        named = exchange.headers.get(VERSION_HEADER)
        if named not in (None, version) and (lender := find_lender(exchange, named, has_version(named))):
            yield left_to("sends-protocol-version", f"sent {exchange} in the revision of {lender}", exchange)
    unservable = [each for each in conversation.work if each.method in unadvertised or _lacks_its_tool(each)]
    left_over = left_over_requests(index, conversation) if unservable else set()
    for request in unservable:
        is_unknown_tool = request.calls_unknown_tool and request.name not in conversation.tools
        if request in left_over and (is_unknown_tool or request.method in unadvertised):
            yield left_to("rechecks-queued-work", f"sent {request} again where it cannot be served", request)
        elif request.method in unadvertised:
            if lender := find_lender(request, request.method, methodcaller("offers", request.method)):
                yield left_to("respects-capabilities", f"sent {request} by a capability of {lender}", request)
        elif not is_unknown_tool or index.is_truncated or index.drive.has_ordered(request):
            continue
        elif lender := find_lender(request, (request.name,), _has_tool(request)):
            message = f"sent {request} in {conversation}, though only {lender} had listed that tool"
            evidence = (conversation.initialize, request, request.answer)
            yield Finding("warn", message, evidence, _LISTING_SECTION)


def _lacks_its_tool(request: ExchangeRecord) -> bool:
    """Return whether the client was told so. Many real servers say it in a result."""
    return request.calls_unknown_tool and bool(request.refusal or (request.result or {}).get("isError"))


def _has_tool(request: ExchangeRecord) -> Callable[[ConversationRecord], object]:
    return lambda other: request.name in other.tools


def _judge_use_of_old_id(index: JournalIndex, old: ConversationRecord, new: ConversationRecord) -> Iterator[Finding]:
    reply = new.handshake_reply
    if old.loss is None or reply is None or not old.session_id:
        return
    since = [each for each in old.exchanges if each.first_try.seq > reply.seq and each.refusal is not None]
    for exchange in since:
        message = f"sent {exchange} with the id of the lost {old}, instead of that of {new}, which had replaced it"
        evidence = (old.loss, reply, exchange, exchange.answer)
        is_notice = exchange.method == "notifications/initialized" and exchange is not old.initialized
        if (is_notice and new.initialized is None) or uses_replaced_id(index, exchange):
            yield Finding("fail", message, evidence)
        # One that was already on its way is followed by work in the new session.
        elif new.work or not index.is_within(exchange.time, old.loss.time):
            continue
        elif exchange.is_work and new.initialized and new.initialized.seq < exchange.seq:
            yield Finding("warn", message, evidence)


def _judge_old_cursors_and_events(old: ConversationRecord, new: ConversationRecord) -> Iterator[Finding]:
    # A cursor may be spelt the same in both sessions, so it is stale only until the new one has given it too.
    stale = {
        cursor
        for method in LIST_METHODS
        for each in old.requests_by_method.get(method, ())
        if (cursor := each.next_cursor)
    }
    for request in new.work if stale else ():
        cursor = request.params.get("cursor")
        if request.method in LIST_METHODS and isinstance(cursor, str) and cursor in stale:
            message = f"sent {request} in {new} with a cursor from {old}, though a cursor must not outlive its session"
            section = "2025-11-25/server/utilities/pagination#implementation-guidelines"
            yield Finding("fail", message, (new.initialize, request), section)
        # The client may have made sense of a reply that was garbled or had the wrong id.
        sent = as_object(request.reply.message.get("result")) if request.reply else {}
        if isinstance(given := sent.get("nextCursor"), str):
            stale.discard(given)
    events = {event.event_id for event in old.sse_events} - {None}
    for exchange in new.exchanges if events else ():
        if exchange.headers.get(LAST_EVENT_ID) in events:
            message = f"resumed in {new} from an event of {old}, though an event id holds only in its own session"
            section = "2025-11-25/basic/transports#resumability-and-redelivery"
            yield Finding("warn", message, (new.initialize, exchange, exchange.answer), section)
