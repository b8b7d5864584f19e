"""Reads `WWW-Authenticate`, which may list several schemes, and have commas and anything else inside quotes."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
# A parameter, or else a bare word: a scheme, or a `token68` such as Negotiate has. Servers leave URLs unquoted too.
_PART = re.compile(rf'({_TOKEN})[ \t]*=[ \t]*(?:"((?:[^"\\]|\\.)*)"|([^\s,"=][^\s,"]*))|([^\s,]+)')
_MAX_HEADER_CHARS = 16 << 10


@dataclass(frozen=True)
class Challenge:
    status: int = 401
    error: str | None = None
    description: str | None = None
    scopes: tuple[str, ...] = ()
    # A parameter may not be repeated, but gateways add their own.
    metadata_urls: tuple[str, ...] = ()

    @property
    def wants_scope(self) -> bool:
        return self.error == "insufficient_scope"


def parse_challenge(status: int, headers: Iterable[str]) -> Challenge:
    """Return what the Bearer challenges among these headers say."""
    values: dict[str, list[str]] = {}
    for header in headers:
        for name, value in _bearer_parameters(header[:_MAX_HEADER_CHARS]):
            values.setdefault(name, []).append(value)
    return Challenge(
        status,
        next(iter(values.get("error", ())), None),
        next(iter(values.get("error_description", ())), None),
        tuple(dict.fromkeys(" ".join(values.get("scope", ())).split())),
        tuple(dict.fromkeys(values.get("resource_metadata", ()))),
    )


def _bearer_parameters(header: str) -> Iterator[tuple[str, str]]:
    is_bearer, previous_end = False, 0
    for part in _PART.finditer(header):
        name, quoted, unquoted, word = part.groups()
        if word is None and is_bearer:
            yield name.lower(), unquoted or re.sub(r"\\(.)", r"\1", quoted)
        elif word is not None and (not previous_end or "," in header[previous_end : part.start()]):
            is_bearer = word.lower() == "bearer"
        previous_end = part.end()
