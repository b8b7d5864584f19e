"""The record of everything that a server saw and did. docs/journal.md describes the entries.

Rows are tuples of bytes and numbers, turned into entries only when read: a call stays cheap, and the
garbage collector never has to walk a long journal.
"""

import base64
from collections import deque
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, TypeAlias

from simulator import limits
from simulator.engine.occasion import NOBODY, Occasion
from simulator.protocol.jsonrpc import Json, decode, encode, type_of
from simulator.protocol.methods import subject_of

FORMAT = 1

_Text: TypeAlias = str | None
_Row: TypeAlias = tuple[int, int, str, _Text, _Text, int | None, int | None, _Text, _Text, bytes, bytes]
_ROW_OVERHEAD = 320
_SECRET_HEADERS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie", "x-api-key"})


class Journal:
    def __init__(self, server_name: str, now: Callable[[], int]) -> None:
        self.last_seq = 0
        self.dropped = 0
        self.listeners: list[Callable[[Json], None]] = []
        self._server_name = server_name
        self._now = now
        self._rows: deque[_Row] = deque()
        self._size = 0
        self._is_closed = False
        self._beginning: Json = {}
        self._secrets: dict[int, int] = {}

    def begin(self, detail: Json) -> None:
        self._beginning = detail
        self.add("start", NOBODY, None, detail)

    def add(
        self, kind: str, origin: Occasion, rule: str | None = None, detail: Json | bytes = b"", raw: bytes = b""
    ) -> int:
        """`detail` may come encoded, where it is the same call after call. Returns the entry's time."""
        now, method = self._now(), origin.method
        if self._is_closed:
            return now
        packed = detail if type(detail) is bytes else _shared(encode(detail))
        if method == "initialize" or method == "notifications/initialized":
            raw = _shared(raw)
        self.last_seq = seq = self.last_seq + 1
        era = origin.era if kind == "received" else None
        row = (
            seq,
            now,
            kind,
            origin.transport,
            era,
            origin.session_number,
            origin.exchange_number,
            method,
            rule,
            packed,
            raw,
        )
        self._rows.append(row)
        self._size += _ROW_OVERHEAD + len(packed) + len(raw) + (len(method) if method else 0)
        while self._size > limits.JOURNAL_BYTES:
            oldest = self._rows.popleft()
            self._size -= _ROW_OVERHEAD + len(oldest[-1]) + len(oldest[-2]) + len(oldest[-4] or "")
            self.dropped += 1
        if self.listeners:
            entry = self._entry(row)
            for listener in list(self.listeners):
                listener(entry)
        return now

    def close(self) -> None:
        """What a server does to its clients in stopping is no part of the record."""
        self._is_closed = True

    def entries(self, after: int = 0) -> Iterator[Json]:
        """Oldest first. If some that were asked for have been dropped, a `truncated` entry says so, and
        repeats what the `start` entry said."""
        rows = list(islice(reversed(self._rows), max(0, self.last_seq - after)))
        if after < self.dropped:
            time = rows[-1][1] / 1e9 if rows else 0
            marker = {"seq": self.dropped, "time": time, "kind": "truncated", "server": self._server_name}
            yield marker | {"dropped": self.dropped} | self._beginning
        yield from map(self._entry, reversed(rows))

    def redacted(self, headers: dict[str, str]) -> dict[str, str]:
        """Each secret becomes a number, so that a reader can still see when a client changed it."""
        if _SECRET_HEADERS.isdisjoint(headers):
            return headers
        if len(self._secrets) > limits.REMEMBERED_KEYS:
            self._secrets.clear()
        return {
            name: f"[redacted {self._secrets.setdefault(hash(value), len(self._secrets) + 1)}]"
            if name in _SECRET_HEADERS
            else value
            for name, value in headers.items()
        }

    def _entry(self, row: _Row) -> Json:
        seq, time, kind, transport, era, session, exchange, method, rule, packed, raw = row
        entry: Json = {"seq": seq, "time": round(time / 1e9, 6), "kind": kind, "server": self._server_name}
        about = {
            "transport": transport,
            "era": era,
            "session": session,
            "exchange": exchange,
            "method": method,
            "rule": rule,
        }
        entry |= {key: value for key, value in about.items() if value is not None}
        return entry | (decode(packed) if packed else {}) | (_read(raw) if raw else {})


def _shared(data: bytes) -> bytes:
    """An equal copy that was seen lately, if there is one. Most of what a session leaves here, all sessions do."""
    return _latest_copy(data) if len(data) < 2000 else data


@lru_cache(maxsize=64)
def _latest_copy(data: bytes) -> bytes:
    return data


def _read(raw: bytes) -> Json:
    """The message, and the bytes too wherever the message alone would not give them back."""
    fields: Json = {}
    try:
        message: Any = decode(raw)
    except ValueError:
        fields["type"] = "invalid"
    else:
        fields |= {"type": type_of(message), "message": message}
        if fields["type"] in ("request", "notification"):
            fields["method"] = message["method"]
            if (name := subject_of(message["method"], message.get("params"))) is not None:
                fields["name"] = name
        if encode(message) == raw:
            return fields
    try:
        return fields | {"raw": raw.decode()}
    except UnicodeDecodeError:
        return fields | {"raw": raw.decode(errors="replace"), "raw_base64": base64.b64encode(raw).decode()}
