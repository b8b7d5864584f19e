"""Finds a server's authorization server, through two documents that are each checked before they are believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import unquote

import httpx

from simulator.host.errors import DeadlineExceeded, SignInFailed, TransportError
from simulator.host.links.http import origin_of
from simulator.host.oauth.web import Web, shown, text, texts
from simulator.protocol.jsonrpc import Json
from simulator.protocol.oauth import OAUTH_METADATA, OPENID_METADATA, RESOURCE_METADATA

_MAX_NAMED_URLS = 3


@dataclass(frozen=True)
class Provider:
    """An authorization server, as it serves one MCP server."""

    # Both are kept as they were published. A URL type would add or drop a final slash.
    issuer: str
    resource: str
    resource_scopes: tuple[str, ...]
    metadata: Json


async def discover(web: Web, named_urls: Sequence[str], known_issuer: str | None) -> Provider:
    """`named_urls` are from the challenge. Of several issuers, `known_issuer` is preferred. Raise TransportError."""
    origin, path = _origin_and_path(web.server)
    query = f"?{web.server.query.decode()}" if web.server.query else ""
    well_known = [f"{origin}{RESOURCE_METADATA}{path}{query}", f"{origin}{RESOURCE_METADATA}"]
    try:
        document = await _first_document(web, [*named_urls[:_MAX_NAMED_URLS], *well_known], "authorization_servers")
    except _NotFound as missing:
        if missing.is_transient or named_urls:
            raise
        # A server of 2025-03-26 has no resource metadata, and is its own authorization server.
        try:
            return Provider(origin, f"{origin}{path}", (), await _server_metadata(web, origin))
        except _NotFound:
            raise missing from None
    resource, issuers = text(document, "resource") or "", texts(document, "authorization_servers")
    if web.options.safeguards.issuer_checks and not _covers(resource, web.server):
        raise SignInFailed(f"the resource metadata is for {shown(resource)}, not for {origin}{path}")
    if not issuers:
        raise SignInFailed("the resource metadata names no authorization server")
    issuer = known_issuer if known_issuer is not None and known_issuer in issuers else issuers[0]
    return Provider(issuer, resource, texts(document, "scopes_supported"), await _server_metadata(web, issuer))


async def _server_metadata(web: Web, issuer: str) -> Json:
    origin, path = _origin_and_path(web.permitted(issuer))
    urls = [f"{origin}{OAUTH_METADATA}{path}", f"{origin}{OPENID_METADATA}{path}", f"{origin}{path}{OPENID_METADATA}"]
    metadata = await _first_document(web, urls, "token_endpoint")
    if web.options.safeguards.issuer_checks and metadata.get("issuer") != issuer:
        raise SignInFailed(f"the issuer is {shown(issuer)}, but its metadata says {shown(metadata.get('issuer'))}")
    for key in ("authorization_endpoint", "token_endpoint"):
        if (url := text(metadata, key)) is None:
            raise SignInFailed(f"the metadata of {shown(issuer)} has no {key}")
        # Now, before the user is asked for a code that could not be redeemed.
        web.permitted(url)
    return metadata


class _NotFound(SignInFailed):
    """None of a document's addresses has it."""


async def _first_document(web: Web, urls: Sequence[str], key: str) -> Json:
    """Return the first JSON object that has `key`. Any other answer, such as a 401 or a login page, is a miss."""
    misses: dict[str, TransportError] = {}
    for url in dict.fromkeys(urls if web.options.safeguards.discovery else urls[:1]):
        try:
            answer = await web.get(url)
        except DeadlineExceeded:
            raise
        except TransportError as error:
            misses[url] = error
            continue
        if answer.response.is_success and key in (document := answer.fields):
            return document
        misses[url] = answer.failure(f"GET {shown(url)}")
    raise _NotFound(
        f"found no metadata with {key}: {'; '.join(map(str, misses.values()))}",
        is_transient=any(each.is_transient for each in misses.values()),
        retry_after=max((each.retry_after for each in misses.values() if each.retry_after), default=None),
    )


def _origin_and_path(url: httpx.URL) -> tuple[str, str]:
    return f"{url.scheme}://{url.netloc.decode()}", url.raw_path.decode().partition("?")[0].rstrip("/")


def _covers(resource: str, server: httpx.URL) -> bool:
    """Return whether `resource` is the server's URL, or leads up to it."""
    try:
        url = httpx.URL(resource)
        is_same_origin = origin_of(url) == origin_of(server)
    except (httpx.InvalidURL, ValueError):
        return False
    own, given = (unquote(_origin_and_path(each)[1]) + "/" for each in (server, url))
    return is_same_origin and "#" not in resource and own.startswith(given)
