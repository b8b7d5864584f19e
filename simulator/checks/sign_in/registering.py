"""The check on how a client comes by its client id."""

from collections.abc import Iterator

from simulator.auth.redirects import is_loopback_redirect
from simulator.checks.check import Finding, check
from simulator.checks.shapes import shown
from simulator.checks.siblings import Siblings
from simulator.checks.sign_in.requirements import (
    APPLICATION_TYPE,
    DOCUMENT_CLIENT_ID,
    OAUTH,
    REFRESH_TOKENS,
    REGISTRATION_ORDER,
    WITH_AUTHORIZATION,
)
from simulator.checks.sign_in.signers import Signers, cited
from simulator.checks.sign_in.told import Documents, authorizations, scopes_in, token_requests, url_parts
from simulator.journal.index import JournalIndex, SignInExchange, as_strings


@check(
    "registers-properly",
    "sign-in",
    "MUST",
    WITH_AUTHORIZATION,
    REGISTRATION_ORDER.section(),
    fix="Prefer a configured client id, then an https metadata document if supported. Otherwise register, with "
    "application_type, and refresh_token among grant_types.",
    unmet="the client neither registered nor used a metadata document",
)
def registers_properly(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Has a client id: configured, a metadata document's `https` URL, or registered (in 2026-07-28, with its type)."""
    signers, documents = Signers(index), Documents(index)
    requests = authorizations(index)
    wanting_refresh = {each.client_id for each in token_requests(index) if each.grant_type == "refresh_token"}
    wanting_refresh |= {each.client_id for each in requests if "offline_access" in scopes_in(each)}
    for registration in index.sign_ins.by_endpoint["register"]:
        if registration.asked:
            yield _judge_registration(signers, registration, wanting_refresh)
    for request in requests:
        if not request.asked.get("client_id"):
            message = f"sent {request} with no client_id, though it must have one first"
            yield Finding("fail", message, cited(request, request.response), f"{OAUTH}#section-4.1.1")
        elif str(request.client_id).lower().startswith(("https:", "http:")):
            yield _judge_document_id(signers, documents, request)
    yield from _judge_preference(index, signers, documents, requests)


def _judge_registration(signers: Signers, request: SignInExchange, wanting_refresh: set[str | None]) -> Finding:
    kind, uris = request.text("application_type"), as_strings(request.asked.get("redirect_uris"))
    if signers.is_bound_by(APPLICATION_TYPE, request):
        # A client that only acts for itself has no redirect, and is neither kind of application.
        if kind is None and uris:
            return signers.breach(APPLICATION_TYPE, "registered with no application_type, which it must give", request)
        if kind == "web" and uris and all(map(is_loopback_redirect, uris)):
            message = "registered as a web application, though one that redirects to loopback should be native"
            return signers.advice(APPLICATION_TYPE, message, request)
    has_type = "refresh_token" in as_strings(request.asked.get("grant_types"))
    is_owed = "grant_types" in request.asked or signers.is_bound_by(REFRESH_TOKENS, request)
    if is_owed and not has_type and request.success and str(request.told.get("client_id")) in wanting_refresh:
        message = "went on to ask for refresh tokens, though it should then have registered that grant type"
        return signers.advice(REFRESH_TOKENS, message, request)
    return Finding("pass", "registered with all that its revision asks for", cited(request))


def _judge_document_id(signers: Signers, documents: Documents, request: SignInExchange) -> Finding:
    url, sources = url_parts(request.client_id), documents.leading_to(request)
    if request.cause not in ("unknown_client", "undeclared_document"):
        return Finding("pass", "used a metadata document's URL as its client id", cited(request))
    if url is None or url.scheme != "https" or not url.path.strip("/"):
        message = (
            f"used the client id {shown(request.client_id)}, though a metadata document's must be https, with a path"
        )
        return signers.breach(DOCUMENT_CLIENT_ID, message, request, request.response)
    if sources and not any(each.told.get("client_id_metadata_document_supported") for each in sources):
        message = "used a metadata document's URL as its client id, though it should have seen that none is supported"
        finding = signers.advice(DOCUMENT_CLIENT_ID, message, request, sources[-1].response, request.response)
        return signers.if_one_program(finding, sources[-1], request)
    return Finding("not-observable", "its metadata document is not declared, and is never fetched", cited(request))


def _judge_preference(
    index: JournalIndex, signers: Signers, documents: Documents, requests: list[SignInExchange]
) -> Iterator[Finding]:
    """Object to registering where an id that needs none had worked. Only a drive shows that it is the same client."""
    registrations = index.sign_ins.by_endpoint["register"]
    if not (index.drive.actions and registrations and requests) or index.is_truncated:
        return
    first, registration = requests[0], registrations[0]
    earlier = (each for each in index.sign_ins.exchanges if first.seq <= each.seq < registration.seq)
    has_worked = first.seq < registration.seq and all(each.success for each in earlier if each.client_id)
    if has_worked and set(documents.leading_to(first)) & set(documents.leading_to(registration)):
        message = f"registered, though it should have kept to the client id {shown(first.client_id)}, which worked"
        yield signers.advice(REGISTRATION_ORDER, message, registration, first)
