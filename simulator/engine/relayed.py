"""Gives a client's response the headers, the marking and the ending that the upstream's had."""

from simulator.backend.interface import RelayedReply
from simulator.engine.exchange import Exchange
from simulator.journal.entries import UPSTREAM, UpstreamEvent
from simulator.journal.store import Journal


def prepare_response(exchange: Exchange, reply: RelayedReply, journal: Journal) -> bool:
    """Act on all of the reply but its message, and return whether that is still to be sent."""
    plan, responder = exchange.plan, exchange.responder
    response = responder.response if responder.replies_in_response else None
    is_patched = plan.patches and reply.body is None
    is_reshaped = is_patched or plan.framing or plan.redirect or (response and response.status)
    if reply.is_mishap and is_reshaped:
        # The reply goes out under the rule's name, so the upstream's part in it needs an entry of its own.
        journal.write(UpstreamEvent(event="refused", detail="its reply was no result"), exchange, UPSTREAM)
    elif reply.is_mishap:
        exchange.blame(UPSTREAM)
    if response is None:
        return True
    if reply.headers:
        response.headers = {**reply.headers, **(response.headers or {})}
    if reply.cut is None:
        return True
    journal.write(UpstreamEvent(event="cut", detail=reply.cut, cut="request"), exchange, UPSTREAM)
    response.current.close("clean", UPSTREAM, connection=True)
    # A client that has been given an event id will resume the stream, and must not wait there for ever.
    return response.stream is not None
