"""Which program sent a request to the authorization server, and the oldest revision that it may be speaking.

Such a request is tied to MCP requests by its grant, else by its registered client, else by its User-Agent. Where none
of those does it, it may be from any client that the server has seen.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple, TypeAlias

from simulator.checks.check import EVERY_REVISION, Finding, Level
from simulator.checks.sections import revision_of
from simulator.checks.sign_in.requirements import WITH_AUTHORIZATION, Requirement
from simulator.journal.entries import Entry
from simulator.journal.index import VERSION_HEADER, ExchangeRecord, JournalIndex, SignInExchange

Request: TypeAlias = SignInExchange | ExchangeRecord
Evidence: TypeAlias = Request | Entry | None

_FORGOTTEN = ("lost_client", "lost_grant", "unknown_grant")


class _Program(NamedTuple):
    """What some MCP requests show of their senders."""

    names: frozenset[str]
    # None if any of the senders has shown no revision.
    oldest: str | None


def cited(*evidence: Evidence) -> list[ExchangeRecord | Entry | None]:
    return [each.entry if isinstance(each, SignInExchange) else each for each in evidence]


class Signers:
    def __init__(self, index: JournalIndex) -> None:
        self._index = index
        self._programs: dict[tuple[str, object], _Program] = {}

    def revision(self, request: Request) -> str:
        named = self._program(request).oldest or request.headers.get(VERSION_HEADER)
        # A client cannot go on in a revision that is newer than all of the server's.
        offered = [each for each in EVERY_REVISION if self._index.start and each in self._index.start.versions]
        return _oldest([named if named in EVERY_REVISION else WITH_AUTHORIZATION[-1], *offered[:1]])

    def is_bound_by(self, requirement: Requirement, request: Request) -> bool:
        return self.revision(request) in requirement.revisions

    def breach(self, requirement: Requirement, message: str, request: Request, *evidence: Evidence) -> Finding:
        """Return a `fail` for breaking a MUST, or a `warn` if the client's revision may not have it."""
        section = requirement.section(self.revision(request))
        if self.is_bound_by(requirement, request):
            return Finding("fail", message, cited(request, *evidence), section)
        return Finding(
            "warn", f"{message} (a MUST since {requirement.revisions[-1]})", cited(request, *evidence), section
        )

    def advice(self, requirement: Requirement, message: str, request: Request, *evidence: Evidence) -> Finding:
        """Return a `warn` for going against a SHOULD, which is only good practice before its revision."""
        level: Level = "SHOULD" if self.is_bound_by(requirement, request) else "practice"
        return Finding(
            "warn", message, cited(request, *evidence), requirement.section(self.revision(request)), level=level
        )

    def if_one_program(self, finding: Finding, told: Request, acting: Request) -> Finding:
        """Return an accusation of ignoring what was told, unless it may have been told to another client."""
        if len(self._program(told).names | self._program(acting).names) <= 1 and not self.has_stored_credentials:
            return finding
        if self.has_stored_credentials:
            message = f"{acting} may go by what the client kept from an earlier run, and not by {told}"
        else:
            message = f"{told} and {acting} may be from different clients"
        return Finding("not-observable", message, finding.evidence, rules_out_pass=True)

    @cached_property
    def has_stored_credentials(self) -> bool:
        """True if a client has a token or a registration from before the journal, and so may have metadata too."""
        sign_ins = self._index.sign_ins
        issued = {each.event.client for each in sign_ins.by_endpoint["register"] if each.event}
        has_old_client = any(each.cause in _FORGOTTEN and each.client_id not in issued for each in sign_ins.exchanges)
        return has_old_client or any(each.token_state == "lost" for each in sign_ins.challenged)

    def _program(self, request: Request) -> _Program:
        for key in self._ties(request):
            if key not in self._programs:
                self._programs[key] = _program_of(self._requests_by_tie.get(key, ()))
            if self._programs[key].oldest is not None:
                return self._programs[key]
        # Lost entries may have been an older client's.
        return self._everyone._replace(oldest=None) if self._index.is_truncated else self._everyone

    def _ties(self, request: Request) -> Iterable[tuple[str, object]]:
        """Yield what may tie the request to MCP requests, the surest first."""
        if isinstance(request, ExchangeRecord) and request.conversation is not None:
            yield "conversation", request.conversation
        yield "grant", request.grant
        if isinstance(request, SignInExchange):
            yield "client", request.client_id
        # A browser, and not the client, sends an authorization request.
        if not (self._index.is_truncated or (isinstance(request, SignInExchange) and request.endpoint == "authorize")):
            yield "agent", request.headers.get("user-agent")

    @cached_property
    def _requests_by_tie(self) -> dict[tuple[str, object], list[ExchangeRecord]]:
        sign_ins, found = self._index.sign_ins, defaultdict[tuple[str, object], list[ExchangeRecord]](list)
        registered = {each.event.client for each in sign_ins.by_endpoint["register"] if each.event} - {None}
        for number, grant in sign_ins.grants.items():
            found["grant", number] = grant.uses
            if grant.token_requests and (client := grant.token_requests[0].client_id) in registered:
                found["client", client] += grant.uses
        for conversation in self._index.conversations:
            found["conversation", conversation] = conversation.exchanges
        for exchange in self._index.exchanges:
            if agent := exchange.headers.get("user-agent"):
                found["agent", agent].append(exchange)
        return found

    @cached_property
    def _everyone(self) -> _Program:
        return _program_of(self._index.exchanges)


def _program_of(exchanges: Iterable[ExchangeRecord]) -> _Program:
    names, revisions, shown_on, challenged_on = set(), set(), set(), set()
    for exchange in exchanges:
        names.add(exchange.client.name)
        revision = revision_of(exchange)
        if (name := revision.name if revision else exchange.headers.get(VERSION_HEADER)) in EVERY_REVISION:
            revisions.add(name)
            shown_on.add(exchange.transport)
        elif exchange.is_challenged:
            challenged_on.add(exchange.transport)
    is_known = revisions and challenged_on <= shown_on
    return _Program(frozenset(names - {""}), _oldest(revisions) if is_known else None)


def _oldest(revisions: Iterable[str]) -> str:
    return max(revisions, key=EVERY_REVISION.index)
