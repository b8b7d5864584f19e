"""A refusal by the authorization server."""

from simulator.journal.entries import SignInRefusalCause
from simulator.protocol.jsonrpc import Json

_STATUS = {"invalid_client": 401, "temporarily_unavailable": 503}


class OAuthError(Exception):
    def __init__(self, error: str, description: str, cause: SignInRefusalCause, status: int | None = None) -> None:
        """`error` is the RFC's code. `description` is our own text, and never repeats a client's."""
        super().__init__(description)
        self.error = error
        self.description = description
        self.cause = cause
        self.status = status or _STATUS.get(error, 400)

    def body(self) -> Json:
        return {"error": self.error, "error_description": self.description}


def malformed(description: str, status: int | None = None) -> OAuthError:
    return OAuthError("invalid_request", description, "malformed", status)


def at_limit(limit: int, what: str) -> OAuthError:
    return OAuthError("temporarily_unavailable", f"The simulator's limit of {limit} {what} is reached", "limit")
