"""Parses YAML or JSON into located data.

Built on the parser's events rather than PyYAML's constructors: those follow YAML 1.1 (`no` is false,
`2025-11-25` is a date), keep the last of two equal keys, and recurse without bound.
"""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

import yaml

from simulator import limits
from simulator.profile.located import LocatedDict, LocatedList, ProfileError

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_KEYWORDS = {"": None, "~": None} | {
    change_case(word): value
    for word, value in (("null", None), ("true", True), ("false", False))
    for change_case in (str.lower, str.title, str.upper)
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99})")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
# What YAML 1.2 and JSON allow, and the parser refuses or takes for a line end: certain characters, and the escapes of
# surrogates. `\\` is matched only so that it is not taken to start an escape.
_MISREAD = r"\\\\|\\(u[dD][89a-fA-F][0-9a-fA-F]{2})|([\x7f-\x9f\u2028\u2029\ufffe\uffff])"
_NON_FINITE = {".nan", ".NaN", ".NAN", "NaN"} | {
    sign + word for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF", "Infinity")
}

# For a line with a syntax error: a pattern, and a better explanation than the parser's.
_COMMON_MISTAKES = (
    (r"^ *\t", "YAML is indented with spaces, not tabs"),
    (r"^ *\xa0|:\xa0", "this line has a no-break space, as from a web page, where YAML needs a plain one"),
    (r"^```", "remove the Markdown fence"),
    (r"(?:^\s*|[,{\[]\s+)/(?:/|\*\s)", "a comment starts with `#`, not `//` or `/*`"),
)


class _MergeKey(str):
    """An unquoted `<<`. In quotes, as in JSON, it is a key like any other."""


_MERGE = _MergeKey("<<")


class WrittenNumber(float):
    """A float that keeps its source text, so that `version: 1.10` does not become "1.1" where text is wanted."""

    source_text: str

    def __str__(self) -> str:
        return self.source_text


def scalar(text: str) -> Any:
    """Convert unquoted text to None, a boolean or a number. Return any other text unchanged."""
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(number := WrittenNumber(text)):
        number.source_text = text
        return number
    return text


def _looks_like_number(text: str) -> bool:
    """Return whether unquoted text that `scalar` left as it is would be a number to YAML, JavaScript or Python."""
    return text in _NON_FINITE or _DECIMAL.fullmatch(text) is not None


def decode_text(data: bytes, source: str) -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and normalize line ends. Raise ProfileError at the first invalid byte."""
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = f"byte 0x{error.object[error.start]:02x} is not valid here; save the file as UTF-8"
        raise ProfileError(f"{source}:{line}", cause) from None


def parse(text: str, source: str, notes: list[str] | None = None, *, first_line: int = 1) -> Any:
    """Parse one document into located data, or raise ProfileError.

    `source` is the file's name in locations. `notes` gains a line for each value that may not be what was meant.
    """
    shield = _Shield(text.replace("\t", " ") if "\t" in text and _is_json(text) else text)
    builder = _Builder(source, first_line, [] if notes is None else notes)
    try:
        for event in yaml.parse(shield.text, Loader=_LOADER):
            if isinstance(event, yaml.ScalarEvent) and shield.mark in event.value:
                event.value = shield.restore(event.value, has_escapes=event.style == '"')
            builder.handle(event)
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, source, first_line) from None
    except yaml.reader.ReaderError as error:
        line = shield.text.encode().count(b"\n", 0, error.position) + first_line
        raise ProfileError(f"{source}:{line}", "a control character is not allowed here") from None
    return builder.root


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


class _Shield:
    """Hides from the parser what it would misread, behind a private-use character that the text does not have."""

    def __init__(self, text: str) -> None:
        self.text, self.mark = text, "\ud800"
        if text.isascii() and "\\u" not in text and "\x7f" not in text:
            return
        taken = {*re.findall("[\U000f0000-\U0010ffff]", text)}
        taken |= {chr(int(code, 16)) for code in re.findall(r"\\U(00(?:0[fF]|10)[0-9a-fA-F]{4})", text)}
        self.mark = next((chr(code) for code in range(0xF0000, 0x110000) if chr(code) not in taken), "\ue000")
        self.text = re.sub(_MISREAD, self._hide, text)

    def _hide(self, match: re.Match[str]) -> str:
        if match[2]:
            return f"{self.mark}x{ord(match[2]):04x}"
        return self.mark + match[1] if match[1] else match[0]

    def restore(self, value: str, *, has_escapes: bool) -> str:
        """Put back what was hidden in a scalar. Half a surrogate pair becomes U+FFFD, as in a client's message."""

        def shown(match: re.Match[str]) -> str:
            return chr(int(match[2], 16)) if match[1] == "x" or has_escapes else f"\\u{match[2]}"

        restored = re.sub(f"{self.mark}([ux])(....)", shown, value)
        return restored.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _syntax_error(error: yaml.MarkedYAMLError, text: str, source: str, first_line: int) -> ProfileError:
    mark = error.problem_mark or error.context_mark
    lines = text.split("\n")
    index = min(mark.line if mark else 0, len(lines) - 1)
    cause = " ".join(part for part in (error.problem, error.context) if part)
    if "flow" in cause and "${" in lines[index]:
        cause = 'inside {...} or [...] a look-up needs quotes: "${name}"'
    # The parser may notice a mistake only on the next line, and a comment above JSON only at the first key.
    for number in (0 if text.startswith("/") else max(0, index - 1), index):
        for pattern, explanation in _COMMON_MISTAKES:
            if re.search(pattern, lines[number]):
                return ProfileError(f"{source}:{number + first_line}", explanation)
    return ProfileError(f"{source}:{index + first_line}", cause)


