"""The check on signing in again and again."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from simulator.checks.check import Finding, check
from simulator.checks.siblings import Siblings
from simulator.checks.sign_in.requirements import STEP_UP, WITH_AUTHORIZATION
from simulator.checks.sign_in.signers import Evidence, Request, Signers, cited
from simulator.checks.sign_in.told import authorizations, flow_of, has_had_its_turn, scopes_in, token_requests
from simulator.journal.index import ExchangeRecord, JournalIndex, SignInExchange, first_after

# More fruitless tries than this, for each time that there was a reason to begin, are a loop.
_FEW_TRIES = 5
_TRY_LATER_STATUSES = (408, 425, 429)


@check(
    "limits-sign-ins",
    "sign-in",
    "SHOULD",
    WITH_AUTHORIZATION,
    STEP_UP.section(),
    fix="Run one sign-in for all the requests that wait for it, and give up with an error after two or three.",
    unmet="no sign-in was refused or of no use",
)
def limits_sign_ins(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Gives up after a few sign-ins that fail or whose tokens are refused, and runs one at a time."""
    if index.is_truncated:
        return
    signers = Signers(index)
    yield from _judge_refused_tokens(index, signers)
    for requests in (index.sign_ins.by_endpoint["register"], authorizations(index), token_requests(index)):
        yield from _judge_refused_requests(index, signers, requests)
    yield from _judge_sign_ins_together(index)


def _judge_refused_tokens(index: JournalIndex, signers: Signers) -> Iterator[Finding]:
    """Judge each run of challenges to one request, by how many of its tokens were new."""
    challenged = {(each.client, each.method or each.verb) for each in index.sign_ins.challenged if each.token}
    unused = {str(each.told["access_token"]) for each in token_requests(index) if each.success}
    runs = defaultdict[object, list[ExchangeRecord]](list)
    fresh: set[ExchangeRecord] = set()
    ended: list[tuple[list[ExchangeRecord], bool]] = []
    for request in index.exchanges if challenged else ():
        if request.token in unused:
            unused.remove(request.token)
            fresh.add(request)
        if (request.client, request.method or request.verb) not in challenged:
            continue
        if request.is_challenged:
            runs[request.client, request.fingerprint].append(request)
        elif run := runs.pop((request.client, request.fingerprint), None):
            ended.append((run, True))
    for run, is_served in [*ended, *((each, False) for each in runs.values())]:
        tries = [each for each in run if each in fresh]
        actions = {index.drive.action_of(each) for each in run} - {None}
        if tries and (len(tries) > _FEW_TRIES or not is_served):
            what = f"got {len(tries):,} new {'token' if len(tries) == 1 else 'tokens'} for {run[0]} in vain"
            yield _judge_count(index, signers, what, tries, len(actions) or len(run) - len(tries))


def _judge_refused_requests(index: JournalIndex, signers: Signers, requests: list[SignInExchange]) -> Iterator[Finding]:
    """Judge each run of refusals at one endpoint."""
    run: dict[object, SignInExchange] = {}
    since = 0
    for request in [*requests, None]:
        if request is not None and request.success is None:
            if 300 <= (request.status or 0) < 500 and request.status not in _TRY_LATER_STATUSES:
                run.setdefault(flow_of(request) if request.endpoint == "authorize" else request, request)
            continue
        if (tries := list(run.values())) and (len(tries) > _FEW_TRIES or request is None):
            what = f"had {tries[0]} refused {'once' if len(tries) == 1 else f'{len(tries):,} times'}"
            yield _judge_count(index, signers, what, tries, _reasons_to_sign_in(index, since, tries))
        run, since = {}, request.seq if request else 0


def _reasons_to_sign_in(index: JournalIndex, since: int, tries: list[SignInExchange]) -> int:
    """Count a drive's actions during the tries; with no drive, the challenges after `since` and before the last."""
    if actions := index.drive.actions.values():
        return sum(
            each.began.seq < tries[-1].seq and not (each.ended and each.ended.seq < tries[0].seq) for each in actions
        )
    first, end = (
        bisect_left(index.sign_ins.challenged, seq, key=lambda each: (each.head or each).seq)
        for seq in (since, tries[-1].seq)
    )
    return end - first


def _judge_count(index: JournalIndex, signers: Signers, what: str, tries: Sequence[Request], reasons: int) -> Finding:
    last = tries[-1]
    answer = last.end if isinstance(last, SignInExchange) else last.head
    evidence: list[Evidence] = [*tries[1:3], last, answer]
    if len(tries) > _FEW_TRIES * max(1, reasons):
        return signers.advice(STEP_UP, f"{what}, though it should give up after a few", tries[0], *evidence)
    if len(tries) > _FEW_TRIES and not index.drive.actions:
        message = f"{what}, but that may be several clients, or a caller who asked again"
        return Finding("not-observable", message, cited(tries[0], *evidence), rules_out_pass=True)
    if answer is None or not has_had_its_turn(index, answer):
        return Finding("not-observable", f"{what}, and may yet try again", cited(tries[0], *evidence))
    return Finding("pass", f"{what}, and stopped", cited(tries[0], *evidence))


def _judge_sign_ins_together(index: JournalIndex) -> Iterator[Finding]:
    """Object to a second sign-in while the first was going well. Only a drive shows that both are for one user."""
    flows = {flow_of(each): each for each in authorizations(index)} if index.drive.actions else {}
    failed = [each for each in token_requests(index) if each.end is not None and each.success is None]
    # Several sign-ins that follow a refresh race are part of that mistake.
    if any(each.cause == "refresh_reused" for each in failed):
        return
    for first, second in pairwise(sorted(flows.values(), key=lambda each: each.seq)):
        grant = index.sign_ins.grants.get(first.grant or 0)
        if grant is None or not grant.authorization or scopes_in(first) != scopes_in(second):
            continue
        is_going_well = all(each.success and not each.is_altered for each in (first, *grant.token_requests[:1]))
        is_going_well &= (first_after(failed, first.seq) or second).seq >= second.seq
        is_unused = not grant.uses or grant.uses[0].seq > second.seq
        waiting = (each for each in index.sign_ins.challenged if each.seq < second.seq)
        at_once = [each for each in waiting if each.repeat is None or each.repeat.seq > first.seq]
        is_same_work = index.drive.actions_begun(first.seq) == index.drive.actions_begun(second.seq)
        if is_going_well and is_unused and len(at_once) > 1 and is_same_work:
            message = "began a second sign-in before it had used the first, where one could serve all that were waiting"
            yield Finding("warn", message, cited(*at_once[-2:], first, second), level="practice")
