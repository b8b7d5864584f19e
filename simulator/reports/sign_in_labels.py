"""The words for the entries about signing in."""

from typing import Any

from simulator.journal.entries import Received, Sent, SignInEvent

# In the order in which they are shown. The rest would only crowd a line.
_ASKED = ("grant_type", "client_id", "client_name", "code", "refresh_token", "scope")
_ANSWERED = ("error", "error_description", "resource", "issuer", "client_id", "access_token", "refresh_token", "scope")


def request_words(entry: Received) -> str:
    return " ".join(filter(None, (entry.path, _pairs(entry.form or entry.json or entry.query, _ASKED))))


def response_words(entry: Sent) -> str:
    if location := (entry.headers or {}).get("location"):
        return f"to {location}"
    return _pairs(entry.message, _ANSWERED) or entry.raw or ""


def event_words(entry: SignInEvent) -> str:
    scopes = f" for {' '.join(entry.scopes)}" if entry.scopes else ""
    audience = ", for another server" if entry.other_audience else ""
    return {
        "registered": f"{entry.client} is registered",
        "authorized": f"grant {entry.grant} is given to {entry.client}{scopes}",
        "issued": f"a token of grant {entry.grant} is issued{scopes}{audience}",
    }.get(entry.event, f"refused: {entry.cause}")


def _pairs(content: Any, names: tuple[str, ...]) -> str:
    return " ".join(f"{name}={content[name]}" for name in names if name in content) if isinstance(content, dict) else ""
