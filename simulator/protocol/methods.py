"""Tables of MCP methods: the capability that each needs, and the parameter that names its subject."""

from typing import Any

from simulator.protocol.jsonrpc import Json

# The server capability that each method needs, and the flag within it, if any.
CAPABILITY: dict[str, tuple[str, str | None]] = {
    "tools/list": ("tools", None),
    "tools/call": ("tools", None),
    "resources/list": ("resources", None),
    "resources/templates/list": ("resources", None),
    "resources/read": ("resources", None),
    "resources/subscribe": ("resources", "subscribe"),
    "resources/unsubscribe": ("resources", "subscribe"),
    "prompts/list": ("prompts", None),
    "prompts/get": ("prompts", None),
    "logging/setLevel": ("logging", None),
    "completion/complete": ("completions", None),
}

# The parameter that says which tool, prompt or resource a message is about.
SUBJECT = {
    "tools/call": "name",
    "prompts/get": "name",
    "resources/read": "uri",
    "resources/subscribe": "uri",
    "resources/unsubscribe": "uri",
    "notifications/resources/updated": "uri",
}

# The requests that a server can send to a client. Each key but `ping` is also a client capability.
QUESTIONS = {
    "sampling": "sampling/createMessage",
    "elicitation": "elicitation/create",
    "roots": "roots/list",
    "ping": "ping",
}

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")


def advertises(capabilities: Json, capability: str, flag: str | None = None) -> bool:
    settings = capabilities.get(capability)
    if flag is None:
        return settings is not None
    return isinstance(settings, dict) and settings.get(flag) is True


def is_safe_to_repeat(tool: Json) -> bool:
    """Return whether a tool's annotations say that it is read-only or idempotent."""
    hints = tool.get("annotations")
    return isinstance(hints, dict) and True in (hints.get("readOnlyHint"), hints.get("idempotentHint"))


def subject_of(method: str | None, params: Any) -> str | None:
    """Return the name or URI of the tool, prompt or resource that a message is about, or None."""
    subject = params.get(SUBJECT.get(method or "")) if isinstance(params, dict) else None
    return subject if isinstance(subject, str) else None
