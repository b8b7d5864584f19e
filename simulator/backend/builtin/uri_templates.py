"""Matches a URI against an RFC 6570 template, which is the reverse of what the RFC defines.

One regex for the whole template would try every way of sharing the URI among the variables. This finds, from the end,
where each part can start, and then chooses among those places in one pass.
"""

import re
from bisect import bisect_left
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from simulator.protocol.jsonrpc import Json

# For each operator: what comes before its first variable and before each later one, and what ends a value.
_POSITIONAL = {
    "": ("", ",", "/?#"),
    "+": ("", ",", "\n"),
    "#": ("#", ",", "\n"),
    ".": (".", ".", "/?#."),
    "/": ("/", "/", "/?#"),
}
# These give `name=value` pairs, in any order. Each has the characters that part pairs, and those that end them all.
_NAMED = {"?": ("?&", "#"), "&": ("?&", "#"), ";": (";", "/?#")}


class _Variable(NamedTuple):
    name: str
    is_exploded: bool
    # From a `:N` modifier.
    longest: int | None


class _Part(NamedTuple):
    """Literal text, one variable, or a run of named ones."""

    # Matches as far as the part can reach. It may also end anywhere sooner, past its first `shortest` characters.
    reach: re.Pattern[str]
    shortest: int
    is_optional: bool = False
    variables: tuple[_Variable, ...] = ()
    # The text before a variable's value, or the characters that part named ones.
    lead: str = ""
    is_named: bool = False


def match_template(template: str, uri: str) -> Json | None:
    """Return the variables that the URI gives values to, or None if it does not fit."""
    if not uri.startswith(template.partition("{")[0]):
        return None
    parts = _parse(template)
    # For each part: where the rest can go on after it, and those of them at which an optional part is then present.
    continuations: list[tuple[list[int], set[int]]] = []
    fitting, preferred = [len(uri)], set[int]()
    for part in reversed(parts):
        continuations.append((fitting, preferred))
        starts = {start for start in range(len(uri)) if _ends(part, uri, start, fitting, 1)}
        preferred = starts | preferred if part.is_optional else set()
        fitting = sorted(starts.union(fitting if part.is_optional else ()))
    if fitting[:1] != [0]:
        return None
    variables: Json = {}
    start = 0
    for part, (fitting, preferred) in zip(parts, reversed(continuations), strict=True):
        if ends := _ends(part, uri, start, fitting, len(fitting)):
            # A value is as long as it can be, short of swallowing an optional part such as `{?query}` or `{.ext}`.
            end = next((each for each in ends if each in preferred), ends[-1])
            if not _read(part, uri[start:end], variables):
                return None
            start = end
    return variables


def _ends(part: _Part, uri: str, start: int, fitting: list[int], most: int) -> list[int]:
    """Return the first few of the fitting places at which the part can end, if it begins at `start`."""
    first = bisect_left(fitting, start + part.shortest)
    if not (candidates := fitting[first : first + most]):
        return []
    reached = part.reach.match(uri, start, candidates[-1])
    return [end for end in candidates if end <= reached.end()] if reached else []


def _read(part: _Part, text: str, values: Json) -> bool:
    """Add the part's variables to the values, and return False if the text names one that the part lacks."""
    if not part.is_named:
        for variable in part.variables:
            if variable.longest is None or variable.name not in values:
                values[variable.name] = unquote(text.removeprefix(part.lead))
        return True
    by_name = {variable.name: variable for variable in part.variables}
    exploded = next((variable for variable in part.variables if variable.is_exploded), None)
    for pair in filter(None, text[1:].split(part.lead[-1])):
        name, value = (unquote(each) for each in pair.partition("=")[::2])
        held: Any
        if name in by_name and not by_name[name].is_exploded:
            values[name] = value
        elif name in by_name and isinstance(held := values.setdefault(name, []), list):
            held.append(value)
        elif exploded is not None and isinstance(held := values.setdefault(exploded.name, {}), dict):
            held[name] = value
        else:
            return False
    return True


@lru_cache(maxsize=1024)
def _parse(template: str) -> tuple[_Part, ...]:
    parts: list[_Part] = []
    for index, piece in enumerate(re.split(r"\{([^{}]*)\}", template)):
        if index % 2 == 0:
            parts += [_Part(re.compile(re.escape(piece)), len(piece))] if piece else []
            continue
        operator = piece[:1] if piece[:1] in _POSITIONAL or piece[:1] in _NAMED else ""
        variables = tuple(map(_variable, piece.removeprefix(operator).split(",")))
        if operator in _POSITIONAL:
            parts += [_positional(operator, variables, position) for position in range(len(variables))]
            continue
        marks, stops = _NAMED[operator]
        if parts and parts[-1].is_named and parts[-1].lead == marks:
            variables = parts.pop().variables + variables
        parts.append(_Part(re.compile(f"[{marks}][^{stops}]*"), 1, True, variables, marks, is_named=True))
    return tuple(parts)


def _variable(written: str) -> _Variable:
    if prefixed := re.fullmatch(r"(.+):([1-9][0-9]{0,3})", written):
        return _Variable(prefixed[1], False, int(prefixed[2]))
    return _Variable(written.removesuffix("*"), written.endswith("*"), None)


def _positional(operator: str, variables: tuple[_Variable, ...], position: int) -> _Part:
    first_lead, separator, stops = _POSITIONAL[operator]
    variable, lead = variables[position], separator if position else first_lead
    if variable.is_exploded:
        # By the RFC a plain `{path*}` has no slashes, but servers use it to mean the rest of a path.
        stops = stops.replace(separator if operator else "/", "")
    character = f"[^{stops}]"
    if variable.longest is None:
        value = f"{character}*"
    else:
        value = f"(?:%[0-9a-fA-F]{{2}}(?:%[89abAB][0-9a-fA-F])*|{character}){{0,{variable.longest}}}"
    return _Part(re.compile(re.escape(lead) + value), 1, bool(lead), (variable,), lead)
