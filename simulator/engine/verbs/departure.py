"""Verbs that act on the message which a `sending` rule has caught on its way out."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from simulator.engine.verbs.scope import Scope, Skip
from simulator.journal.entries import Unsent
from simulator.journal.store import Journal
from simulator.output.framing import Framing
from simulator.protocol.jsonrpc import decode


class DepartureVerbs:
    def __init__(self, scope: Scope, journal: Journal) -> None:
        """Raise Skip if there is no such message, or no longer."""
        if scope.departure is None:
            raise Skip("no message is about to go out")
        if scope.departure.is_dropped:
            raise Skip("the message has already been dropped")
        self._departure = scope.departure
        self._rule = scope.rule
        self._journal = journal

    def patch(self, edit: Callable[[Any], None]) -> None:
        """Have `edit` change a copy of the message in place."""
        departure = self._departure
        if departure.patched is None:
            departure.patched = decode(departure.out.payload)
        edit(departure.patched)
        departure.rule = self._rule

    def frame(self, **settings: Any) -> None:
        """Change those fields of the message's `Framing`. Nothing else on its channel is affected."""
        departure = self._departure
        departure.framing = replace(departure.framing or departure.out.framing or Framing(), **settings)
        departure.rule = self._rule

    def drop(self, reason: str) -> None:
        departure, out = self._departure, self._departure.out
        departure.is_dropped = True
        self._journal.write(Unsent(channel=departure.channel_name, reason=reason), out.origin, self._rule, out.payload)