@dataclass
class _OpenCollection:
    """A mapping or list whose end has not been parsed yet."""

    node: LocatedDict | LocatedList
    anchor: str | None
    weight_before: int
    height: int = 1
    # A key that is waiting for its value, with its location.
    key: tuple[str, str] | None = None
    # The value of `<<`, which is merged in when the mapping ends.
    merged: Any = None


class _Builder:
    """Builds located data from the parser's events.

    Aliases can make a small file expand hugely, so each value has a `weight` (the number of values in it, with long
    text counting extra) and a `height` (its nesting), which count towards the limits at every use.
    """

    def __init__(self, source: str, first_line: int, notes: list[str]) -> None:
        self.root: Any = None
        self._first_line = first_line
        self._notes = notes
        self._source = source
        self._open: list[_OpenCollection] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._weight = 0

    def handle(self, event: Any) -> None:
        where = f"{self._source}:{event.start_mark.line + self._first_line}"
        if getattr(event, "tag", None) not in (None, "!", "tag:yaml.org,2002:str"):
            raise ProfileError(where, f"the tag {event.tag} is not supported: a profile is plain data")
        if isinstance(event, yaml.ScalarEvent):
            is_plain = not event.style and event.tag is None and not self._wants_key()
            value = scalar(event.value) if is_plain else event.value
            if is_plain and isinstance(value, str) and _looks_like_number(value):
                self._notes.append(f"{where}: note: `{value[:40]}` is no number that JSON can carry, so it is text")
            if value == "<<" and not event.style and self._wants_key():
                value = _MERGE
            weight = 1 + len(event.value) // 64
            self._check_limits(weight, 0, where)
            self._attach(value, event.anchor, weight, 0, where)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ProfileError(
                    where, f"the alias *{event.anchor} must come after the whole value that &{event.anchor} marks"
                )
            value, weight, height = self._anchors[event.anchor]
            self._check_limits(weight, height, where)
            self._attach(value, None, weight, height, where)
        elif isinstance(event, yaml.CollectionStartEvent):
            node = LocatedDict(where) if isinstance(event, yaml.MappingStartEvent) else LocatedList(where)
            self._open.append(_OpenCollection(node, event.anchor, self._weight))
            self._check_limits(1, 0, where)
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self._open.pop()
            if isinstance(done.node, LocatedDict) and done.merged is not None:
                _merge_keys(done.node, done.merged)
            weight = self._weight - done.weight_before
            self._attach(done.node, done.anchor, weight, done.height, done.node.where)
        elif isinstance(event, yaml.DocumentStartEvent) and self.root is not None:
            raise ProfileError(where, "a profile is one YAML document, and a second begins here")

    def _wants_key(self) -> bool:
        return bool(self._open) and isinstance(self._open[-1].node, dict) and self._open[-1].key is None

    def _check_limits(self, weight: int, height: int, where: str) -> None:
        """Add to the document's weight. Raise ProfileError if it is now too large or too deeply nested."""
        self._weight += weight
        if self._weight > limits.PROFILE_VALUES:
            cause = f"more than {limits.PROFILE_VALUES:,} values, counting each use of an alias"
            raise ProfileError(where, cause)
        if len(self._open) + height > limits.PROFILE_NESTING:
            raise ProfileError(where, f"nested more than {limits.PROFILE_NESTING} deep")

    def _attach(self, value: Any, anchor: str | None, weight: int, height: int, where: str) -> None:
        """Put a completed value in its parent, as an item, a key or a key's value."""
        if anchor:
            self._anchors[anchor] = (value, weight, height)
        if not self._open:
            self.root = value
            return
        parent = self._open[-1]
        parent.height = max(parent.height, height + 1)
        if isinstance(parent.node, LocatedList):
            parent.node.put(value, where)
        elif parent.key is None:
            if not isinstance(value, str):
                raise ProfileError(where, "a key must be text")
            if value in parent.node:
                raise ProfileError(where, f"duplicate key `{value}`, first at {parent.node.places[value]}")
            parent.key = (value, where)
        else:
            (key, key_place), parent.key = parent.key, None
            if key is _MERGE:
                parent.merged = value
            else:
                parent.node.put(key, value, key_place)


def _merge_keys(mapping: LocatedDict, merged: Any) -> None:
    for source in merged if isinstance(merged, list) else [merged]:
        if not isinstance(source, LocatedDict):
            raise ProfileError(mapping.where, "`<<` takes a mapping or a list of mappings")
        for key, value in source.items():
            if key not in mapping:
                mapping.put(key, value, source.places[key])
