"""The check on how a client finds the authorization server."""

from collections.abc import Iterator

from simulator.checks.check import Finding, check
from simulator.checks.siblings import Siblings
from simulator.checks.sign_in.requirements import RESOURCE_METADATA, RESOURCE_METADATA_ORDER, SERVER_METADATA_ORDER
from simulator.checks.sign_in.signers import Signers, cited
from simulator.checks.sign_in.told import (
    Documents,
    challenge_values,
    has_had_its_turn,
    is_at_host,
    metadata_paths,
    plain_path,
    url_parts,
)
from simulator.journal.index import ExchangeRecord, JournalIndex, SignInExchange, as_strings
from simulator.protocol import oauth


@check(
    "discovers-authorization-server",
    "sign-in",
    "MUST",
    RESOURCE_METADATA.revisions,
    RESOURCE_METADATA_ORDER.section(),
    fix="Follow the challenge's resource_metadata, else try the path form and then the root. Then try each "
    "well-known form of the issuer in order, keeping its path.",
    unmet="no client had to find the authorization server by its resource's metadata",
)
def discovers_authorization_server(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Finds the authorization server by the resource's metadata, and from 2025-11-25 tries each address in order."""
    sign_ins, signers, documents = index.sign_ins, Signers(index), Documents(index)
    challenge = next((each for each in sign_ins.challenged if each.status == 401), None)
    if index.is_truncated or not (challenge or sign_ins.exchanges):
        return
    if sign_ins.turned_away or index.outages:
        yield Finding("not-observable", "the server was out of reach for a time, and may have missed some requests")
    elif not sign_ins.by_endpoint["resource_metadata"]:
        if challenge is not None:
            yield from _judge_no_resource_metadata(index, signers, challenge)
    else:
        if challenge is not None:
            yield from _judge_resource_addresses(index, signers, challenge)
        yield from _judge_server_addresses(index, signers, documents)
        if found := next((each for each in documents.of_server if documents.of_resource_before(each)), None):
            message = "found the authorization server through the resource's metadata"
            yield Finding("pass", message, cited(challenge, documents.of_resource[0], found))


def _judge_no_resource_metadata(index: JournalIndex, signers: Signers, challenge: ExchangeRecord) -> Iterator[Finding]:
    """Judge a client that never asked for the resource's metadata. Only a wrong guess shows that it needed to."""
    requests = index.sign_ins.exchanges
    if not signers.is_bound_by(RESOURCE_METADATA, requests[0] if requests else challenge):
        return
    last = requests[-1].response if requests else None
    if last is not None and all(each.status == 404 for each in requests) and has_had_its_turn(index, last):
        message = f"guessed at {requests[0]}, and never asked for the resource's metadata, as it must"
        finding = signers.breach(RESOURCE_METADATA, message, requests[0], challenge.head, requests[0].response)
        yield signers.if_one_program(finding, challenge, requests[0])
    elif requests:
        yield Finding("not-observable", "the client may have been given its authorization server", cited(requests[0]))
    else:
        yield Finding("not-observable", "the client did not try to sign in, and may have no OAuth", (challenge.head,))


def _judge_resource_addresses(index: JournalIndex, signers: Signers, challenge: ExchangeRecord) -> Iterator[Finding]:
    requests = index.sign_ins.by_endpoint["resource_metadata"]
    first, asked = requests[0], {plain_path(each.path) for each in requests}
    named = {value for each in index.sign_ins.challenged for value in challenge_values(each, "resource_metadata")}
    route = oauth.sign_in_path(first.path)
    if route is None or challenge.head is None or not signers.is_bound_by(RESOURCE_METADATA_ORDER, first):
        return
    problem = None
    if own := challenge_values(challenge, "resource_metadata"):
        url = url_parts(own[0])
        target = url and is_at_host(url, first) and oauth.sign_in_path(url.path)
        # A request for any other address would not be in this journal. One from before the challenge is discovery too.
        is_owed = target and target.server == route.server and len(named) == 1 and first.seq > challenge.head.seq
        if url and is_owed and plain_path(url.path) not in asked and _has_gone_on(index, requests[-1]):
            problem = f"never asked for {url.path:.120}, which its challenge named"
    # For a server under /servers, the origin's root is another server's.
    elif not named and route.server is None:
        path_form = oauth.RESOURCE_METADATA + plain_path(str(challenge.entry.path))
        if plain_path(first.path) == oauth.RESOURCE_METADATA and not any(
            each.path.startswith(path_form) and _may_be_beside(index, each, first) for each in requests
        ):
            problem = f"asked for the root's metadata without first trying {path_form:.120}"
        elif asked == {path_form} and all(each.status == 404 for each in requests) and _has_gone_on(index, first):
            problem = f"did not go on to {oauth.RESOURCE_METADATA} when the path form was not there"
    if problem is not None:
        finding = signers.breach(RESOURCE_METADATA_ORDER, f"{problem}, as it must", first, challenge.head, first.end)
        yield signers.if_one_program(finding, challenge, first)


def _judge_server_addresses(index: JournalIndex, signers: Signers, documents: Documents) -> Iterator[Finding]:
    """Judge the first search for each issuer's metadata. A client may remember where it found that."""
    requests = index.sign_ins.by_endpoint["server_metadata"]
    firsts = {plain_path(each.path): each for each in reversed(requests)}
    for document in documents.of_resource:
        listed = as_strings(document.told.get("authorization_servers"))
        # Of several, the client may choose any.
        if len(listed) != 1 or (issuer := url_parts(listed[0])) is None or not is_at_host(issuer, document):
            continue
        route, paths = oauth.sign_in_path(document.path), metadata_paths(issuer)
        target = oauth.sign_in_path(paths[0])
        is_judged = (
            route and target and route.server == target.server and signers.is_bound_by(SERVER_METADATA_ORDER, document)
        )
        if is_judged and (found := _wrong_step(index, documents, document, paths, firsts)):
            problem, request = found
            finding = signers.breach(
                SERVER_METADATA_ORDER, f"{problem}, as it must", request, document.end, request.end
            )
            yield signers.if_one_program(finding, document, request)


def _wrong_step(
    index: JournalIndex,
    documents: Documents,
    document: SignInExchange,
    paths: list[str],
    firsts: dict[str, SignInExchange],
) -> tuple[str, SignInExchange] | None:
    """Return what is wrong with the search along these paths, and the request that shows it. None if nothing is."""
    previous = None
    for position, path in enumerate(paths):
        request = firsts.get(path)
        later = (firsts[each] for each in paths[position + 1 :] if each in firsts)
        for other in (each for each in later if each.seq > document.seq):
            if _has_gone_on(index, other) if request is None else not _may_be_beside(index, request, other):
                return f"asked for {other.path:.120} without first trying {path:.120}", other
        if request is None:
            if (stray := _stray_request(documents, document, firsts)) and _has_gone_on(index, stray):
                return f"asked for {stray.path:.120}, and never for {path:.120}", stray
            if previous is not None and _has_gone_on(index, previous):
                return f"did not go on to {path:.120} when {previous.path:.120} was not there", previous
            return None
        # What a client is to make of any other failure, the spec does not say.
        if request.status != 404:
            return None
        previous = request
    return None


def _stray_request(
    documents: Documents, document: SignInExchange, firsts: dict[str, SignInExchange]
) -> SignInExchange | None:
    """Return a request that followed the document, for metadata that is no listed issuer's."""
    for path, request in firsts.items():
        issuers = filter(None, map(url_parts, documents.issuers_before(request)))
        if document in documents.of_resource_before(request) and all(
            path not in metadata_paths(each) for each in issuers
        ):
            return request
    return None


def _may_be_beside(index: JournalIndex, request: SignInExchange, other: SignInExchange) -> bool:
    """Return whether the request came before the other, or the two may have been sent together."""
    if other.response is None or request.seq < other.response.seq:
        return True
    is_on_its_connection = request.entry.tcp is not None and request.entry.tcp == other.entry.tcp
    return not is_on_its_connection and index.is_within(request.time, other.response.time)


def _has_gone_on(index: JournalIndex, request: SignInExchange) -> bool:
    """Return whether the client has made its next step since that request, or has had its turn to."""
    if request.response is None:
        return False
    steps = (index.sign_ins.by_endpoint[each] for each in ("register", "authorize", "token"))
    return any(each and each[-1].seq > request.seq for each in steps) or has_had_its_turn(index, request.response)
