"""The check on which scopes a client asks for."""

import math
from bisect import bisect_left
from collections.abc import Iterator

from simulator.checks.check import Finding, check
from simulator.checks.shapes import shown
from simulator.checks.siblings import Siblings
from simulator.checks.sign_in.requirements import CHALLENGED_SCOPES, SCOPE_SELECTION, SCOPE_UNION, STEP_UP
from simulator.checks.sign_in.signers import Signers, cited
from simulator.checks.sign_in.told import (
    MOST_COMPARED,
    Documents,
    authorizations,
    challenge_values,
    has_had_its_turn,
    scopes_in,
    token_requests,
)
from simulator.journal.index import ExchangeRecord, JournalIndex, SignInExchange, as_strings, merge_by_seq

_MILDEST_FIRST = ("pass", "not-observable", "warn", "fail")


@check(
    "requests-challenged-scopes",
    "sign-in",
    "MUST",
    CHALLENGED_SCOPES.revisions,
    CHALLENGED_SCOPES.section(),
    fix="Ask for the challenge's scopes, else the resource's. On a 403, authorize again for those and the old ones.",
    unmet="the client asked for no grant after it had been told of a scope",
)
def requests_challenged_scopes(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Asks for the scopes that a 403 names (MUST), with those that it had; at first, for those of the 401 (SHOULD)."""
    if index.is_truncated:
        return
    signers, documents, issues = Signers(index), Documents(index), token_requests(index)
    for_itself = [each for each in issues if each.grant_type == "client_credentials"]
    requests = list(merge_by_seq(authorizations(index), for_itself))
    first_refusal = min((each.seq for each in requests if each.told.get("error") == "invalid_scope"), default=math.inf)
    token_seqs = sorted(each.response.seq for each in issues if each.success and each.response)
    for request in requests:
        # Once a scope has been refused, a client may well try for less.
        if request.seq <= first_refusal and signers.is_bound_by(CHALLENGED_SCOPES, request):
            challenges = _possible_reasons(index, request, token_seqs)
            findings = {each: _judge_against(index, signers, documents, request, each) for each in challenges}
            if findings and all(findings.values()):
                yield _mildest(request, {each: finding for each, finding in findings.items() if finding})
    yield from _judge_refreshes_for_scope(index, signers, requests)


def _mildest(request: SignInExchange, findings: dict[ExchangeRecord, Finding]) -> Finding:
    """Return the mildest finding. A pass is in doubt if it rests only on challenges that seem to be dealt with."""
    mildest = min(reversed(findings.values()), key=lambda each: _MILDEST_FIRST.index(each.verdict))
    still_open = {finding.verdict for each, finding in findings.items() if not _was_repeated_before(each, request)}
    if mildest.verdict == "pass" and still_open and "pass" not in still_open:
        message = (
            f"{request} lacks the scopes of the latest challenge, but may be another user's answer to an earlier one"
        )
        return Finding("not-observable", message, mildest.evidence, rules_out_pass=True)
    return mildest


def _possible_reasons(index: JournalIndex, request: SignInExchange, token_seqs: list[int]) -> list[ExchangeRecord]:
    """Return the challenges that the request may be answering. It is wrong only if it is wrong for them all."""
    challenged = index.sign_ins.challenged
    end = bisect_left(challenged, request.seq, key=lambda each: (each.head or each).seq)
    recent = challenged[max(0, end - MOST_COMPARED) : end]
    if index.drive.actions:
        last_token = max(token_seqs[: bisect_left(token_seqs, request.seq)][-1:], default=0)
        return [each for each in recent if each.seq > last_token] or recent
    grant = index.sign_ins.grants.get(request.grant or 0)
    uses = grant.uses[:MOST_COMPARED] if grant else []
    own = [each for each in recent if any(_may_lead_to(each, request, use) for use in uses)]
    return own or (recent if end <= MOST_COMPARED else [])


def _may_lead_to(challenge: ExchangeRecord, request: SignInExchange, use: ExchangeRecord) -> bool:
    """Return whether the challenge may be why the client made that request, whose token it then used so."""
    # Without a session, which of several equal requests a repeat goes with is only a guess.
    if challenge.conversation is None or challenge.is_stateless or challenge.senders is not None:
        return challenge.fingerprint == use.fingerprint
    # A repeat in another session may be another user's request.
    if (
        _was_repeated_before(challenge, request)
        and challenge.repeat
        and challenge.repeat.conversation is challenge.conversation
    ):
        return False
    return challenge.conversation is use.conversation or challenge.fingerprint == use.fingerprint


def _was_repeated_before(challenge: ExchangeRecord, request: SignInExchange) -> bool:
    return challenge.repeat is not None and challenge.repeat.seq < request.seq


def _judge_against(
    index: JournalIndex, signers: Signers, documents: Documents, request: SignInExchange, challenge: ExchangeRecord
) -> Finding | None:
    """Judge the request as an answer to that challenge. Return None if the client had been told of no scope."""
    asked, named = scopes_in(request), set(" ".join(challenge_values(challenge, "scope")[:1]).split())
    if missing := named - asked:
        message = f"sent {request} without the scope {_listed(missing)}, which its {challenge.status} had named"
        if challenge.status == 403:
            finding = signers.breach(CHALLENGED_SCOPES, f"{message} and so it must ask for", request, challenge.head)
        else:
            finding = signers.advice(SCOPE_SELECTION, f"{message} and so it should ask for", request, challenge.head)
        return signers.if_one_program(finding, challenge, request)
    earlier = (
        index.sign_ins.grants[challenge.grant].authorization if challenge.status == 403 and challenge.grant else None
    )
    if earlier and earlier.event and (lost := scopes_in(earlier).intersection(earlier.event.scopes or ()) - asked):
        message = f"stepped up without the scope {_listed(lost)}, though it should ask for the old scopes with the new"
        finding = signers.advice(SCOPE_UNION, message, request, earlier, challenge.head)
        return signers.if_one_program(finding, challenge, request)
    if named:
        return Finding("pass", "asked for the scopes that its challenge named", cited(challenge.head, request))
    sources = documents.of_resource_before(request) if challenge.status == 401 else []
    supported = [set(as_strings(each.told.get("scopes_supported"))) for each in sources]
    if supported and not any(supported):
        return _judge_unprompted_scopes(index, signers, documents, request)
    if not supported or not all(supported):
        return None
    if any(each <= asked for each in supported):
        return Finding("pass", "asked for the scopes in the resource's metadata", cited(sources[-1].response, request))
    message = f"sent {request} without the scope {_listed(supported[-1] - asked)}, though it should ask for all that "
    finding = signers.advice(SCOPE_SELECTION, f"{message}the resource supports", request, sources[-1].response)
    return signers.if_one_program(finding, sources[-1], request)


def _judge_unprompted_scopes(
    index: JournalIndex, signers: Signers, documents: Documents, request: SignInExchange
) -> Finding | None:
    """Object to asking for all that the authorization server has, where nothing has named a scope that is needed."""
    asked = scopes_in(request) - {"offline_access"}
    sources = [each for each in documents.leading_to(request) if asked and asked >= _offered(each)]
    earlier = [each for each in index.sign_ins.challenged[: MOST_COMPARED + 1] if each.seq < request.seq]
    may_be_named = len(earlier) > MOST_COMPARED or any(challenge_values(each, "scope") for each in earlier)
    # A configured scope may happen to be the only one that there is.
    if not sources or len(_offered(sources[-1])) < 2 or may_be_named:
        return None
    message = (
        "asked for every scope of the authorization server, though it should ask for none if the resource has none"
    )
    return signers.if_one_program(
        signers.advice(SCOPE_SELECTION, message, request, sources[-1].response), sources[-1], request
    )


def _offered(document: SignInExchange) -> set[str]:
    return set(as_strings(document.told.get("scopes_supported"))) - {"offline_access"}


def _judge_refreshes_for_scope(
    index: JournalIndex, signers: Signers, requests: list[SignInExchange]
) -> Iterator[Finding]:
    """Object to a client that answers a 403 only with a refresh, which can never widen a grant."""
    for challenge in index.sign_ins.challenged:
        repeat = challenge.repeat
        if repeat is None or repeat.head is None or repeat.grant != challenge.grant:
            continue
        is_refused_again = challenge.token_state == repeat.token_state == "insufficient_scope"
        is_last_word = repeat.repeat is None and bool(requests) and requests[-1].seq < challenge.seq
        if is_refused_again and is_last_word and has_had_its_turn(index, repeat.head):
            message = (
                f"only refreshed its token when {challenge} needed another scope, though it should authorize again"
            )
            yield signers.advice(STEP_UP, message, repeat, challenge.head, repeat.head)


def _listed(scopes: set[str]) -> str:
    return shown(" ".join(sorted(scopes)))
