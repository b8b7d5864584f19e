"""What the other servers of the same host saw, indexed once for all of them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from simulator.journal.index import PATIENCE_SECONDS, ConversationRecord, ExchangeRecord, JournalIndex

# Of a client's conversations with one sibling, only so many of the latest are compared, which bounds the work.
_MOST_COMPARED = 8


class Siblings:
    def __init__(self, indexes: Iterable[JournalIndex]) -> None:
        self._indexes = list(indexes)

    def issuer(self, session_id: str, asker: JournalIndex) -> JournalIndex | None:
        """Return the other server that gave out that id. The asker before a reset is not another server."""
        return next(
            (index for index in self._issuers.get(session_id, ()) if index.server_name != asker.server_name), None
        )

    def token_issuer(self, digest: str | None, asker: JournalIndex) -> JournalIndex | None:
        """Return the other server that issued the access token with that digest."""
        issuers = (index for index in self._indexes if digest in index.sign_ins.token_digests)
        return next((index for index in issuers if index.server_name != asker.server_name), None)

    def alongside(
        self, conversation: ConversationRecord, asker: JournalIndex, time: float
    ) -> Iterator[tuple[JournalIndex, ConversationRecord]]:
        """Yield what the same client had open with other servers at that time on the asker's clock.

        One that was over by then, or had not begun, may well belong to another test. Without a common clock
        that shows only where it has ended and this one has not.
        """
        for index, others in self._by_client_name.get(conversation.client.name, {}).items():
            if index is asker:
                continue
            if index.began is None or asker.began is None:
                yield from (
                    (index, other) for other in others[-_MOST_COMPARED:] if conversation.ended or not other.ended
                )
                continue
            then = time + asker.began - index.began
            begun = bisect_right(others, then, key=lambda other: other.exchanges[0].time)
            yield from (
                (index, each)
                for each in others[max(0, begun - _MOST_COMPARED) : begun]
                if then <= _time_of_leaving(index, each)
            )

    def lender(
        self,
        asker: JournalIndex,
        conversation: ConversationRecord,
        use: ExchangeRecord,
        has_it: Callable[[ConversationRecord], object],
    ) -> str | None:
        """Name the session before, or another server in use at the time, that had what this conversation lacks."""
        if (before := asker.users.predecessor(conversation)) is not None and has_it(before):
            return str(before)
        others = self.alongside(conversation, asker, use.time)
        return next((f"the server {other.server_name}" for other, theirs in others if has_it(theirs)), None)

    @cached_property
    def _issuers(self) -> dict[str, list[JournalIndex]]:
        issuers = defaultdict(list)
        for index in self._indexes:
            for session in index.sessions:
                if session.session_id:
                    issuers[session.session_id].append(index)
        return issuers

    @cached_property
    def _by_client_name(self) -> dict[str, dict[JournalIndex, list[ConversationRecord]]]:
        found: defaultdict[str, dict[JournalIndex, list[ConversationRecord]]] = defaultdict(dict)
        for index in self._indexes:
            for conversation in index.conversations:
                if conversation.exchanges:
                    found[conversation.client.name].setdefault(index, []).append(conversation)
        return found


def _time_of_leaving(index: JournalIndex, conversation: ConversationRecord) -> float:
    """Return the latest time at which the client may still have had that conversation open."""
    last = conversation.exchanges[-1]
    if conversation.channel_ends and conversation.channel_ends[-1].seq > last.seq:
        return conversation.channel_ends[-1].time
    # Without a session nothing says that a client has gone, and its last request is all that there is to go by.
    if (conversation.number is None and last.pipe is None) or conversation.is_sessionless:
        return last.time + PATIENCE_SECONDS
    # A journal that is read while its server runs ends at its last entry, not at the present.
    return index.end_time if index.stop is not None else float("inf")
