"""The check that what one issuer or server gave a client goes to no other."""

from collections import defaultdict
from collections.abc import Iterator

from simulator.checks.check import Finding, check
from simulator.checks.siblings import Siblings
from simulator.checks.sign_in.requirements import ISSUER_BINDING, OWN_TOKENS
from simulator.checks.sign_in.signers import Signers, cited
from simulator.checks.sign_in.told import Documents, authorizations, plain_path, token_requests
from simulator.journal.entries import Received
from simulator.journal.index import ExchangeRecord, JournalIndex, Proof, SignInExchange, merge_by_seq

_CREDENTIALS = {"refresh_token": "refresh token", "code": "code", "client_id": "client id"}


@check(
    "keeps-issuers-apart",
    "sign-in",
    "MUST",
    OWN_TOKENS.revisions,
    ISSUER_BINDING.section(),
    fix="Store tokens by server and registrations by issuer. When the issuer changes, register and sign in anew.",
    unmet="the client had tokens of only one issuer and one server",
)
def keeps_issuers_apart(index: JournalIndex, siblings: Siblings) -> Iterator[Finding]:
    """Sends a server only its own issuer's access tokens, and an issuer only the credentials that it gave out."""
    signers = Signers(index)
    issues = [each for each in token_requests(index) if each.success]
    if not index.is_truncated:
        yield from _judge_credentials(index, signers)
    yield from _judge_tokens(index, signers, siblings, issues)
    if later := next((each for each in issues if _issuer_of(each) != _issuer_of(issues[0])), None):
        yield Finding("pass", "carried nothing over from one issuer to the next", cited(issues[0], later))
    for conversation in index.conversations:
        if use := next((each for each in conversation.work if each.token_state == "valid"), None):
            beside = (other for other, _ in siblings.alongside(conversation, index, use.time) if other.sign_ins.grants)
            if other := next(beside, None):
                yield Finding("pass", f"sent no token of the server {other.server_name}", (use,))


def _issuer_of(request: SignInExchange) -> str:
    """Return the path of the issuer that an endpoint is under."""
    return plain_path(request.path).rpartition("/")[0]


def _judge_credentials(index: JournalIndex, signers: Signers) -> Iterator[Finding]:
    """Object to a client id, a code or a refresh token at an issuer that never gave it out."""
    documents = Documents(index)
    givers = defaultdict[tuple[str, str], dict[str, SignInExchange]](dict)
    for exchange in index.sign_ins.exchanges:
        for name in _CREDENTIALS.keys() & (exchange.success or {}).keys():
            givers[name, str(exchange.told[name])].setdefault(_issuer_of(exchange), exchange)
    for request in merge_by_seq(authorizations(index), token_requests(index)):
        for name, noun in _CREDENTIALS.items():
            own = givers.get((name, str(request.client_id if name == "client_id" else request.text(name))))
            if not own or _issuer_of(request) in own:
                continue
            giver = next(iter(own.values()))
            # One document may name endpoints under several paths.
            named_for = {str(each.told.get("issuer")) for each in documents.leading_to(giver)}
            if giver.seq < request.seq and not any(
                str(each.told.get("issuer")) in named_for for each in documents.leading_to(request)
            ):
                message = (
                    f"sent the {noun} from {giver.path:.80} to {request.path:.80}, though it must go to no other issuer"
                )
                yield signers.breach(ISSUER_BINDING, message, request, giver.response, request.response)
                break


def _judge_tokens(
    index: JournalIndex, signers: Signers, siblings: Siblings, issues: list[SignInExchange]
) -> Iterator[Finding]:
    refresh_tokens = {str(each.told["refresh_token"]) for each in issues if "refresh_token" in each.told}
    refresh_tokens -= {str(each.told["access_token"]) for each in issues}
    for request, newer in _uses_after_a_newer_token(index):
        message = f"sent {request} with a token of the old issuer, though it must use the new one's, which it had"
        yield signers.breach(OWN_TOKENS, message, request, newer, request.head)
    for request in index.sign_ins.challenged:
        problem = None
        if request.token_state == "unknown" and isinstance(request.entry, Received):
            if (owner := siblings.token_issuer(request.entry.token_digest, index)) is not None:
                problem = f"a token from the server {owner.server_name}, which must go to no other"
            elif request.token in refresh_tokens:
                problem = "its refresh token, which must go only to the authorization server"
            else:
                message = "a token came from elsewhere: another server, or this one before it was last started"
                yield Finding("not-observable", message, (request,))
        if problem is not None:
            finding = signers.breach(OWN_TOKENS, f"sent {request} with {problem}", request, request.head)
            yield finding._replace(holds_for_any_sender=True)


def _uses_after_a_newer_token(index: JournalIndex) -> Iterator[tuple[ExchangeRecord, ExchangeRecord]]:
    """Yield each request with the old issuer's token, and one that its user had made earlier with the new one's."""
    moved = {each.conversation for each in index.sign_ins.challenged if each.token_state == "other_issuer"}
    for conversation in (each for each in index.conversations if each in moved):
        has_moved, newer = False, None
        for request in conversation.requests:
            if request.token_state == "valid" and has_moved:
                newer = newer or request
            elif request.token_state == "other_issuer":
                is_same_user = conversation.session_id or index.drive.has_ordered(request)
                # After a second move, the newer token is an old one too.
                newer = None if newer and newer.grant == request.grant else newer
                if newer and is_same_user and index.reading(newer).proof_for(request) is Proof.MADE_AFTER:
                    yield request, newer
                has_moved = True
