"""Gets a client id in one of the three ways, in the spec's order of preference."""

from urllib.parse import urlsplit

from simulator.host.credentials import Credentials, Registration
from simulator.host.errors import SignInFailed
from simulator.host.links.http import JSON, is_loopback
from simulator.host.oauth.discovery import Provider
from simulator.host.oauth.web import Web, shown, text, texts
from simulator.protocol import jsonrpc

_AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post")


def existing_client(
    web: Web, provider: Provider, credentials: Credentials, scopes: tuple[str, ...]
) -> Registration | None:
    """Return a client that can ask this provider for these scopes, or None if one has to be registered."""
    oauth, kept = web.oauth, credentials.registration
    if oauth.client_id is not None and credentials.configured_issuer == provider.issuer:
        method = "none" if oauth.client_secret is None else _first_supported(provider, _AUTH_METHODS[1:])
        return Registration(oauth.client_id, oauth.client_secret, method)
    if kept is not None:
        # A provider may refuse a scope that the client did not register.
        is_too_narrow = web.options.safeguards.scopes and not set(scopes) <= set(kept.scopes or ())
        return None if is_too_narrow else kept
    if oauth.client_metadata_url and provider.metadata.get("client_id_metadata_document_supported") is True:
        return Registration(oauth.client_metadata_url)
    return None


def can_register(provider: Provider) -> bool:
    return text(provider.metadata, "registration_endpoint") is not None


async def register(web: Web, provider: Provider, scopes: tuple[str, ...]) -> Registration:
    needs_id = f"a client id for {shown(provider.issuer)} is needed"
    if web.oauth.client_id is not None:
        needs_id += ", as the configured one belongs to another issuer"
    if not can_register(provider):
        raise SignInFailed(f"there is no registration endpoint, so {needs_id}")
    is_careful, asked_method = web.options.safeguards.registration, _first_supported(provider, _AUTH_METHODS)
    wanted = {
        "client_name": web.options.name,
        "redirect_uris": [web.oauth.redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": asked_method,
        **({"application_type": _application_type(web.oauth.redirect_uri)} if is_careful else {}),
        **({"scope": " ".join(scopes)} if scopes else {}),
    }
    answer = await web.post(provider.metadata["registration_endpoint"], JSON, jsonrpc.encode(wanted))
    if not answer.response.is_success:
        failure = answer.failure("registration")
        raise failure if failure.is_transient else SignInFailed(f"{failure}; {needs_id}")
    fields = answer.fields
    if (client_id := text(fields, "client_id")) is None:
        raise SignInFailed(f"the registration's answer has no client_id, so {needs_id}")
    secret, method = text(fields, "client_secret"), text(fields, "token_endpoint_auth_method")
    if not is_careful:
        method = asked_method
    elif secret is None:
        method = "none"
    elif method is None:
        method = _first_supported(provider, _AUTH_METHODS[1:])
    if method not in _AUTH_METHODS:
        raise SignInFailed(f"the client was registered for {shown(method)}, which it cannot do")
    return Registration(client_id, secret, method, scopes)


def _first_supported(provider: Provider, methods: tuple[str, ...]) -> str:
    supported = texts(provider.metadata, "token_endpoint_auth_methods_supported")
    return next((each for each in methods if each in supported), methods[0])


def _application_type(redirect_uri: str) -> str:
    return (
        "web"
        if redirect_uri.startswith("https:") and not is_loopback(urlsplit(redirect_uri).hostname or "")
        else "native"
    )
