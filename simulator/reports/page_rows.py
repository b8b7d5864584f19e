"""Journal entries as the rows that the page and the HTML report draw.

A row holds all that is drawn of it, so the scripts work nothing out again. It says nothing of later entries, so it
is sent once: a request is marked `unanswered`, and the row that answers it names it in `answers`.
"""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from simulator.journal.entries import (
    Entry,
    ListenerEvent,
    ProcessEvent,
    Received,
    Sent,
    SessionEvent,
    SubscriptionEvent,
    TurnedAway,
    Unsent,
    UpstreamEvent,
    read_entry,
)
from simulator.journal.index import ExchangeRecord, JournalIndex
from simulator.protocol.jsonrpc import Json, encode
from simulator.reports.session_cards import session_cards
from simulator.reports.terminal import escape_controls
from simulator.reports.timeline import Description, describe

_COPIED_FIELDS = ("seq", "time", "kind", "transport", "exchange", "type", "event", "status", "rule", "upstream")
_NO_SESSION_LANE = 0
_Delivered = Received | Sent
_Lost = Unsent | TurnedAway
_Event = SessionEvent | ListenerEvent | ProcessEvent | SubscriptionEvent | UpstreamEvent
_FATAL_EVENTS = ("expired", "down", "exited", "dropped")
_LONGEST_LABEL = 220
_ENTRY_BYTES = 128 * 1024
_LONGEST_TEXT = 4_000
# Each value is an element on the page, however short it is.
_VALUE_COST = 12


class PageJournal:
    """A whole journal as the page draws it. It can be added to while it is being read."""

    def __init__(self, entries: Iterable[Json] = ()) -> None:
        self.rows: list[Json] = []
        self._index = JournalIndex()
        for fields in entries:
            self.add(fields)

    def add(self, fields: Json) -> None:
        self._index.add(entry := read_entry(fields))
        self.rows.append(row_of(entry, self._index))

    def as_json(self) -> Json:
        return {"rows": self.rows, "sessions": session_cards(self._index)}


def row_of(entry: Entry, index: JournalIndex) -> Json:
    """Make the row of an entry that the index has already taken in."""
    fields, description, exchange = entry.as_json(), describe(entry), index.exchange_of(entry)
    row = {key: fields[key] for key in _COPIED_FIELDS if key in fields}
    row["text"] = escape_controls(text := description.text, _LONGEST_LABEL)
    row["tone"] = _tone(entry, description)
    # A text that had to be cut or spelt out is drawn in one piece.
    if isinstance(entry, _Delivered) and row["text"] == text:
        row["label"] = list(description.label)
    if entry.method is not None:
        row["method"] = escape_controls(entry.method, _LONGEST_LABEL)
    if (lane := _lane(entry, exchange)) is not None:
        row["lane"] = lane
    if description.is_routine:
        row["routine"] = True
    sign_in = index.sign_ins.exchange_of(entry)
    if isinstance(entry, Received) and (entry.type == "request" or sign_in is not None):
        row["unanswered"] = True
    elif sign_in is not None and entry is sign_in.response:
        row |= {"answers": [sign_in.seq], "latency": round(entry.time - sign_in.time, 6)}
    elif isinstance(entry, Sent) and exchange is not None and (answered := _answered_by(entry, exchange)):
        row["answers"] = [each.seq for each in answered]
        row["latency"] = round(entry.time - exchange.time, 6)
    if len(packed := encode(fields)) > _ENTRY_BYTES:
        row["size"] = len(packed)
        packed = encode({key: _Clipper(_ENTRY_BYTES // 2).clip(value) for key, value in fields.items()})
    # As text, which a browser holds cheaply and parses only when the row is opened.
    row["entry"] = packed.decode()
    return row


def _answered_by(entry: Sent, exchange: ExchangeRecord) -> list[ExchangeRecord]:
    """Return the requests whose wait that entry ends: the exchange's own, or those in its batch."""
    return [each for each in exchange.members or (exchange,) if each.is_request and each.is_answered_by(entry)]


def _lane(entry: Entry, exchange: ExchangeRecord | None) -> int | None:
    """Return the number of the session that the entry is drawn under. None if it concerns the whole server."""
    if exchange is not None and exchange.conversation is not None and not isinstance(entry, SessionEvent):
        return exchange.conversation.number or entry.session or _NO_SESSION_LANE
    return entry.session or (None if entry.transport is None else _NO_SESSION_LANE)


def _tone(entry: Entry, description: Description) -> str:
    if description.is_error or isinstance(entry, _Lost):
        return "bad"
    if entry.upstream and "stderr" in (entry.as_json().get("event"), entry.as_json().get("channel")):
        return "plain"
    if entry.is_fault:
        return "bad" if isinstance(entry, _Event) and entry.event in _FATAL_EVENTS else "fault"
    return "client" if isinstance(entry, Received) else "server" if isinstance(entry, Sent) else "plain"


class _Clipper:
    """Copies a value in order until its room is used up, and says how much it left out."""

    def __init__(self, room: int) -> None:
        self._room = room

    def clip(self, value: Any) -> Any:
        if isinstance(value, str) and len(value) > _LONGEST_TEXT:
            value = f"{value[:_LONGEST_TEXT]}… ({len(value) - _LONGEST_TEXT:,} more characters)"
        self._room -= _VALUE_COST + (len(value) if isinstance(value, str) else 0)
        if isinstance(value, list):
            items = [self.clip(item) for item in takewhile(self._has_room, value)]
            return items + ([f"… {len(value) - len(items):,} more"] if len(items) < len(value) else [])
        if isinstance(value, dict):
            members = {self.clip(key): self.clip(value[key]) for key in takewhile(self._has_room, value)}
            return members | ({"…": f"{len(value) - len(members):,} more"} if len(members) < len(value) else {})
        return value

    def _has_room(self, _: object) -> bool:
        return self._room > 0
