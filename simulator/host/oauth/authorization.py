"""Sends the user to the authorization endpoint, and checks what comes back before the code is used."""

import asyncio
import base64
import hashlib
import secrets
from urllib.parse import parse_qsl

import httpx

from simulator.host.credentials import Registration
from simulator.host.errors import NoCallback, OAuthRefusal, SignInFailed
from simulator.host.oauth.discovery import Provider
from simulator.host.oauth.web import Web, describe_error, shown, texts


def require_pkce(web: Web, provider: Provider) -> None:
    key = "code_challenge_methods_supported"
    is_assumed = web.oauth.assume_pkce and key not in provider.metadata
    if web.options.safeguards.issuer_checks and not is_assumed and "S256" not in texts(provider.metadata, key):
        raise SignInFailed(f"{shown(provider.issuer)} does not list S256 in {key}, so it may not support PKCE")


async def authorize(web: Web, provider: Provider, client: Registration, scopes: tuple[str, ...]) -> dict[str, str]:
    """Return the token request's fields for a new code. The verifier and `state` never leave this one attempt."""
    verifier, state = secrets.token_urlsafe(48), secrets.token_urlsafe(24)
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    query = {
        "response_type": "code",
        "client_id": client.client_id,
        "redirect_uri": web.oauth.redirect_uri,
        "state": state,
        "code_challenge": challenge,
        "code_challenge_method": "S256",
        **({"resource": provider.resource} if web.oauth.send_resource else {}),
        **({"scope": " ".join(scopes)} if scopes else {}),
    }
    endpoint = web.permitted(provider.metadata["authorization_endpoint"])
    try:
        url = str(endpoint.copy_merge_params(query))
    except httpx.InvalidURL as error:
        raise SignInFailed(f"cannot make the authorization URL: {error}") from None
    seconds = web.options.limits.consent
    try:
        async with asyncio.timeout(seconds if web.options.safeguards.deadlines else None):
            callback = await (web.oauth.browse(url) if web.oauth.browse else _visit_without_browser(web, url))
    except TimeoutError:
        raise NoCallback(f"the authorization page did not redirect in {seconds:g}s") from None
    return {
        "grant_type": "authorization_code",
        "code": _code_in(callback, state, provider, web),
        "code_verifier": verifier,
        "redirect_uri": web.oauth.redirect_uri,
    }


async def _visit_without_browser(web: Web, url: str) -> str:
    """Return where a provider that approves at once redirects to. That address is never requested."""
    answer = await web.get(url, accept="text/html, */*")
    if not answer.response.has_redirect_location:
        failure = answer.failure("the authorization page")
        raise failure if failure.is_transient else NoCallback(str(failure))
    location = answer.response.headers["location"]
    if (target := location.partition("?")[0]) != web.oauth.redirect_uri.partition("?")[0]:
        raise NoCallback(f"the authorization page redirects to {shown(target)}, and not back to the client")
    return location


def _code_in(callback: str, state: str, provider: Provider, web: Web) -> str:
    pairs = parse_qsl(callback.partition("#")[0].partition("?")[2], keep_blank_values=True)
    fields = dict(pairs)
    if web.options.safeguards.issuer_checks:
        # These come first, because even the error of a callback that fails them must not be shown.
        if len(fields) < len(pairs):
            raise SignInFailed("the callback repeats a parameter")
        if fields.get("state") != state:
            raise SignInFailed("the callback's state is not the one that was sent")
        is_promised = provider.metadata.get("authorization_response_iss_parameter_supported") is True
        if (is_promised or "iss" in fields) and fields.get("iss") != provider.issuer:
            given = shown(fields["iss"]) if "iss" in fields else "missing"
            raise SignInFailed(f"the callback's iss is {given}, but the issuer is {shown(provider.issuer)}")
    if "error" in fields:
        raise OAuthRefusal(f"authorization was refused: {describe_error(fields)}", fields["error"])
    if not fields.get("code"):
        raise SignInFailed("the callback has no code")
    return fields["code"]
