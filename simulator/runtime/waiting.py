"""Waits for an entry of a journal, past or future."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TypeVar

from simulator.journal.entries import Stop
from simulator.journal.queries import Query
from simulator.journal.store import Journal
from simulator.protocol.jsonrpc import Json
from simulator.runtime.background import in_background

ResultT = TypeVar("ResultT")


async def read_after(journal: Journal, after: int, read: Callable[[Iterator[Json]], ResultT]) -> ResultT:
    """Call `read` with the present entries after that seq, in the background if they would hold up other servers."""
    work = partial(read, journal.entries(after))
    return await in_background(work) if journal.has_much_after(after) else work()


class Search:
    """Counts the entries that match, up to `wanted`. It is a listener from before it looks at the past."""

    def __init__(self, query: Query, wanted: int, after: int) -> None:
        self.seen = 0
        self.latest: Json = {}
        # Set once it has seen enough, or the server has stopped.
        self.is_over = asyncio.Event()
        self._query = query
        self._wanted = wanted
        self._after = after
        # What matches among the entries that are written while the past is searched. None once that is done.
        self._meanwhile: list[Json] | None = []

    def __call__(self, entry: Json) -> None:
        if entry["seq"] > self._after and self._query.matches(entry):
            if self._meanwhile is None:
                self._count([entry])
            else:
                self._meanwhile.append(entry)
        if self.seen == self._wanted or entry["kind"] == Stop.kind:
            self.is_over.set()

    async def look_back(self, journal: Journal) -> None:
        await read_after(journal, self._after, lambda entries: self._count(filter(self._query.matches, entries)))
        self._count(self._meanwhile or ())
        self._meanwhile = None
        if self.seen == self._wanted or not journal.is_on:
            self.is_over.set()

    def _count(self, matching: Iterable[Json]) -> None:
        for entry in islice(matching, self._wanted - self.seen):
            self.latest = entry
            self.seen += 1
