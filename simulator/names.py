"""Names that users type: matching them against wildcards, and suggesting the one that was meant."""

from collections.abc import Iterable

# Where the control API's token is kept. An upstream is given neither.
CA_FILE_VARIABLE = "MCP_SIMULATOR_CA_FILE"
TOKEN_VARIABLE = "MCP_SIMULATOR_TOKEN"
TOKEN_COOKIE = "mcp_simulator_token"


def closest(name: str, known: Iterable[str], likeness: float = 0.6) -> str | None:
    """Return the known name that is most like `name`, or None if none is alike enough."""
    from difflib import get_close_matches

    return next(iter(get_close_matches(name[:100], sorted(known), n=1, cutoff=likeness)), None)


def suggest(name: str, known: Iterable[str]) -> str:
    """Return the end of an error message about a name that is not among `known`."""
    choices = sorted(set(known))
    if meant := closest(name, choices):
        return f"; did you mean `{meant}`?"
    if 0 < len(choices) <= 24:
        return f"; choose from {', '.join(choices)}"
    return ""


def matches_glob(patterns: tuple[str, ...], text: str | None) -> bool:
    """Return whether any pattern fits. Only `*` is special, since URIs and tool names hold `?` and brackets."""
    return text is not None and any(_fits(pattern, text) for pattern in patterns)


def _fits(pattern: str, text: str) -> bool:
    if "*" not in pattern:
        return pattern == text
    first, *middle, last = pattern.split("*")
    position = len(first) if text.startswith(first) else -1
    for piece in middle:
        if position < 0 or (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return 0 <= position <= len(text) - len(last) and text.endswith(last)
