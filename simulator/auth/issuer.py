"""One issuer's authorization and token endpoints, as OAuth 2.1 has them."""

import base64
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from simulator.auth.clients import GRANT_TYPES, Client, Clients
from simulator.auth.errors import OAuthError, malformed
from simulator.auth.grants import CODE_LIFETIME, Code, Grant, Grants
from simulator.auth.mint import Mint, token_digest
from simulator.auth.requests import FORM, SignInRequest, SignInResponse, required, single
from simulator.journal.entries import SignInEvent, SignInRefusalCause
from simulator.profile.auth import Auth
from simulator.profile.values import SECOND
from simulator.protocol.jsonrpc import Json

# Journals an event, under the name of the rule that led to it, if one did.
Note = Callable[[SignInEvent, str | None], None]

_PKCE_VALUE = re.compile(r"[A-Za-z0-9._~-]{43,128}")


@dataclass(eq=False, repr=False)
class Visit:
    """One request, with what holds for the server at that moment."""

    request: SignInRequest
    auth: Auth
    known_scopes: tuple[str, ...]
    now: int
    note: Note
    # As far as the request has shown them.
    client: Client | None = None
    grant: Grant | None = None

    def note_event(self, rule: str | None = None, **fields: Any) -> None:
        self.note(
            SignInEvent(
                client=self.client.id if self.client else None,
                grant=self.grant.number if self.grant else None,
                **fields,
            ),
            rule,
        )


class Issuer:
    def __init__(self, path: str, mint: Mint, grants: Grants) -> None:
        self.path = path
        self.clients = Clients(mint)
        # The rule that last made it forget its clients.
        self.forgotten_by: str | None = None
        self._mint = mint
        self._grants = grants

    def register(self, visit: Visit) -> SignInResponse:
        visit.client, answer = self.clients.register(visit.request.json, visit.auth)
        visit.note_event(event="registered")
        return SignInResponse(201, answer)

    def authorize(self, visit: Visit) -> SignInResponse:
        """Approve at once. Raise OAuthError only where there is no registered URI to send the error to."""
        request, auth = visit.request, visit.auth
        asked = request.query if request.verb == "GET" else request.form or {}
        visit.client = client = self.clients.find(required(asked, "client_id"), auth)
        redirect_uri = client.redirect_for(single(asked, "redirect_uri"), auth)
        try:
            answer = {"code": self._new_code(visit, client, asked, redirect_uri)}
        except OAuthError as error:
            self.note_refusal(visit, error)
            answer = error.body()
        if isinstance(asked.get("state"), str):
            answer["state"] = asked["state"]
        if auth.iss:
            answer["iss"] = request.addresses.url(self.path)
        return SignInResponse(302, answer, redirect_uri)

    def token(self, visit: Visit) -> SignInResponse:
        if (form := visit.request.form) is None:
            raise malformed(f"The body must be {FORM}")
        auth, grant_type = visit.auth, required(form, "grant_type")
        if grant_type not in GRANT_TYPES:
            raise OAuthError(
                "unsupported_grant_type", f"grant_type must be one of {', '.join(GRANT_TYPES)}", "malformed"
            )
        visit.client = client = self.clients.authenticate(visit.request, form, auth)
        if grant_type not in client.grant_types or (grant_type == "client_credentials" and client.secret is None):
            raise OAuthError("unauthorized_client", f"This client may not use {grant_type}", "grant_type")
        is_for_this_server = _check_resource(visit, form)
        if grant_type == "client_credentials":
            grant = visit.grant = self._grants.new_grant(self.path, client.id, _scopes(visit, client, form))
        else:
            grant = (self._grant_of_code if grant_type == "authorization_code" else self._grant_to_refresh)(visit, form)
        scopes = _narrowed(visit, grant, form) if grant_type == "refresh_token" else grant.scopes
        token = self._grants.new_token(grant, scopes, auth.token_ttl, is_for_this_server=is_for_this_server)
        answer = token_answer(token, scopes, auth)
        if grant.code is not None:
            grant.code.is_used = True
            if auth.refresh_tokens != "none" and "refresh_token" in client.grant_types:
                grant.refreshes += auth.refresh_tokens == "rotate" or not grant.refreshes
                answer["refresh_token"] = self._mint.secret("refresh", grant.number, grant.refreshes)
        visit.note_event(
            event="issued",
            scopes=list(scopes),
            other_audience=not is_for_this_server or None,
            token_digest=token_digest(token),
        )
        return SignInResponse(200, answer)

    def note_refusal(self, visit: Visit, error: OAuthError) -> str | None:
        """Journal a refusal, and return the rule that led to it, if one did."""
        rule = self.forgotten_by if error.cause == "lost_client" else visit.grant.revoked_by if visit.grant else None
        visit.note_event(rule, event="refused", error=error.error, cause=error.cause)
        return rule

    def _new_code(self, visit: Visit, client: Client, asked: Json, redirect_uri: str) -> str:
        single(asked, "state")
        if required(asked, "response_type") != "code":
            raise OAuthError("unsupported_response_type", "response_type must be code", "malformed")
        if "authorization_code" not in client.grant_types:
            raise OAuthError("unauthorized_client", "This client may not use authorization_code", "grant_type")
        challenge = single(asked, "code_challenge") or ""
        if not _PKCE_VALUE.fullmatch(challenge) or single(asked, "code_challenge_method") != "S256":
            raise OAuthError("invalid_request", "code_challenge is required, with code_challenge_method S256", "pkce")
        _check_resource(visit, asked)
        grant = visit.grant = self._grants.new_grant(self.path, client.id, _scopes(visit, client, asked))
        grant.code = Code(challenge, redirect_uri, visit.now + CODE_LIFETIME)
        visit.note_event(event="authorized", scopes=list(grant.scopes))
        return self._mint.secret("code", grant.number)

    def _grant_of_code(self, visit: Visit, form: Json) -> Grant:
        grant, _ = self._presented(visit, "code", required(form, "code"))
        if (code := grant.code) is None:
            raise _invalid_grant("Unknown code", "unknown_grant")
        if not _PKCE_VALUE.fullmatch(verifier := single(form, "code_verifier") or ""):
            raise OAuthError("invalid_request", "code_verifier must be 43 to 128 unreserved characters", "pkce")
        if base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=") != code.challenge:
            raise _invalid_grant("code_verifier does not fit code_challenge", "pkce")
        if single(form, "redirect_uri") not in (None, code.redirect_uri):
            raise _invalid_grant("redirect_uri differs from that of the authorization request", "redirect_uri")
        if code.is_used:
            grant.is_revoked = True
            raise _invalid_grant("The code has been used before, so its grant is revoked", "code_reused")
        if visit.now >= code.expires:
            raise _invalid_grant("The code has expired", "code_expired")
        return grant

    def _grant_to_refresh(self, visit: Visit, form: Json) -> Grant:
        grant, numbers = self._presented(visit, "refresh", required(form, "refresh_token"))
        if numbers[-1] > grant.refreshes:
            raise _invalid_grant("Unknown refresh token", "unknown_grant")
        if numbers[-1] < grant.refreshes:
            grant.is_revoked = True
            raise _invalid_grant("The refresh token has been replaced, so its grant is revoked", "refresh_reused")
        return grant

    def _presented(self, visit: Visit, kind: str, secret: str) -> tuple[Grant, tuple[int, ...]]:
        """Return the live grant that a code or a refresh token is of, and the numbers in that secret."""
        numbers = self._mint.numbers_in(kind, secret)
        if numbers is None or not self._mint.has_issued("grant", numbers[0]):
            raise _invalid_grant("The code or refresh token is unknown", "unknown_grant")
        if (grant := self._grants.by_number.get(numbers[0])) is None:
            raise _invalid_grant("The grant is no longer known", "lost_grant")
        visit.grant = grant
        if grant.issuer_path != self.path:
            raise _invalid_grant("The grant is another issuer's", "other_issuer")
        if grant.is_revoked:
            raise _invalid_grant("The grant is revoked", "revoked")
        if visit.client is None or grant.client_id != visit.client.id:
            raise _invalid_grant("The grant is another client's", "other_client")
        return grant, numbers


