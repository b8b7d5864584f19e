"""Decides whether an MCP request's token lets it in, and words the challenge if not."""

from dataclasses import dataclass
from typing import Any

from simulator.auth.grants import AccessToken
from simulator.journal.entries import TokenState
from simulator.names import matches_glob
from simulator.profile.auth import Auth

_DESCRIPTIONS: dict[TokenState, str] = {
    "missing": "Sign in, and send the token as Authorization: Bearer",
    "unknown": "The token is unknown",
    "lost": "The token is no longer known",
    "expired": "The token has expired",
    "revoked": "The token is revoked",
    "other_issuer": "The token is from another authorization server",
    "other_audience": "The token is for another server",
    "insufficient_scope": "The token lacks a scope",
}


@dataclass(frozen=True, slots=True)
class TokenVerdict:
    state: TokenState
    token: AccessToken | None = None
    # The scopes to name in the challenge.
    scopes: tuple[str, ...] = ()
    # The rule that the refusal goes back to, if there is one.
    rule: str | None = None

    @property
    def is_refusal(self) -> bool:
        return self.state in _DESCRIPTIONS

    @property
    def status(self) -> int:
        return 403 if self.state == "insufficient_scope" else 401

    @property
    def description(self) -> str:
        return _DESCRIPTIONS[self.state]

    def challenge(self, resource_metadata: str | None) -> str:
        """Return the value of `WWW-Authenticate`. A request that had no token gets no error code."""
        error = None if self.state == "missing" else "invalid_token" if self.status == 401 else self.state
        parameters = {
            "error": error,
            "error_description": error and self.description,
            "scope": " ".join(self.scopes),
            "resource_metadata": resource_metadata,
        }
        given = ", ".join(f'{name}="{value}"' for name, value in parameters.items() if value)
        return f"Bearer {given}" if given else 'Bearer realm="mcp"'


def bearer_token(headers: dict[str, str]) -> str | None:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def scopes_needed(body: Any, auth: Auth, tool_scopes: dict[str, tuple[str, ...]]) -> tuple[str, ...] | None:
    """Return the scopes that a message or a batch needs, or None if it needs no token."""
    messages = [each for each in (body if isinstance(body, list) else [body]) if isinstance(each, dict)]
    needed: list[str] = []
    for message in messages:
        if message.get("method") == "tools/call" and isinstance(params := message.get("params"), dict):
            needed += tool_scopes.get(str(params.get("name")), ())
    methods = (each["method"] for each in messages if isinstance(each.get("method"), str))
    if auth.protects is not None and not needed and not any(matches_glob(auth.protects, each) for each in methods):
        return None
    return tuple(dict.fromkeys((*auth.scopes, *needed)))
