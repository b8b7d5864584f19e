"""Picking entries out of a journal."""

from collections.abc import Mapping
from typing import Any

from simulator.journal.entries import ENTRY_TYPES
from simulator.names import matches_glob, suggest
from simulator.protocol.jsonrpc import Json

KINDS = tuple(ENTRY_TYPES)
FIELDS = (
    "kind",
    "method",
    "name",
    "rule",
    "session",
    "transport",
    "type",
    "event",
    "step",
    "gate",
    "status",
    "verb",
    "endpoint",
)


class Query:
    """A filter that an entry passes if each given field has the given value. In text, `*` is a wildcard."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = {name: value for name, value in fields.items() if value is not None}
        for name in self._fields:
            if name not in FIELDS:
                raise ValueError(f"`{name}` is not a field to search by{suggest(name, FIELDS)}")
        kind = self._fields.get("kind", "*")
        if not any(matches_glob((str(kind),), each) for each in KINDS):
            raise ValueError(f"kind: `{kind}` is not a kind of entry{suggest(str(kind), KINDS)}")
        self._matches_only_calls = False

    @classmethod
    def for_waiting(cls, fields: Mapping[str, Any]) -> "Query":
        """Make a query in which, with no `kind`, a rule matches only its firing and a method only its message."""
        query = cls(fields)
        given = query._fields
        if not given:
            raise ValueError(f"say what to wait for: {', '.join(FIELDS)}")
        if not given.keys() & {"kind", "type", "event", "step", "gate", "status", "verb", "endpoint"}:
            if "rule" in given:
                given["kind"] = "rule"
            else:
                query._matches_only_calls = True
        return query

    def matches(self, entry: Json) -> bool:
        if self._matches_only_calls and (
            entry.get("type") not in ("request", "notification") or entry["kind"] == "unsent"
        ):
            return False
        return (
            all(
                matches_glob((wanted,), str(entry[name])) if isinstance(wanted, str) else entry[name] == wanted
                for name, wanted in self._fields.items()
                if name in entry
            )
            and self._fields.keys() <= entry.keys()
        )

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self._fields.items())
