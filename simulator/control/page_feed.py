"""What the page polls for: the servers, one server's new rows, and its verdicts.

The page asks, and nothing is pushed. So a page that stops reading has nothing queued for it, a stop has no stream
to wait for, and a server that nobody watches does no work for the page.
"""

import asyncio
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from itertools import chain, islice
from typing import Annotated
from weakref import WeakKeyDictionary

from fastapi import APIRouter, Query, Request, Response

from simulator.control.page import json_response
from simulator.control.routes import Existing, TheService, address_of
from simulator.control.watched_journal import WatchedJournal
from simulator.journal.store import Journal
from simulator.protocol.jsonrpc import Json
from simulator.runtime.server_handle import ServerHandle

router = APIRouter(prefix="/page")

_LISTED_SERVERS = 100

_watched: WeakKeyDictionary[Journal, WatchedJournal] = WeakKeyDictionary()


@router.get("/feed")
async def feed(
    request: Request, service: TheService, server: str, epoch: str = "", after: Annotated[int, Query(ge=0)] = 0
) -> Response:
    """List the servers, and give the watched one's rows after `after`, or from the start if `epoch` is stale."""
    servers, watched = service.hub.servers, service.hub.servers.get(server)
    newest = reversed(list(islice(reversed(servers.values()), _LISTED_SERVERS)))
    listed = dict.fromkeys(chain([service.default], newest, [watched] if watched else []))
    answer: Json = {"servers": [_listing(each) for each in listed], "unlisted": len(servers) - len(listed)}
    if watched is not None:
        watched.presence.touch()
        journal = watched.engine.journal
        if (reader := _watched.get(journal)) is None:
            reader = _watched[journal] = WatchedJournal()
        answer["watched"] = {
            "epoch": reader.epoch,
            "last": journal.last_seq,
            "dropped": journal.dropped,
            "about": _about(watched, address_of(request, service, watched)),
        } | reader.read(journal, after if epoch == reader.epoch else 0)
    return json_response(answer)


@router.get("/servers/{server}/judgement")
async def judgement(server: Existing) -> Response:
    """Give the verdicts and timing. They take seconds, on a thread that holds up neither a client nor Ctrl-C."""
    lazy = server.engine.journal.entries()
    # Taking the first entry fixes which follow, so the rest can be read on another thread.
    entries = chain(list(islice(lazy, 1)), lazy)
    outcome: Future[Json] = Future()
    threading.Thread(target=_judge, args=(entries, outcome), name="mcp-simulator-judge", daemon=True).start()
    return json_response(await asyncio.wrap_future(outcome))


def _judge(entries: Iterable[Json], outcome: "Future[Json]") -> None:
    if not outcome.set_running_or_notify_cancel():
        return
    try:
        from simulator.checks import assess

        (assessment,) = assess([entries])
        outcome.set_result({"verdicts": assessment.verdicts, "timing": assessment.timing})
    except Exception as error:
        outcome.set_exception(error)


def _listing(server: ServerHandle) -> Json:
    return {"name": server.name, "profile": server.profile.name, "sessions": server.engine.peers.sessions_begun}


def _about(server: ServerHandle, address: Json) -> Json:
    profile = server.profile
    is_sse_only = "sse" in profile.transports and "http" not in profile.transports
    return {
        "name": server.name,
        "profile": profile.name,
        "summary": " ".join(part.about.summary for part in profile.parts),
        "url": address["sse_url" if is_sse_only else "url"],
        "stdio_only": profile.transports == {"stdio"},
        "manual": server.manual,
    }
