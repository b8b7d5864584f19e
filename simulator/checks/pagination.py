"""The check on following a list's cursors."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from simulator.checks.check import EVERY_REVISION, Finding, check
from simulator.checks.siblings import Siblings
from simulator.journal.index import LIST_METHODS, ExchangeRecord, JournalIndex

_FEW_REPEATS = 5
_MOST_REPEATS_OF_A_PAGE = 100


@check(
    "ends-pagination",
    "running",
    "practice",
    EVERY_REVISION,
    "2025-11-25/server/utilities/pagination#implementation-guidelines",
    fix="Stop at a missing nextCursor, and put a limit on the pages of one listing.",
    unmet="no list had a second page",
)
def ends_pagination(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Comes to the end of a list, even when the server's cursors go round in a circle."""
    for conversation in index.conversations:
        listings: defaultdict[str | None, list[list[ExchangeRecord]]] = defaultdict(list)
        for request in conversation.work:
            if request.method in LIST_METHODS and request.repeat is None:
                if request.params.get("cursor") is None or not listings[request.method]:
                    listings[request.method].append([])
                listings[request.method][-1].append(request)
        for method, of_method in listings.items():
            for pages in of_method:
                yield from _judge_listing(
                    str(method), pages, len(of_method), went_on=pages[-1] is not conversation.work[-1]
                )


def _judge_listing(method: str, pages: list[ExchangeRecord], listings: int, *, went_on: bool) -> Iterator[Finding]:
    """Judge how one listing ended. `listings` is how many the conversation made with that method."""
    given = Counter(cursor for page in pages if (cursor := page.next_cursor) is not None)
    if not given and len(pages) == 1:
        return
    # Listings that run side by side each fetch the same page once.
    repeats = max(given.values(), default=0)
    if repeats > _MOST_REPEATS_OF_A_PAGE + listings:
        yield Finding("warn", f"followed the same cursor of {method} {repeats:,} times", (*pages[:3], pages[-1]))
    elif len(pages) > 1 and pages[-1].result is not None and pages[-1].next_cursor is None:
        yield Finding("pass", f"followed {method} to its end, {len(pages):,} pages", (pages[0], pages[-1].reply))
    elif repeats > 1 and (went_on or repeats <= _FEW_REPEATS):
        yield Finding("pass", f"left a circle of cursors in {method} after {len(pages):,} pages", (pages[0], pages[-1]))
    else:
        yield Finding("not-observable", f"the journal does not show why {method} went no further", (pages[-1],))
