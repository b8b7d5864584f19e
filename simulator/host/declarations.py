"""One session's tools, resources and prompts, cached until a notice or their age says otherwise."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from simulator.host.errors import InvalidResponse, ProtocolError
from simulator.host.options import Options, log
from simulator.host.validation import assume_plain, declaration_flaw
from simulator.protocol.jsonrpc import INVALID_PARAMS, Json

KEYS = {"tools": "name", "resources": "uri", "prompts": "name"}


class Listing(NamedTuple):
    items: list[Json]
    # When the first page was asked for, and how many notices had come by then.
    asked_at: float
    notices: int
    ttl: float


class Declarations:
    """A notice only marks a list as stale, and the next use fetches it. So a storm of them costs one request."""

    def __init__(self, request: Callable[[str, Json], Awaitable[Json]], options: Options) -> None:
        self.cached: dict[str, Listing] = {}
        self._request = request
        self._options = options
        self._notices: Counter[str] = Counter()
        self._fetching: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def notice(self, method: str) -> None:
        for kind in KEYS:
            if method == f"notifications/{kind}/list_changed":
                self.invalidate(kind)

    def invalidate(self, *kinds: str) -> None:
        self._notices.update(kinds)

    async def get(self, kind: str, max_age: float | None = None) -> list[Json]:
        """With no `max_age`, the list is as old as its `ttlMs` allows."""
        wanted_at = time.monotonic()
        async with self._fetching[kind]:
            listing = self.cached.get(kind)
            if listing is None or self._is_stale(kind, listing, wanted_at, max_age):
                listing = self.cached[kind] = await self._fetch(kind)
            return listing.items

    def _is_stale(self, kind: str, listing: Listing, now: float, max_age: float | None) -> bool:
        if not self._options.safeguards.refresh:
            return False
        allowed = min(listing.ttl if max_age is None else max_age, self._options.limits.max_age)
        return listing.notices != self._notices[kind] or now - listing.asked_at >= allowed

    async def tool(self, name: str) -> Json | None:
        """A short `ttlMs` does not cost a list before every call: a call that goes wrong invalidates it."""
        before = self.cached.get("tools")
        tools = await self.get("tools", self._options.limits.max_age)
        if self.cached["tools"] is before and not any(tool.get("name") == name for tool in tools):
            tools = await self.get("tools", 0)
        return next((tool for tool in tools if tool.get("name") == name), None)

    async def _fetch(self, kind: str) -> Listing:
        asked_at, notices = time.monotonic(), self._notices[kind]
        pages: list[Json] = []
        try:
            await self._fetch_pages(kind, pages)
        except ProtocolError as error:
            if not (pages and error.code == INVALID_PARAMS and self._options.safeguards.pagination):
                raise
            # The server has forgotten its cursor. Pages of two different walks do not make one list.
            pages.clear()
            await self._fetch_pages(kind, pages)
        items = [item for page in pages for item in page[kind] if isinstance(item, dict)]
        return Listing(self._sound(kind, items), asked_at, notices, min(map(self._ttl, pages)))

    async def _fetch_pages(self, kind: str, pages: list[Json]) -> None:
        cursors: list[object] = []
        while True:
            page = await self._request(f"{kind}/list", {"cursor": cursors[-1]} if cursors else {})
            if not isinstance(page.get(kind), list):
                raise InvalidResponse(f"the result of {kind}/list has no array `{kind}`")
            pages.append(page)
            cursor = page.get("nextCursor")
            if not self._options.safeguards.pagination:
                if not cursor:
                    return
            elif cursor is None:
                # Only this ends a list: an empty string is a cursor like any other.
                return
            elif cursor in cursors or len(pages) >= self._options.limits.pages:
                log.warning("%s/list does not end; stopping after %d pages", kind, len(pages))
                return
            cursors.append(cursor)

    def _ttl(self, page: Json) -> float:
        ttl_ms = page.get("ttlMs")
        return max(0, min(ttl_ms, 2**53)) / 1000 if isinstance(ttl_ms, int) else 0

    def _sound(self, kind: str, items: list[Json]) -> list[Json]:
        """Each bad declaration is dropped alone."""
        if not self._options.safeguards.validation:
            assume_plain(items if kind == "tools" else [])
            return items
        kept: dict[str, Json] = {}
        for item in items:
            key = item.get(KEYS[kind])
            if flaw := declaration_flaw(kind, KEYS[kind], item):
                log.warning("dropping %r from the %s: %s", key, kind, flaw)
            elif kept.setdefault(str(key), item) != item:
                log.warning("dropping a second %r from the %s", key, kind)
        return list(kept.values())