def token_answer(token: str, scopes: tuple[str, ...], auth: Auth) -> Json:
    answer = {"access_token": token, "token_type": "Bearer", "expires_in": auth.token_ttl // SECOND}
    return answer | ({"scope": " ".join(scopes)} if scopes else {})


def _check_resource(visit: Visit, asked: Json) -> bool:
    """Return whether the token will be good for this server. Raise OAuthError if its resource is refused."""
    policy, given = visit.auth.resource, asked.get("resource") or []
    resources = given if isinstance(given, list) else [given]
    if policy == "ignored":
        return False
    if not all(map(visit.request.addresses.is_this_server, resources)):
        raise OAuthError("invalid_target", "resource must be this MCP server's URL, with no fragment", "wrong_resource")
    if not resources and policy == "required":
        raise OAuthError("invalid_target", "resource is missing", "no_resource")
    return bool(resources) or policy == "optional"


def _scopes(visit: Visit, client: Client, asked: Json) -> tuple[str, ...]:
    """Return the scopes to grant: the known ones that were asked for, or else those that every request needs."""
    wanted = dict.fromkeys((single(asked, "scope") or "").split())
    known = tuple(scope for scope in visit.known_scopes if scope in wanted)
    is_registered = client.scopes is None or client.scopes.issuperset(wanted)
    if visit.auth.unknown_scopes == "refuse" and not (len(known) == len(wanted) and is_registered):
        raise OAuthError("invalid_scope", "A scope is not advertised, or was not registered", "scope")
    return known or visit.auth.scopes


def _narrowed(visit: Visit, grant: Grant, form: Json) -> tuple[str, ...]:
    """Return the scopes of a refreshed token, which can never be more than its grant's."""
    wanted = set((single(form, "scope") or "").split())
    if visit.auth.unknown_scopes == "ignore":
        wanted.intersection_update(visit.known_scopes)
    if not wanted.issubset(grant.scopes):
        raise OAuthError("invalid_scope", "A refresh cannot widen the grant's scope", "widened_scope")
    return tuple(scope for scope in grant.scopes if scope in wanted) or grant.scopes


def _invalid_grant(description: str, cause: SignInRefusalCause) -> OAuthError:
    return OAuthError("invalid_grant", description, cause)
