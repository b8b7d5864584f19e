"""The clients that one issuer knows: registering them, and telling that a request is from one."""

from dataclasses import dataclass
from typing import Any

from simulator import limits
from simulator.auth import redirects
from simulator.auth.errors import OAuthError, at_limit, malformed
from simulator.auth.mint import Mint
from simulator.auth.requests import SignInRequest, single, spellings
from simulator.journal.entries import SignInRefusalCause
from simulator.profile.auth import Auth, KnownClient
from simulator.protocol.jsonrpc import Json

TEST_CLIENT = "test-client"
GRANT_TYPES = ("authorization_code", "refresh_token", "client_credentials")
AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post")

_ID_PREFIX = "client-"
# What a registration's answer repeats, though it decides nothing here.
_DESCRIPTIVE = (
    *("client_name", "client_uri", "logo_uri", "contacts", "tos_uri", "policy_uri"),
    *("software_id", "software_version", "application_type"),
)


@dataclass(frozen=True, slots=True)
class Client:
    id: str
    secret: str | None
    auth_methods: tuple[str, ...]
    grant_types: tuple[str, ...]
    # None allows any on loopback.
    redirect_uris: tuple[str, ...] | None
    # None if it registered none.
    scopes: frozenset[str] | None = None

    def redirect_for(self, asked: str | None, auth: Auth) -> str:
        """Return where to send the user. Raise OAuthError unless that is registered."""
        registered = self.redirect_uris
        if asked is None:
            if registered is None or len(registered) != 1:
                raise OAuthError("invalid_request", "redirect_uri is missing", "redirect_uri")
            return registered[0]
        if redirects.is_loopback_redirect(asked) if registered is None else asked in registered:
            return asked
        is_other_port = any(redirects.differs_only_in_port(asked, each) for each in registered or ())
        if is_other_port and auth.loopback_ports == "any":
            return asked
        cause: SignInRefusalCause = "redirect_port" if is_other_port else "redirect_uri"
        raise OAuthError("invalid_request", "redirect_uri is not registered for this client", cause)


