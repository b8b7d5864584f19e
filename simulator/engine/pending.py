"""The exchanges that are not yet over, and every way in which one ends.

An exchange stays pending for as long as it can be cancelled, or its response cut.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

from simulator import limits
from simulator.engine.exchange import Exchange
from simulator.engine.peers import ListenStream, Peer, Pipe
from simulator.engine.responders import BatchResponder
from simulator.engine.streams import EventStreams
from simulator.journal.entries import Cancelled, Disconnected
from simulator.journal.store import Journal
from simulator.scheduling.scheduler import Scheduler

# A client, and the id of a request of its own.
_RequestKey: TypeAlias = tuple[Pipe | Peer | None, Any]


class PendingExchanges:
    def __init__(self, journal: Journal, scheduler: Scheduler, streams: EventStreams) -> None:
        # Called, maybe more than once, for an exchange that is no longer pending and no longer running.
        self.on_over: list[Callable[[Exchange], None]] = []
        self.is_full = False
        self._journal = journal
        self._scheduler = scheduler
        self._streams = streams
        self._keys: dict[Exchange, _RequestKey] = {}
        self._by_key: dict[_RequestKey, dict[Exchange, None]] = {}
        self._by_client: dict[Pipe | Peer | None, dict[Exchange, None]] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Exchange]:
        """Iterate over a copy, so that the caller can end exchanges as it goes."""
        return iter(list(self._keys))

    def add(self, exchange: Exchange) -> None:
        self._file(exchange)
        if exchange.responder.response is not None:
            exchange.responder.response.on_closed = lambda: self._response_closed(exchange)

    def _file(self, exchange: Exchange) -> None:
        self._keys[exchange] = key = (exchange.pipe or exchange.peer, exchange.message.id)
        self._by_key.setdefault(key, {})[exchange] = None
        self._by_client.setdefault(key[0], {})[exchange] = None
        self.is_full = len(self._keys) >= limits.PENDING_EXCHANGES

    def move_to_pipe(self, exchange: Exchange, pipe: Pipe) -> None:
        """Make the GET that has opened an HTTP+SSE connection one of that connection's exchanges."""
        exchange.pipe = pipe
        if self._remove(exchange):
            self._file(exchange)

    def of_client(self, client: Pipe | Peer) -> list[Exchange]:
        """Return the exchanges of a pipe, or of a peer that has none."""
        return list(self._by_client.get(client, ()))

    def requests_with_id(self, client: Pipe | Peer, request_id: Any) -> list[Exchange]:
        if isinstance(request_id, bool) or not isinstance(request_id, str | int | float):
            return []
        return [each for each in self._by_key.get((client, request_id), ()) if each.is_request]

    def cancel(self, exchange: Exchange, cause: str) -> None:
        """End an exchange because its client has taken it back."""
        if not self._remove(exchange):
            return
        if exchange.is_request and exchange.advance("cancel"):
            self._journal.write(Cancelled(cause=cause), exchange)
            if isinstance(exchange.peer, ListenStream):
                self._streams.closed(exchange, exchange.peer, by_client=True)
            self._stop_task(exchange)
        exchange.responder.give_up(exchange.plan.rule)
        self._announce_if_over(exchange)

    def abandon(self, exchange: Exchange) -> None:
        """End an exchange whose client or server has gone. If its own step caused that, its later steps still run."""
        self._remove(exchange)
        if exchange.task is not self._scheduler.current:
            self._stop_task(exchange)
        self._announce_if_over(exchange)

    def end_stream(self, exchange: Exchange) -> None:
        """End a `subscriptions/listen` whose final reply has been sent."""
        if exchange.advance("end_stream"):
            self._streams.closed(exchange, exchange.peer, by_client=False)
            exchange.responder.give_up(None)
            self._forget_if_finished(exchange)

    def task_finished(self, exchange: Exchange) -> None:
        """Note that no rule or work is under way any more, and end the exchange unless something is still owed."""
        exchange.task, responder = None, exchange.responder
        if responder.response is not None and exchange.plan.stays_open and exchange.phase == "answered":
            responder.response.finish_stream()
        if isinstance(responder, BatchResponder) and responder.channel.state != "open":
            self.cancel(exchange, "its batch cannot be answered")
        self._forget_if_finished(exchange)

    def _response_closed(self, exchange: Exchange) -> None:
        response = exchange.responder.response
        if response is not None and response.is_lost and not exchange.is_answered:
            self._journal.write(Disconnected(), exchange)
            if exchange.era == "stateless":
                self.cancel(exchange, "the client closed the stream")
        if response is not None and response.is_lost:
            for answered in response.awaited_answers:
                self._scheduler.wake(answered)
        self._forget_if_finished(exchange)

    def _forget_if_finished(self, exchange: Exchange) -> None:
        is_reply_owed = exchange.is_request and exchange.phase != "answered"
        if exchange.task is None and exchange.responder.is_finished(is_reply_owed=is_reply_owed):
            self._remove(exchange)
        self._announce_if_over(exchange)

    def _remove(self, exchange: Exchange) -> bool:
        """Take the exchange out, and return whether it was pending."""
        if (key := self._keys.pop(exchange, None)) is None:
            return False
        self.is_full = len(self._keys) >= limits.PENDING_EXCHANGES
        del self._by_key[key][exchange]
        if not self._by_key[key]:
            del self._by_key[key]
        del self._by_client[key[0]][exchange]
        if not self._by_client[key[0]]:
            del self._by_client[key[0]]
        return True

    def _stop_task(self, exchange: Exchange) -> None:
        task, exchange.task = exchange.task, None
        if task is not None:
            self._scheduler.cancel(task)

    def _announce_if_over(self, exchange: Exchange) -> None:
        if exchange.task is None and exchange not in self._keys:
            for listener in self.on_over:
                listener(exchange)
