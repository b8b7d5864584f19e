"""The words for the entries about signing in."""

from typing import Any
from urllib.parse import parse_qsl

from simulator.journal.entries import Received, Sent, SignInEvent

# In the order in which they are shown. The rest would only crowd a line.
_ASKED = ("grant_type", "code", "refresh_token", "client_id", "client_name", "scope")
_ANSWERED = ("resource", "issuer", "client_id", "access_token", "refresh_token", "scope")
_CALLED_BACK = ("code", "iss", "state")


def request_words(entry: Received) -> str:
    return " ".join(filter(None, (entry.path, _pairs(entry.form or entry.json or entry.query, _ASKED))))


def response_words(entry: Sent) -> str:
    if location := _location(entry):
        address, _, query = location.partition("?")
        told = dict(parse_qsl(query))
        return " ".join(filter(None, (_error_words(told), _pairs(told, _CALLED_BACK), f"to {address}")))
    return _error_words(entry.message) or _pairs(entry.message, _ANSWERED) or entry.raw or ""


def redirects_with_error(entry: Sent) -> bool:
    return "error" in dict(parse_qsl(_location(entry).partition("?")[2]))


def _location(entry: Sent) -> str:
    return (entry.headers or {}).get("location", "")


def _error_words(content: Any) -> str:
    if not isinstance(content, dict) or "error" not in content:
        return ""
    return ": ".join(str(content[key]) for key in ("error", "error_description") if key in content)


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
