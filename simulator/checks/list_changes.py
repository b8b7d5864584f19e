"""Checks on how a client takes `list_changed` notices."""

from collections.abc import Iterator

from simulator.checks.check import EVERY_REVISION, NO_REAL_CLOCK, Finding, check
from simulator.checks.siblings import Siblings
from simulator.journal.entries import Entry, Sent
from simulator.journal.index import (
    CROSSING_SECONDS,
    LIST_METHODS,
    PATIENCE_SECONDS,
    ConversationRecord,
    ExchangeRecord,
    JournalIndex,
    as_object,
    first_after,
    merge_by_seq,
)

# Each kind of list, and the request that relies on it.
_USES = {"tools": "tools/call", "prompts": "prompts/get", "resources": "resources/read"}
_NOTICE_SECTION = "2025-11-25/server/tools#list-changed-notification"
# So many refreshes in a row, within a second, are a storm.
_STORM_LISTS = 15
# So many notices close together are a test of whether it coalesces.
_BURST_NOTICES = 5


def _notices_and_listings(
    index: JournalIndex,
) -> Iterator[tuple[ConversationRecord, str, list[Sent], list[ExchangeRecord]]]:
    """Yield each conversation and kind of list that had notices, with those and its requests for a first page."""
    for conversation in index.conversations:
        for kind in _USES if conversation.server_messages else ():
            notices = [
                each for each in conversation.server_messages if each.method == f"notifications/{kind}/list_changed"
            ]
            if notices:
                lists = [each for each in conversation.work if each.method == f"{kind}/list" and each.repeat is None]
                yield conversation, kind, notices, [each for each in lists if each.params.get("cursor") is None]


@check(
    "refreshes-on-notice",
    "running",
    "practice",
    EVERY_REVISION,
    _NOTICE_SECTION,
    fix="On list_changed, fetch the list again, or mark it stale and fetch it before its next use.",
    unmet="no list that the client had fetched was announced as changed",
)
def refreshes_on_notice(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Fetches a list again after `list_changed`, at the latest when it next relies on it."""
    changes = {kind: [each for each in index.changes if kind in as_object(each.changed)] for kind in _USES}
    for conversation, kind, notices, lists in _notices_and_listings(index):
        if not lists:
            continue
        if (notice := first_after(notices, lists[0].seq)) and (again := first_after(lists, notice.seq)):
            unbidden = [each for each in lists if not index.drive.has_ordered(each) and each.first_try.seq > notice.seq]
            if own := first_after(unbidden, notice.seq):
                yield Finding("pass", f"listed {kind} again after a notice of a change", (notice, own))
            else:
                reason = (
                    "the drive told it to" if index.drive.has_ordered(again) else "it had set out to before the notice"
                )
                yield Finding("not-observable", f"listed {kind} again, but {reason}", (notice, again))
        # A client may tire of notices that follow no change.
        change = first_after(changes[kind], (lists[-1].reply or lists[-1].entry).seq)
        if change is None or (notice := first_after(notices, change.seq)) is None:
            continue
        # One that has heeded notices before may be pausing between refreshes, as it should.
        grace = PATIENCE_SECONDS if lists[-1].seq > notices[0].seq else CROSSING_SECONDS
        uses = (each for each in conversation.work if each.method == _USES[kind] and each.seq > notice.seq)
        if use := next(
            (each for each in uses if _relied_on_stale_list(index, conversation, each, notice, grace)), None
        ):
            message = f"sent {use} on a list that had been announced as changed, instead of fetching it again"
            yield Finding("warn", message, (lists[-1], notice, use, use.refusal))
        else:
            message = f"the client did not rely on its list of {kind} once the notice had had time to arrive"
            yield Finding("not-observable", message, (notice,))


def _relied_on_stale_list(
    index: JournalIndex, conversation: ConversationRecord, use: ExchangeRecord, notice: Entry, grace: float
) -> bool:
    """Return whether the client must have known, by the time of that request, that its list was out of date."""
    if index.drive.has_ordered(use):
        return False
    # Whether or not this one crossed the notice, the notice and the refusal both called for a new list.
    is_refused = use.calls_unknown_tool and use is not conversation.work[-1]
    return is_refused or (index.is_later(use.first_try.time, notice.time, grace) and not conversation.is_unreliable)


@check(
    "coalesces-refreshes",
    "running",
    "practice",
    EVERY_REVISION,
    _NOTICE_SECTION,
    fix="Let one refresh stand for all the notices so far, and leave a pause between refreshes.",
    unmet="no burst of list_changed reached a client that had listed",
)
def coalesces_refreshes(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Does not answer a burst or a loop of `list_changed` with a storm of requests."""
    for conversation, kind, notices, lists in _notices_and_listings(index):
        count = sum(1 if notice.times is None else notice.times for notice in notices)
        if not lists:
            continue
        if count >= _STORM_LISTS - 1 and (storm := _find_storm(index, conversation, notices, lists)):
            message = (
                f"sent {kind}/list {len(lists):,} times for {count:,} notices, {_STORM_LISTS} of them in a rush, "
                "where one refresh could stand for many"
            )
            yield Finding("warn", message, (notices[0], *storm[:4]))
        elif count >= _BURST_NOTICES and (index.is_timed or len(lists) < _STORM_LISTS):
            yield Finding(
                "pass", f"sent {kind}/list {len(lists):,} times for {count:,} notices", (notices[0], lists[-1])
            )
        elif count >= _BURST_NOTICES:
            yield Finding("not-observable", NO_REAL_CLOCK, (notices[0],))


def _find_storm(
    index: JournalIndex, conversation: ConversationRecord, notices: list[Sent], lists: list[ExchangeRecord]
) -> list[ExchangeRecord]:
    """Find a rush of lists with no other work between them, so that no call can have asked for them."""
    firsts = set(lists)
    run: list[ExchangeRecord] = []
    for item in merge_by_seq(conversation.work, notices):
        if not isinstance(item, ExchangeRecord):
            # Without a clock, only lists that no fresh notice asked for are surely too many.
            run = run if index.is_timed else []
        elif item.method not in LIST_METHODS:
            run = []
        elif item in firsts and item.seq > notices[0].seq:
            run = [*run[1 - _STORM_LISTS :], item]
            if len(run) == _STORM_LISTS and index.is_within(item.time, run[0].time, 1):
                return run
    return []
