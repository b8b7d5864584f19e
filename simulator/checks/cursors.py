"""The check that a client makes nothing of a cursor but to send it back."""

from collections import defaultdict
from collections.abc import Iterator

from simulator.checks.check import EVERY_REVISION, Finding, check
from simulator.checks.sections import cite, revision_of
from simulator.checks.shapes import id_key, shown
from simulator.checks.siblings import Siblings
from simulator.journal.index import (
    LIST_METHODS,
    PATIENCE_SECONDS,
    ConversationRecord,
    ExchangeRecord,
    JournalIndex,
    as_object,
    first_after,
)

_GUIDELINES = "server/utilities/pagination#implementation-guidelines"


@check(
    "keeps-cursors-opaque",
    "messages",
    "MUST",
    EVERY_REVISION,
    f"2026-07-28/{_GUIDELINES}",
    fix="Send nextCursor back exactly as it came, and stop only when it is absent or null.",
    unmet="the client sent no cursor, and was given no empty one",
)
def keeps_cursors_opaque(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Sends only cursors that it was given, unchanged. In 2026-07-28 it does not take an empty one for the end."""
    if index.is_truncated:
        return
    # Any reply counts, readable or not. A cursor from another session is the concern of another check.
    replies = [each.reply for each in index.exchanges if each.method in LIST_METHODS and each.reply]
    results = (as_object(as_object(entry.message).get("result")) for entry in (*replies, *index.scripted))
    issued = {id_key(result["nextCursor"]) for result in results if "nextCursor" in result}
    for conversation in index.conversations:
        pages: defaultdict[str | None, list[ExchangeRecord]] = defaultdict(list)
        for request in conversation.work:
            if request.method in LIST_METHODS:
                pages[request.method].append(request)
        for of_method in pages.values():
            yield from _judge_cursors_sent(index, conversation, of_method, issued)
            yield from _judge_empty_cursor(index, conversation, of_method)


def _judge_cursors_sent(
    index: JournalIndex, conversation: ConversationRecord, pages: list[ExchangeRecord], issued: set[bytes]
) -> Iterator[Finding]:
    first_giver = next((each.reply for each in pages if each.next_cursor is not None), None)
    for page in pages:
        if (cursor := page.params.get("cursor")) is None or page.is_challenged:
            continue
        if id_key(cursor) in issued:
            yield Finding("pass", f"sent the cursor of {page} back unchanged", (page,))
            continue
        # With no session to end it, a cursor may rightly be kept from before the server was started.
        has_session = conversation.initialize is not None and not conversation.is_sessionless
        is_altered = first_giver is not None and first_giver.seq < page.seq and page.refusal is not None
        if index.has_sent_unreadable or conversation.is_unreliable or not (has_session or is_altered):
            yield Finding("not-observable", f"the cursor of {page} may be from a reply that the journal lacks", (page,))
            continue
        message = f"sent {page} with the cursor {shown(cursor)}, though a cursor must be one that the server gave"
        # Some languages write an absent string as an empty one.
        is_blank = cursor == "" and page.refusal is None
        yield Finding(
            "warn" if is_blank else "fail", message, (page, page.refusal), cite(revision_of(page), _GUIDELINES)
        )


def _judge_empty_cursor(
    index: JournalIndex, conversation: ConversationRecord, pages: list[ExchangeRecord]
) -> Iterator[Finding]:
    """Judge a client that was given an empty cursor for a list, and never sent it."""
    page = next((each for each in pages if each.next_cursor == "" and each.given_up is None), None)
    if page is None or page.reply is None:
        return
    followed = {cursor for each in pages if isinstance(cursor := each.params.get("cursor"), str)}
    # Only the stateless revision speaks of an empty cursor. In a session, one that pages at all should page on.
    if "" in followed or not (followed or page.is_stateless):
        return
    later = first_after(conversation.work, page.reply.seq)
    has_moved_on = later is not None or index.is_later(index.end_time, page.reply.time, PATIENCE_SECONDS)
    # One that pages only until it finds its tool has a reason to stop.
    has_found_tool = later is not None and later.method == "tools/call" and later.name in page.listed_tools
    follows_others = bool(followed) and all(each.next_cursor in followed for each in pages if each.next_cursor)
    if not has_moved_on or index.outages or conversation.is_unreliable or (follows_others and has_found_tool):
        yield Finding(
            "not-observable", f"the journal does not show why {page} stopped at an empty cursor", (page.reply,)
        )
    elif follows_others and page.is_stateless and _has_gone_on_knowing(index, conversation, page):
        message = f"followed the other cursors of {page} but stopped at the empty one, which must not end a list"
        yield Finding("fail", message, (page, page.reply, later))
    else:
        message = f"stopped {page} at an empty cursor, though that is a valid cursor and only a missing one ends a list"
        yield Finding("warn", message, (page, page.reply, later), cite(revision_of(page), _GUIDELINES))


def _has_gone_on_knowing(index: JournalIndex, conversation: ConversationRecord, page: ExchangeRecord) -> bool:
    """Return whether the client stayed after reading the page. One that leaves at once may be listing beside a call."""
    reading, reply = index.reading(page), page.reply or page.entry
    end = first_after(conversation.channel_ends, reply.seq)
    has_stayed = index.is_later(end.time if end else index.end_time, reply.time, PATIENCE_SECONDS)
    return has_stayed or any(map(reading.proof_for, conversation.work))
