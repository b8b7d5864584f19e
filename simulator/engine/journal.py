"""The record of everything that a server saw and did. docs/journal.md describes the entries.

Rows are tuples of bytes and numbers, turned into entries only when read: a call stays cheap, and the
garbage collector never has to walk a long journal.
"""

import base64
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from simulator import limits
from simulator.engine.occasion import NOBODY, Occasion
from simulator.protocol.jsonrpc import Json, decode, encode, type_of
from simulator.protocol.methods import subject_of

FORMAT = 1

_Row: TypeAlias = tuple[int, int, str, str | None, int | None, int | None, str | None, str | None, bytes, bytes]
_ROW_OVERHEAD = 320
_SECRET_HEADERS = frozenset({"authorization", "proxy-authorization", "cookie", "x-api-key"})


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
        self, kind: str, origin: Occasion, rule: str | None = None, detail: Json | None = None, raw: bytes = b""
    ) -> None:
        if self._is_closed:
            return
        self.last_seq += 1
        method, packed = origin.method, encode(detail) if detail else b""
        row = (
            self.last_seq,
            self._now(),
            kind,
            origin.transport,
            origin.session_number,
            origin.exchange_number,
            method and method[:200],
            rule,
            packed,
            raw,
        )
        self._rows.append(row)
        self._size += _ROW_OVERHEAD + len(packed) + len(raw)
        while self._size > limits.JOURNAL_BYTES:
            oldest = self._rows.popleft()
            self._size -= _ROW_OVERHEAD + len(oldest[-2]) + len(oldest[-1])
            self.dropped += 1
        if self.listeners:
            entry = self._entry(row)
            for listener in list(self.listeners):
                listener(entry)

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
        seq, time, kind, transport, session, exchange, method, rule, packed, raw = row
        entry: Json = {"seq": seq, "time": round(time / 1e9, 6), "kind": kind, "server": self._server_name}
        about = {"transport": transport, "session": session, "exchange": exchange, "method": method, "rule": rule}
        entry |= {key: value for key, value in about.items() if value is not None}
        return entry | (decode(packed) if packed else {}) | (_read(raw) if raw else {})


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
