"""How long things took, as the server saw them. Figures, never verdicts."""

from collections.abc import Iterator
from statistics import median

from simulator.journal.entries import Entry
from simulator.journal.index import LIST_METHODS, ClientKey, ConversationRecord, ExchangeRecord, JournalIndex
from simulator.protocol.jsonrpc import Json

_CALL_METHODS = ("tools/call", "resources/read", "prompts/get")
_OPENING_METHODS = ("initialize", "server/discover", "logging/setLevel", "subscriptions/listen", "ping", *LIST_METHODS)


def timing_figures(index: JournalIndex) -> Json:
    """Return the count, median and maximum of each figure that has samples. A manual clock gives none."""
    if not index.is_timed:
        return {}
    samples = {
        "handshake": [seconds for each in index.conversations if (seconds := _handshake_seconds(each)) is not None],
        "call": [
            each.reply.time - each.time
            for each in index.exchanges
            if each.method in _CALL_METHODS and each.reply and each.result is not None
        ],
        "recovery": list(_recovery_seconds(index)),
    }
    return {
        name: {"count": len(values), "median": round(median(values), 6), "max": round(max(values), 6)}
        for name, values in samples.items()
        if values
    }


def _handshake_seconds(conversation: ConversationRecord) -> float | None:
    """Measure from `initialize` or `server/discover` to the last page of the lists before any other work."""
    requests = [each for each in conversation.requests if not each.is_challenged]
    if not requests or requests[0].method not in ("initialize", "server/discover") or requests[0].result is None:
        return None
    done, seen = requests[0].time, set()
    for request in requests:
        if request.method not in _OPENING_METHODS or request.fingerprint in seen:
            break
        seen.add(request.fingerprint)
        if request.reply is not None and (request is requests[0] or request.method in LIST_METHODS):
            done = max(done, request.reply.time)
    return done - requests[0].time


def _recovery_seconds(index: JournalIndex) -> Iterator[float]:
    """Measure from each failure of the transport or the session to the next result that the client got."""
    failed: dict[ClientKey, Entry] = {}
    for exchange in index.exchanges:
        since = failed.get(exchange.client)
        if since and exchange.is_work and exchange.seq > since.seq and exchange.reply and exchange.result is not None:
            del failed[exchange.client]
            yield exchange.reply.time - since.time
        if failure := _transport_failure(exchange):
            failed.setdefault(exchange.client, failure)


def _transport_failure(request: ExchangeRecord) -> Entry | None:
    """Return the entry at which an HTTP error, a lost session or a cut failed the request, or None."""
    # A refused probe and a first sign-in are ordinary parts of connecting.
    if request.is_challenged and request.token is None:
        return None
    if not request.is_request or request.method == "server/discover" or request.result is not None:
        return None
    loss = request.conversation and request.conversation.loss
    if (request.status or 0) >= 400 or (loss and request.refusal and request.refusal.seq >= loss.seq):
        return request.refusal
    return request.cut
