"""Reading messages and headers whose parts may be of any type: clients have bugs, and rules edit replies."""

from typing import Any

from simulator.journal.redaction import CREDENTIAL_HEADERS
from simulator.protocol.jsonrpc import Json

SESSION_HEADER = "mcp-session-id"
VERSION_HEADER = "mcp-protocol-version"
LAST_EVENT_ID = "last-event-id"
LIST_METHODS = ("tools/list", "resources/list", "resources/templates/list", "prompts/list")
_CREDENTIALS = sorted(CREDENTIAL_HEADERS)


def as_object(value: Any) -> Json:
    """Return the value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def as_strings(value: Any) -> list[str]:
    """Return the strings in a JSON array, and none for any other value."""
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def credential_in(headers: Json) -> str | None:
    """Return what stands in the journal for a request's `Authorization`, or else for its first other credential.

    Not every redacted header is one: a signature or a CSRF token may differ in each request of one user.
    """
    credential = next(filter(None, map(headers.get, _CREDENTIALS)), None)
    return credential if isinstance(credential, str) else None


def listened_uris(message: Json) -> list[str]:
    """Return the URIs in a `subscriptions/listen`, or in its acknowledgement."""
    return as_strings(as_object(as_object(message.get("params")).get("notifications")).get("resourceSubscriptions"))


def tools_by_name(result: Json) -> dict[str, Json]:
    """Return the definitions in a `tools/list` result, leaving out any that has no name."""
    tools = result.get("tools")
    if not isinstance(tools, list):
        return {}
    return {tool["name"]: tool for tool in tools if isinstance(as_object(tool).get("name"), str)}
