"""Reads a server's lists from what a terminal showed: JSON, an HTTP response, an event stream, a Python dict."""

import json
import re
from typing import Any

from simulator.profile.located import LocatedDict, ProfileError, locate
from simulator.profile.pasted import unwrap
from simulator.profile.reading import parse

# `curl -i` prints the response's head, and `curl -v` marks its own lines.
_HTTP_HEAD = r"(?m)^HTTP/[0-9.]+ [0-9]{3}.*(?:\n[\w-]+:.*)*"
_CURL_REMARK = r"(?m)^(?:[*<>](?: .*)?|[{}] \[[0-9]+ bytes data\])$"
# All of a server-sent event but its data.
_EVENT_FRAMING = r"(?m)^(?:data:|(?:event|id|retry)?:.*)"
_GAP = r"[\s\ufeff]*"
_PYTHON_LITERAL = r"[\s\[]*\{\s*'"
_PYTHON_OBJECT = r"\s*(?:meta=|\[?[A-Z]\w+\(\s*\w+=)"


def read_saved_lists(text: str, source: str, notes: list[str]) -> LocatedDict:
    """Return the lists in a saved reply, result, dump or bare list, as `unwrap` does. Raise ProfileError if none.

    `source` is the file's name in locations. `notes` gains a line for whatever may not be what was meant.
    """
    if re.match(_PYTHON_OBJECT, text):
        raise ProfileError(f"{source}:1", "this is how Python prints an object; save its `model_dump_json()` instead")
    values = _python_literal(text, source) or _json_values(text, source, notes) or [parse(text, source, notes)]
    return unwrap(values, f"{source}:1", notes)


def is_printout(text: str) -> bool:
    """Return whether text that is no valid profile looks like a program's output, rather than a profile with a slip."""
    if re.match(_PYTHON_OBJECT, text):
        return True
    if re.match(_PYTHON_LITERAL, text):
        return re.search(r"'(?:inputSchema|input_schema|nextCursor|next_cursor|jsonrpc)':", text) is not None
    body = _without_framing(text).strip()
    if not body.startswith(("{", "[")):
        return False
    # Either there was framing round the JSON, or one value follows another.
    return body != text.strip() or re.search(r"[}\]]\n[\n\ufeff]*[{\[]", body) is not None


def _without_framing(text: str) -> str:
    """Blank out whatever HTTP, curl and event streams put round a message, keeping the line numbers."""
    body = re.sub(_HTTP_HEAD, lambda head: "\n" * head[0].count("\n"), text)
    return re.sub(_EVENT_FRAMING, "", re.sub(_CURL_REMARK, "", body))


def _json_values(text: str, source: str, notes: list[str]) -> list[Any] | None:
    """Return each of the JSON values in the text as located data, or None if it may be YAML."""
    body, gap = _without_framing(text), re.compile(_GAP)
    values: list[Any] = []
    position, line = 0, 1
    while (skipped := gap.match(body, position)) and (start := skipped.end()) < len(body):
        try:
            _, end = json.JSONDecoder().raw_decode(body, start)
        except json.JSONDecodeError as error:
            if not values and (body == text or body[start] not in "{["):
                return None
            if body[start] not in "{[":
                # After a lone value it may be a YAML comment.
                if body == text and len(values) == 1:
                    return None
                raise ProfileError(f"{source}:{error.lineno}", "remove this text from after the JSON") from None
            raise ProfileError(f"{source}:{error.lineno}", f"this reply is not whole JSON: {error.msg}") from None
        except (ValueError, RecursionError):
            return None
        if body[start] not in "{[":
            return None
        line += body.count("\n", position, start)
        values.append(parse(body[start:end], source, notes, first_line=line))
        line, position = line + body.count("\n", start, end), end
    return values


def _python_literal(text: str, source: str) -> list[Any] | None:
    """Return the dict or list that Python printed, or None. YAML would take its `None` and backslashes for text."""
    if not re.match(_PYTHON_LITERAL, text):
        return None
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if "AnyUrl(" not in text:
            return None
        cause = "this dict holds Python objects; save the result's `model_dump_json()` instead"
        raise ProfileError(f"{source}:1", cause) from None
    return [locate(value, source)]
