"""`${...}` look-ups.

Parameters are filled in once, on loading. A string with any other look-up becomes a `Template`, and
only a Template is ever expanded: text from a client is a plain `str`, so it stays text.
"""

import re
from collections.abc import Callable
from typing import Any, TypeAlias

from simulator import limits
from simulator.profile.located import LocatedDict, LocatedList, ProfileError, suggest
from simulator.profile.paths import Path, parse_path
from simulator.protocol.jsonrpc import encode

Lookup: TypeAlias = Callable[[Path], Any]

SOURCES = ("request", "fake", "answer", "uri", "http", "session", "occurrence")
_LOOKUP = re.compile(r"\$\$\{|\$\{([^{}]*)\}")
_PROSE = frozenset({"summary", "description", "lesson"})
_DEFINITIONS = frozenset({"tools", "resources", "prompts"})


class Template(str):
    parts: list[str | Path]

    def expand(self, lookup: Lookup) -> Any:
        parts = self.parts
        if len(parts) == 1 and isinstance(parts[0], tuple):
            return lookup(parts[0])
        return "".join(part if isinstance(part, str) else as_text(lookup(part)) for part in parts)


def as_text(value: Any) -> str:
    if isinstance(value, str | float):
        return str(value)
    return "" if value is None else encode(value).decode()


def render(value: Any, lookup: Lookup) -> Any:
    """A plain copy of `value` with its look-ups made."""
    if isinstance(value, Template):
        return value.expand(lookup)
    if isinstance(value, dict):
        return {key: render(child, lookup) for key, child in value.items()}
    if isinstance(value, list):
        return [render(child, lookup) for child in value]
    return float(value) if isinstance(value, float) else value


def has_lookups(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(has_lookups, value.values()))
    if isinstance(value, list):
        return any(map(has_lookups, value))
    return isinstance(value, Template)


class Filler:
    """Copies located data, filling in parameters and marking the look-ups that must wait for a message."""

    def __init__(self, params: LocatedDict) -> None:
        self._params = params
        self._filled_bytes = 0

    def fill(self, value: Any, where: str, *, lenient: bool = False) -> tuple[Any, str]:
        """Returns the value and its place. Where `lenient`, an unknown `${name}` is left as written."""
        if isinstance(value, LocatedDict):
            mapping = LocatedDict(value.where)
            for key, child in value.items():
                # Prose, and lists pasted from a real server, may mention `${HOME}` and mean nothing by it.
                is_foreign = key in _PROSE or (key in _DEFINITIONS and isinstance(child, list))
                is_lenient = (lenient or is_foreign) and key not in ("result", "do")
                place = value.places[key]
                name = as_text(self._fill_text(key, place, True)[0]) if "${" in key else key
                mapping.put(name, *self.fill(child, place, lenient=is_lenient))
            return mapping, where
        if isinstance(value, LocatedList):
            items = LocatedList(value.where)
            for index, child in enumerate(value):
                items.put(*self.fill(child, value.places[index], lenient=lenient))
            return items, where
        if type(value) is str and "${" in value:
            return self._fill_text(value, where, lenient)
        return value, where

    def _fill_text(self, text: str, where: str, lenient: bool) -> tuple[Any, str]:
        if (alone := _LOOKUP.fullmatch(text)) and alone[1] in self._params:
            return self._param(alone[1], where), f"{where} (from {self._params.places[alone[1]]})"
        parts: list[str | Path] = []
        end = 0
        for match in _LOOKUP.finditer(text):
            parts += [text[end : match.start()], *self._parts_of(match, where, lenient)]
            end = match.end()
        parts = [part for part in (*parts, text[end:]) if part]
        if all(isinstance(part, str) for part in parts):
            return "".join(map(str, parts)), where
        template = Template("".join(p if isinstance(p, str) else "${" + ".".join(p) + "}" for p in parts))
        template.parts = parts
        return template, where

    def _parts_of(self, match: re.Match[str], where: str, lenient: bool) -> list[str | Path]:
        expression = match[1]
        if expression is None:
            return ["${"]
        if expression in self._params:
            value = self._param(expression, where)
            return value.parts if isinstance(value, Template) else [as_text(value)]
        source = expression.partition(".")[0]
        if source in SOURCES:
            try:
                return [_checked(parse_path(expression))]
            except ValueError as error:
                raise ProfileError(where, str(error)) from None
        if lenient:
            return [match[0]]
        hint = suggest(source, [*self._params, *SOURCES])
        raise ProfileError(where, f"unknown parameter `{match[0]}`{hint} (`$${{` is a literal `${{`)")

    def _param(self, name: str, where: str) -> Any:
        value = self._params[name]
        self._filled_bytes += len(repr(value))
        if self._filled_bytes > limits.PROFILE_BYTES:
            raise ProfileError(where, f"parameters expand to more than {limits.PROFILE_BYTES:,} bytes")
        return value


def _checked(path: Path) -> Path:
    if path[0] == "fake":
        from simulator.profile import fake

        fake.check_provider(".".join(path[1:]))
    return path
