"""Checks that a client takes metadata and codes only from the issuer that it meant."""

from collections.abc import Iterator

from simulator.checks.check import Finding, check
from simulator.checks.shapes import shown
from simulator.checks.siblings import Siblings
from simulator.checks.sign_in.requirements import METADATA_ISSUER, RESPONSE_ISSUER
from simulator.checks.sign_in.signers import Signers, cited
from simulator.checks.sign_in.told import (
    Documents,
    codes_sent,
    has_had_its_turn,
    is_at_host,
    metadata_paths,
    plain_path,
    url_parts,
)
from simulator.journal.index import JournalIndex, SignInExchange


@check(
    "validates-metadata-issuer",
    "sign-in",
    "MUST",
    METADATA_ISSUER.revisions,
    METADATA_ISSUER.section(),
    fix="Compare the metadata's issuer, as text, with the one that you asked for, and stop if they differ.",
    unmet="no metadata named another issuer than the one that was asked for",
)
def validates_metadata_issuer(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Does not use metadata whose `issuer` is another than it asked for. Only a `warn` if the host is the same."""
    signers, documents = Signers(index), Documents(index)
    wrong = [] if index.is_truncated else [each for each in documents.of_server if _is_foreign(documents, each)]
    uses: dict[SignInExchange, SignInExchange] = {}
    for request in index.sign_ins.exchanges if wrong else ():
        if (sources := documents.leading_to(request)) and all(each in wrong for each in sources):
            uses.setdefault(sources[-1], request)
    for document in wrong:
        named = document.told.get("issuer")
        what = f"metadata whose issuer is {shown(named)}"
        if document in uses:
            request = uses[document]
            asked = documents.issuers_before(document)
            message = f"sent {request} by {what}, though it had asked for {shown(asked[-1]) if asked else 'another'}"
            finding = signers.breach(METADATA_ISSUER, f"{message} and so must refuse", request, document.response)
            # Large providers differ by a final slash or by a tenant, and their clients have to live with that.
            if (url := url_parts(named)) and is_at_host(url, document):
                finding = finding._replace(verdict="warn")
            yield signers.if_one_program(finding, document, request)
        elif uses or any(each not in wrong for each in documents.of_server if each.path == document.path):
            yield Finding(
                "not-observable", f"the client had other metadata beside the {what}", cited(document.response)
            )
        elif document.response and has_had_its_turn(index, document.response):
            yield Finding("pass", f"made no use of {what}", cited(document, document.response))
        else:
            yield Finding("not-observable", f"the client may yet use the {what}", cited(document.response))


def _is_foreign(documents: Documents, document: SignInExchange) -> bool:
    """Return whether its `issuer` is other than the one that its address was made from."""
    named, path = document.told.get("issuer"), plain_path(document.path)
    listed = [
        each for each in documents.issuers_before(document) if (url := url_parts(each)) and path in metadata_paths(url)
    ]
    if listed:
        return named not in listed
    # The address alone does not show a final slash.
    url = url_parts(named)
    return url is None or not is_at_host(url, document) or path not in metadata_paths(url)


@check(
    "validates-response-issuer",
    "sign-in",
    "MUST",
    RESPONSE_ISSUER.revisions,
    RESPONSE_ISSUER.section(),
    fix="Pass iss on from the callback, compare it as text with the metadata's issuer, and demand it if advertised.",
    unmet="no redirect had a wrong iss, or lacked one that was advertised",
)
def validates_response_issuer(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Does not redeem a code whose `iss` is wrong, or is missing though advertised. A `warn` before 2026-07-28."""
    signers, documents = Signers(index), Documents(index)
    for authorization, redemption in () if index.is_truncated else codes_sent(index):
        sources, given, redirect = documents.leading_to(authorization), authorization.told.get("iss"), authorization.end
        if not sources or redirect is None or any(_accepts(each, given) for each in sources):
            continue
        # Where the metadata is what names another issuer, that is the mistake.
        if not authorization.is_altered and all(_is_foreign(documents, each) for each in sources):
            continue
        what = "with no iss, which was advertised" if given is None else f"with the iss {shown(given)}"
        if redemption is not None:
            message = f"redeemed a code that came {what}, though it must be {shown(sources[-1].told.get('issuer'))}"
            finding = signers.breach(RESPONSE_ISSUER, message, redemption, sources[-1].response, redirect)
            yield signers.if_one_program(finding, sources[-1], redemption)
        elif has_had_its_turn(index, redirect):
            yield Finding("pass", f"did not redeem a code that came {what}", (sources[-1].response, redirect))
        else:
            yield Finding("not-observable", f"the client may yet redeem the code that came {what}", (redirect,))


def _accepts(document: SignInExchange, iss: str | None) -> bool:
    if iss is None:
        return document.told.get("authorization_response_iss_parameter_supported") is not True
    return iss == document.told.get("issuer")
