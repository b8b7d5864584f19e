"""Gives a client's response the headers, the marking and the ending that the upstream's had."""

from simulator.backend.interface import RelayedReply
from simulator.engine.exchange import Exchange
from simulator.journal.entries import UPSTREAM, UpstreamEvent


def prepare_response(exchange: Exchange, reply: RelayedReply) -> bool:
    """Act on all of the reply but its message, and return whether that is still to be sent."""
    plan, responder = exchange.plan, exchange.responder
    response = responder.response if responder.replies_in_response else None
    is_reshaped = plan.patches or plan.framing or plan.redirect or (response and response.status)
    if reply.is_mishap and not is_reshaped:
        exchange.blame(UPSTREAM)
    if response is None:
        return True
    if reply.headers:
        response.headers = {**reply.headers, **(response.headers or {})}
    if reply.cut is None:
        return True
    response.output.journal.write(UpstreamEvent(event="cut", detail=reply.cut, cut="request"), exchange, UPSTREAM)
    response.current.close("clean", UPSTREAM, connection=True)
    # A client that has been given an event id will resume the stream, and must not wait there for ever.
    return response.stream is not None
