"""Work that a lost session left undone, and what became of it in the next."""

from collections.abc import Callable, Iterator

from simulator.journal.index import ConversationRecord, ExchangeRecord, JournalIndex


def undone_work(
    index: JournalIndex, new: ConversationRecord, matters: Callable[[ExchangeRecord], object]
) -> Iterator[tuple[ExchangeRecord, ExchangeRecord | None]]:
    """Yield each request that the session before was lost with, if it matters, and the client's own repeat of it."""
    old, reply = index.users.recovered_from(new), new.handshake_reply
    if old is None or (loss := old.loss) is None or reply is None:
        return
    unserved = (request for request in old.work if request.result is None)
    if not (undone := [each for each in unserved if (each.answer or loss).seq >= loss.seq and matters(each)]):
        return
    again = {request.fingerprint: request for request in reversed(new.work) if request.seq > reply.seq}
    for request in undone:
        repeat = again.get(request.fingerprint)
        yield request, None if repeat and index.drive.has_ordered_anew(repeat, request) else repeat


def left_over_requests(index: JournalIndex, new: ConversationRecord) -> set[ExchangeRecord]:
    """Return the session's requests that repeat undone work which the session before could have served."""
    old = index.users.recovered_from(new)

    def was_servable(request: ExchangeRecord) -> object:
        return old and old.offers(request.method) and (new.offers(request.method) is False or request.name in old.tools)

    return {repeat for _, repeat in undone_work(index, new, was_servable) if repeat}
