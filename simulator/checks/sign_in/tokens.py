"""The check that a client's token is on every request, and only in its header."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator

from simulator.checks.check import Finding, check
from simulator.checks.siblings import Siblings
from simulator.checks.sign_in.requirements import BEARER_HEADER
from simulator.checks.sign_in.signers import Signers, cited
from simulator.checks.sign_in.told import token_requests
from simulator.journal.entries import Entry, Received
from simulator.journal.index import ConversationRecord, ExchangeRecord, JournalIndex, Proof, first_after

_BARE = ("missing", "not_needed")
# A client may take a token for expired so long before its time.
_MARGIN_SECONDS = 300


@check(
    "sends-token",
    "sign-in",
    "MUST",
    BEARER_HEADER.revisions,
    BEARER_HEADER.section(),
    fix="Put the current token in Authorization: Bearer on every POST, GET and DELETE, and never in the URL.",
    unmet="no request had a token",
)
def sends_token(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Sends its token as `Authorization: Bearer` on every request, GET and DELETE included, and never in the query."""
    signers = Signers(index)
    requests = [each for each in index.exchanges if each.token_state and not each.is_batch_member]
    in_query = [each for each in requests if isinstance(each.entry, Received) and each.entry.token_in_query]
    for request in in_query:
        message = f"sent {request} with a token in its query, where a token must never be"
        yield signers.breach(BEARER_HEADER, message, request)._replace(holds_for_any_sender=True)
    if in_query or index.is_truncated:
        return
    doubts = _Doubts(index)
    for conversation in index.conversations:
        yield from _judge_conversation(index, signers, doubts, conversation)
    if first := next((each for each in requests if each.token_state not in _BARE), None):
        yield Finding("pass", "sent its token in the header of every request", (first,))
    else:
        yield from _judge_unused_token(index, signers, requests)


class _Doubts:
    """The reasons that a client had to stop using a token."""

    def __init__(self, index: JournalIndex) -> None:
        requests = token_requests(index)
        self._issues = {str(each.told["access_token"]): each for each in requests if each.success}
        grants = {str(each.told.get("refresh_token")): each.grant for each in requests if each.success}
        # By grant, the entries at which one of its tokens was refused, or a refresh failed.
        self._setbacks = defaultdict[int | None, list[Entry]](list)
        for each in index.sign_ins.challenged:
            self._setbacks[each.grant].append(each.head or each.entry)
        for refresh in (each for each in requests if each.grant_type == "refresh_token" and not each.success):
            insort(
                self._setbacks[refresh.grant or grants.get(str(refresh.text("refresh_token")))],
                refresh.end or refresh.entry,
                key=lambda entry: entry.seq,
            )

    def may_be_dropped(self, held: ExchangeRecord, request: ExchangeRecord) -> bool:
        """Return whether its grant has had a setback between the issue of the held token and that request."""
        issue = self._issues.get(str(held.token))
        setback = first_after(self._setbacks[held.grant], issue.seq if issue else 0)
        return setback is not None and setback.seq < request.seq

    def may_seem_expired(self, token: str | None, request: ExchangeRecord) -> bool:
        if (issue := self._issues.get(str(token))) is None or "expires_in" not in issue.told:
            return False
        lifetime = str(issue.told["expires_in"])
        is_seconds = lifetime.isascii() and lifetime.isdecimal()
        return not is_seconds or request.time - issue.time > float(lifetime) - _MARGIN_SECONDS


def _judge_conversation(
    index: JournalIndex, signers: Signers, doubts: _Doubts, conversation: ConversationRecord
) -> Iterator[Finding]:
    """Judge each request with no token that follows one whose token was good."""
    exchanges = [each for each in conversation.exchanges if each.token_state and not each.is_batch_member]
    if not any(each.token_state in _BARE for each in exchanges):
        return
    last_uses = {each.token: each.seq for each in exchanges}
    first_uses: dict[str | None, ExchangeRecord] = {}
    held = None
    for request in exchanges:
        if request.token_state not in _BARE:
            held = first_uses.setdefault(request.token, request) if request.token_state == "valid" else None
        elif held and held.head and held.head.seq < request.seq and not doubts.may_be_dropped(held, request):
            is_used_later = last_uses[held.token] > request.seq
            if is_used_later or not doubts.may_seem_expired(held.token, request):
                yield _judge_bare(index, signers, conversation, held, request)


def _judge_bare(
    index: JournalIndex, signers: Signers, conversation: ConversationRecord, held: ExchangeRecord, bare: ExchangeRecord
) -> Finding:
    """Judge a request with no token. `held` is the first to have had the token that was then in use."""
    is_same_client = index.drive.has_ordered(bare) and not index.drive.has_reconnected(held.seq, bare.seq)
    if (conversation.number is None or conversation.is_sessionless) and not is_same_client:
        is_newcomer = bool(index.drive.actions) or (bare.repeat is not None and bare.repeat.grant != held.grant)
        message = f"{bare} had no token, but may be from a client that had yet to sign in"
        return Finding("not-observable", message, (held, bare), rules_out_pass=not is_newcomer)
    is_known = held is conversation.initialize or bare.verb == "DELETE"
    if not is_known and index.reading(held).proof_for(bare) < Proof.MADE_AFTER:
        message = f"{bare} had no token, but may have been made before the client had one"
        return Finding("not-observable", message, (held, bare), rules_out_pass=True)
    message = f"sent {bare} with no bearer token, though it had one, which every request must carry"
    return signers.breach(BEARER_HEADER, message, bare, held, bare.head)


def _judge_unused_token(index: JournalIndex, signers: Signers, requests: list[ExchangeRecord]) -> Iterator[Finding]:
    """Judge a client that was given a token, where no request ever had one."""
    issue = next((each for each in token_requests(index) if each.success and not each.is_altered), None)
    if issue is None or issue.response is None or (bare := first_after(requests, issue.response.seq)) is None:
        return
    if bare.token is not None:
        message = f"sent {bare} with an Authorization of another scheme, though its token must go as Bearer"
        finding = signers.breach(BEARER_HEADER, message, bare, issue.response, bare.head)
    else:
        # One that gave up just then may have left a request on its way.
        message = f"was given a token and never sent it, not even with {bare}"
        finding = Finding("warn", message, cited(issue.response, bare, bare.head))
    yield signers.if_one_program(finding, issue, bare)
