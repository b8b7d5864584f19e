"""The two documents of discovery, and the addresses at which each is served."""

from collections.abc import Iterable

from simulator.auth.addresses import ELSEWHERE, MCP_PATHS, Addresses
from simulator.auth.clients import AUTH_METHODS, GRANT_TYPES
from simulator.profile.auth import Auth
from simulator.protocol.jsonrpc import Json
from simulator.protocol.oauth import OAUTH_METADATA, OPENID_METADATA, SignInPath


def resource_document(path: SignInPath, addresses: Addresses, auth: Auth) -> Json | None:
    """Return the protected resource metadata, or None if it is not served at that path."""
    mcp_path = path.rest.removeprefix(ELSEWHERE)
    form = "elsewhere" if mcp_path != path.rest else "path" if mcp_path else "root"
    if not path.prefix or form not in auth.resource_metadata_at or (form != "root" and mcp_path not in MCP_PATHS):
        return None
    document: Json = {"resource": addresses.url(mcp_path), "authorization_servers": [addresses.url(auth.issuer_path)]}
    return document | _scopes_supported(auth.scopes) | {"bearer_methods_supported": ["header"]}


def server_document(
    path: SignInPath, addresses: Addresses, issuer_path: str, auth: Auth, scopes: Iterable[str]
) -> Json | None:
    """Return an issuer's metadata, or None if it is not served in the form that the path has."""
    forms = {OAUTH_METADATA: ["oauth"], OPENID_METADATA: ["openid"]}.get(path.prefix, [])
    # For an issuer with no path, the two OpenID addresses are one.
    if path.suffix == OPENID_METADATA or (forms == ["openid"] and not addresses.base and not path.rest):
        forms.append("openid-appended")
    if not set(forms) & set(auth.server_metadata_at):
        return None
    endpoints = addresses.url(issuer_path).rstrip("/")
    document: Json = {
        "issuer": addresses.url(issuer_path),
        "authorization_endpoint": f"{endpoints}/authorize",
        "token_endpoint": f"{endpoints}/token",
        **({"registration_endpoint": f"{endpoints}/register"} if auth.registration else {}),
        **_scopes_supported(scopes),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": [
            each for each in GRANT_TYPES if each != "refresh_token" or auth.refresh_tokens != "none"
        ],
        "token_endpoint_auth_methods_supported": list(AUTH_METHODS),
        "code_challenge_methods_supported": ["S256"],
    }
    if auth.iss:
        document["authorization_response_iss_parameter_supported"] = True
    # No document is ever fetched, so a client that took this up undeclared could only fail.
    if any(client_id.startswith("https://") for client_id in auth.clients):
        document["client_id_metadata_document_supported"] = True
    if forms != ["oauth"]:
        document |= {"jwks_uri": f"{endpoints}/jwks", "subject_types_supported": ["public"]}
        document["id_token_signing_alg_values_supported"] = ["RS256"]
    return document


def _scopes_supported(scopes: Iterable[str]) -> Json:
    return {"scopes_supported": listed} if (listed := list(scopes)) else {}