class Clients:
    def __init__(self, mint: Mint) -> None:
        self._mint = mint
        self._registered: dict[str, Client] = {}
        self.size = 0

    def forget(self) -> None:
        self._registered.clear()
        self.size = 0

    def is_registered(self, client_id: str) -> bool:
        return client_id in self._registered

    def __len__(self) -> int:
        return len(self._registered)

    def find(self, client_id: str, auth: Auth) -> Client:
        """Return the client, or raise OAuthError."""
        if (known := auth.clients.get(client_id)) is not None or client_id == TEST_CLIENT:
            return _of_profile(client_id, known or KnownClient.model_construct())
        if (client := self._registered.get(client_id)) is not None:
            return client
        if client_id.startswith("https://"):
            text = "No client ID metadata document is fetched; declare this client in the profile's auth.clients"
            raise OAuthError("invalid_client", text, "undeclared_document")
        digits = client_id.removeprefix(_ID_PREFIX)
        is_ours = digits != client_id and digits.isascii() and digits.isdecimal() and len(digits) < 19
        was_issued = is_ours and self._mint.has_issued("client", int(digits))
        raise OAuthError("invalid_client", "Unknown client", "lost_client" if was_issued else "unknown_client")

    def authenticate(self, request: SignInRequest, form: Json, auth: Auth) -> Client:
        """Return the client that a token request is from, or raise OAuthError."""
        client_id, secret, method = single(form, "client_id"), single(form, "client_secret"), "client_secret_post"
        secrets: tuple[str, ...] = () if secret is None else (secret,)
        if request.basic is not None:
            if secret is not None:
                raise OAuthError("invalid_request", "The client authenticated in two ways", "two_authentications")
            ids, secrets, method = spellings(request.basic[0]), spellings(request.basic[1]), "client_secret_basic"
            if client_id not in (None, *ids):
                raise malformed("client_id differs from the one in the Authorization header")
            client_id = client_id or (ids[0] if ids[0] in auth.clients else ids[1])
        if not client_id:
            raise OAuthError("invalid_client", "client_id is missing", "unknown_client")
        client = self.find(client_id, auth)
        if (method if any(secrets) else "none") not in client.auth_methods:
            text = f"This client authenticates with {' or '.join(client.auth_methods)}"
            raise OAuthError("invalid_client", text, "auth_method")
        if client.secret is not None and client.secret not in secrets:
            raise OAuthError("invalid_client", "The client's secret is wrong", "wrong_secret")
        return client

    def register(self, wanted: Any, auth: Auth) -> tuple[Client, Json]:
        """Return the new client, and the answer to its registration. Raise OAuthError."""
        if not isinstance(wanted, dict):
            raise _bad_metadata("The body must be a JSON object, sent as application/json")
        asked_types = _texts(wanted, "grant_types", GRANT_TYPES[:2])
        if not (grant_types := tuple(each for each in asked_types if each in GRANT_TYPES)):
            raise _bad_metadata(f"grant_types must include one of {', '.join(GRANT_TYPES)}")
        uses_code = "authorization_code" in grant_types
        if uses_code and "code" not in _texts(wanted, "response_types", ("code",)):
            raise _bad_metadata("response_types must include code")
        uris = _redirect_uris(wanted, is_required=uses_code)
        method = auth.registers_as or wanted.get("token_endpoint_auth_method") or "client_secret_basic"
        if method not in AUTH_METHODS:
            raise _bad_metadata(f"token_endpoint_auth_method must be one of {', '.join(AUTH_METHODS)}")
        if not isinstance(scope := wanted.get("scope"), str | None):
            raise _bad_metadata("scope must be text, with spaces between the scopes")
        if len(self._registered) >= limits.OAUTH_CLIENTS:
            raise at_limit(limits.OAUTH_CLIENTS, "registered clients")
        number = self._mint.next_number("client")
        secret = None if method == "none" else self._mint.secret("secret", number)
        scopes = frozenset(scope.split()) if scope else None
        client = Client(f"{_ID_PREFIX}{number}", secret, (method,), grant_types, uris, scopes)
        self._registered[client.id] = client
        self.size += sum(each.__sizeof__() * 2 for each in (*uris, *(scopes or ())))
        return client, _registration(client, wanted)


def _of_profile(client_id: str, known: KnownClient) -> Client:
    methods, grant_types = (AUTH_METHODS[1:], GRANT_TYPES) if known.secret else (AUTH_METHODS[:1], GRANT_TYPES[:2])
    return Client(client_id, known.secret or None, methods, grant_types, known.redirect_uris or None)


def _registration(client: Client, wanted: Json) -> Json:
    answer: Json = {"client_id": client.id}
    if client.secret is not None:
        answer |= {"client_secret": client.secret, "client_secret_expires_at": 0}
    answer |= {key: wanted[key] for key in (*_DESCRIPTIVE, "scope") if wanted.get(key) is not None}
    return answer | {
        "redirect_uris": list(client.redirect_uris or ()),
        "grant_types": list(client.grant_types),
        "response_types": ["code"] if "authorization_code" in client.grant_types else [],
        "token_endpoint_auth_method": client.auth_methods[0],
    }


def _redirect_uris(wanted: Json, *, is_required: bool) -> tuple[str, ...]:
    uris = wanted.get("redirect_uris") or []
    is_list = isinstance(uris, list) and all(isinstance(each, str) for each in uris)
    if not is_list or not all(map(redirects.may_be_registered, uris)) or (is_required and not uris):
        text = "redirect_uris must list URIs with no fragment: on loopback, on https, or of an application's own scheme"
        raise OAuthError("invalid_redirect_uri", text, "redirect_uri")
    return tuple(uris)


def _texts(wanted: Json, key: str, default: tuple[str, ...]) -> tuple[str, ...]:
    if (value := wanted.get(key)) is None:
        return default
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise _bad_metadata(f"{key} must be a list of names")
    return tuple(dict.fromkeys(value))


def _bad_metadata(description: str) -> OAuthError:
    return OAuthError("invalid_client_metadata", description, "malformed")
