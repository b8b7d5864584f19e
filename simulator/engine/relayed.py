"""Gives a client's response the headers, the marking and the ending that the upstream's had."""

from simulator.backend.interface import RelayedReply
from simulator.engine.exchange import Exchange
from simulator.journal.entries import UPSTREAM, UpstreamEvent
from simulator.journal.store import Journal


def note_hidden_mishap(exchange: Exchange, reply: RelayedReply, journal: Journal) -> None:
    """Give the upstream's failure an entry of its own, where a rule withholds the reply or puts its name to it."""
    if reply.is_mishap:
        error = reply.message.get("error") if isinstance(reply.message, dict) else None
        said = f": {error['message']!s:.200}" if isinstance(error, dict) and "message" in error else ""
        journal.write(UpstreamEvent(event="refused", detail=f"its reply was no result{said}"), exchange, UPSTREAM)


def prepare_response(exchange: Exchange, reply: RelayedReply, journal: Journal) -> bool:
    """Act on all of the reply but its message, and return whether that is still to be sent."""
    plan, responder = exchange.plan, exchange.responder
    response = responder.response if responder.replies_in_response else None
    is_patched = plan.patches and reply.body is None
    is_reshaped = is_patched or plan.framing or plan.redirect or (response and response.status)
    if is_reshaped:
        note_hidden_mishap(exchange, reply, journal)
    elif reply.is_mishap:
        exchange.blame(UPSTREAM)
    if response is None:
        return True
    if reply.headers:
        response.add_default_headers(reply.headers)
    if (cut := reply.cut) is None:
        return True
    journal.write(UpstreamEvent(event="cut", detail=cut.cause, cut="request"), exchange, UPSTREAM)
    # A client that has been given an event id will resume the stream, and must not wait there for ever.
    may_resume = response.stream is not None
    if cut.was_streaming:
        response.open_stream(UPSTREAM, prime=False)
    response.current.close("reset" if cut.ending == "reset" else "clean", UPSTREAM, connection=cut.ending != "end")
    return may_resume
