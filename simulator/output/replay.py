"""A session's resumable streams, and the bounded log from which they are replayed.

An event's id is `SESSION-SERIES-EVENT`. Each reply's stream is a series of its own. All GET streams share series 0,
so that a GET's race with a POST changes no id, and the log remembers which of them carried each event.
"""

import re
from collections import deque
from typing import Generic, NamedTuple, TypeVar

from simulator import limits
from simulator.output.outgoing import Outgoing

_EVENT_ID = re.compile(r"([0-9]{1,19})-([0-9]{1,19})-([0-9]{1,19})")
_GET_SERIES = 0

# What carries a stream's events for the time being: an HTTP response.
CarrierT = TypeVar("CarrierT")


class Stream(Generic[CarrierT]):
    """A run of events that outlives any one response."""

    def __init__(self, log: "ReplayLog[CarrierT]", series: int) -> None:
        self.log = log
        self.series = series
        self.is_reply = series != _GET_SERIES
        self.channel: CarrierT | None = None
        self.last_event = 0
        self.is_finished = False


class _Logged(NamedTuple, Generic[CarrierT]):
    stream: Stream[CarrierT]
    event: int
    # None for a priming event, which has an id and nothing to replay.
    out: Outgoing | None


class ReplayLog(Generic[CarrierT]):
    def __init__(self, session_number: int) -> None:
        self._session_number = session_number
        self._replies_begun = 0
        self._last_get_event = 0
        self._entries: deque[_Logged[CarrierT]] = deque()
        # By series, the newest event that has been dropped. A client that has seen it has missed nothing that is gone.
        self._last_dropped: dict[int, _Logged[CarrierT]] = {}
        self.size = 0

    @property
    def event_count(self) -> int:
        return len(self._entries)

    def new_reply_stream(self) -> Stream[CarrierT]:
        self._replies_begun += 1
        return Stream(self, self._replies_begun)

    def new_get_stream(self) -> Stream[CarrierT]:
        return Stream(self, _GET_SERIES)

    def add(self, stream: Stream[CarrierT], out: Outgoing | None) -> str:
        """Log the stream's next event and return its id."""
        if stream.is_reply:
            stream.last_event += 1
        else:
            stream.last_event = self._last_get_event = self._last_get_event + 1
        self._entries.append(logged := _Logged(stream, stream.last_event, out))
        self.size += len(out.payload) if out else 0
        while len(self._entries) > limits.REPLAY_EVENTS or (self.size > limits.REPLAY_BYTES and len(self._entries) > 1):
            self._drop_oldest()
        return self._id_of(logged)

    def since(self, event_id: str) -> tuple[Stream[CarrierT], list[tuple[str, Outgoing]]] | None:
        """Return that event's stream and what followed it there, or None if it is unknown or too old."""
        if (parts := _EVENT_ID.fullmatch(event_id)) is None or int(parts[1]) != self._session_number:
            return None
        series, last = int(parts[2]), int(parts[3])
        known = (*self._last_dropped.values(), *self._entries)
        if (stream := next((s for s, event, _ in known if (s.series, event) == (series, last)), None)) is None:
            return None
        missed = (each for each in self._entries if each.stream is stream and each.event > last)
        return stream, [(self._id_of(each), each.out) for each in missed if each.out is not None]

    def _id_of(self, logged: _Logged[CarrierT]) -> str:
        return f"{self._session_number}-{logged.stream.series}-{logged.event}"

    def _drop_oldest(self) -> None:
        stream, event, out = self._entries.popleft()
        self.size -= len(out.payload) if out else 0
        if stream.is_reply and event == stream.last_event:
            self._last_dropped.pop(stream.series, None)
        else:
            self._last_dropped[stream.series] = _Logged(stream, event, None)
