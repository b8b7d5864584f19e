"""A payload on its way to a client, with what the journal is to say of it."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from simulator.journal.entries import Sent
from simulator.journal.origin import Origin
from simulator.output.framing import Framing
from simulator.protocol.jsonrpc import Json, RefusalCause


class Alterations(NamedTuple):
    """What `sending` rules did to a message, as fields of its `sent` entry."""

    patched: bool | None
    delayed: bool | None
    spoiled: bool | None
    slowed: bool | None


@dataclass(slots=True, eq=False, repr=False)
class Outgoing:
    payload: bytes
    origin: Origin
    rule: str | None = None
    framing: Framing | None = None
    # The name of its SSE event.
    event: str = "message"
    # True if the payload goes out exactly as it is, rather than as a line or an event.
    is_bare: bool = False
    # False for the repeats of a flood, which share the first one's entry.
    is_journalled: bool = True
    # Fields of its `sent` entry.
    original: Json | None = None
    refused: RefusalCause | None = None
    batch_refused: list[RefusalCause | None] | None = None
    times: int | None = None
    replayed: bool | None = None
    alterations: Alterations | None = None

    def entry(
        self, channel: str, status: int | None, headers: dict[str, str] | None, event_id: str | None = None
    ) -> Sent:
        event_name = self.event if self.rule is not None and self.event not in ("message", "endpoint") else None
        is_refusal = self.refused or self.batch_refused
        is_plain = not (event_id or event_name or self.original or is_refusal or self.times or self.replayed)
        if headers is None and is_plain and self.alterations is None:
            return _plain_entry(channel, status)
        return Sent(
            channel=channel,
            status=status,
            headers=headers,
            event_id=event_id,
            original=self.original,
            refused=self.refused,
            batch_refused=self.batch_refused,
            times=self.times,
            replayed=self.replayed,
            event_name=event_name,
            **(self.alterations._asdict() if self.alterations else {}),
        )


@cache
def _plain_entry(channel: str, status: int | None) -> Sent:
    return Sent(channel=channel, status=status)
