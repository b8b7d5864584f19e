"""Learns secrets where they are named, and removes them by value wherever else they turn up, encoded or not."""

import base64
import html
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from simulator import limits
from simulator.journal.redaction import REDACTED_NUMBER, Redactor
from simulator.profile.results import PLACEHOLDER

# A value that could be an ordinary word or number is hidden only where it is named. Elsewhere it would wreck the text.
_TOO_COMMON = re.compile(r".{0,3}|[0-9]{1,5}|[A-Z]?[a-z]{1,7}|(?i:password|undefined|required|optional|disabled)", re.S)
# A secret shorter than this is looked for only as a whole word.
_SHORTEST_INSIDE_WORDS = 8
_SHORTEST_UNNAMED_COOKIE = 16
_KEY_IN_PATH = re.compile(r"(?=[^/]*[0-9])(?=[^/]*[A-Za-z])[\w=~-]{24,}")
_BASE64_KEYS = ("blob", "data")
_FEW_SECRETS = 20


class Secrets:
    def __init__(self, added_names: Iterable[str] = ()) -> None:
        # Each secret, with where it was learnt.
        self._sources: dict[str, str] = {}
        self._seen: set[tuple[str, str]] = set()
        self._redactor = Redactor(keeps_placeholders=True)
        self._redactor.add_names(added_names)

    def learn(self, value: str, source: str = "a named value") -> None:
        """Learn a secret, and the parts of it that may be used alone."""
        if value in self._sources or _TOO_COMMON.fullmatch(value) or PLACEHOLDER.search(value):
            return
        self._sources[value] = source
        self.learn(unquote(value), source)
        if scheme := re.fullmatch(r"(\w+) +(\S+)", value):
            self.learn(scheme[2], source)
            if scheme[1].lower() == "basic":
                with suppress(ValueError):
                    user, _, password = base64.b64decode(scheme[2]).decode().partition(":")
                    self.learn(password or user, source)

    def learn_from_header(self, name: str, value: str) -> None:
        if (name, value) in self._seen:
            return
        self._seen.add((name, value))
        if name in ("cookie", "set-cookie"):
            for cookie in value.split(";")[: 1 if name == "set-cookie" else None]:
                key, _, text = cookie.strip().partition("=")
                if len(text) >= _SHORTEST_UNNAMED_COOKIE or re.search("(?i)sess|sid", key) or self._is_secret(key):
                    self.learn(text.strip('"'), "a cookie")
        elif name == "mcp-session-id" or (self._is_secret(name) and not name.startswith("access-control-")):
            self.learn(value, f"the header {name:.60}")
        elif name in ("location", "referer"):
            self.learn_from_url(value)

    def learn_from_url(self, url: str) -> None:
        if ("", url) not in self._seen and ("?" in url or "@" in url or "#" in url) and not url.startswith("data:"):
            self._seen.add(("", url))
            self.learn_from_data(url, "a URL")

    def learn_from_server_url(self, url: str) -> None:
        """Learn from an MCP server's own URL, where some hosts put the key in the path."""
        self.learn_from_url(url)
        for segment in url.partition("?")[0].split("/")[3:]:
            if _KEY_IN_PATH.fullmatch(segment):
                self.learn(segment, "the server's URL")

    def learn_from_launch(self, argv: Sequence[str], environment: Mapping[str, str]) -> None:
        """Learn from a stdio server's command line and its environment."""
        options = [(name.lstrip("-"), value) for name, value in pairwise(argv) if name.startswith("-")]
        assignments = [(name.lstrip("-"), value) for name, _, value in (word.partition("=") for word in argv)]
        for name, value in (*options, *assignments, *environment.items()):
            # To a shell these are directories, and not passwords.
            if self._is_secret(name) and name not in ("PWD", "OLDPWD"):
                self.learn(value, f"the upstream's {name:.60}")
        self.learn_from_data([*argv, *environment.values()], "the upstream's command or environment")

    def learn_from_data(self, value: Any, source: str = "a named value") -> Any:
        """Learn each value that has a secret's name, and return a copy in which those are hidden."""
        self._redactor.on_secret = lambda secret: self.learn(secret, source)
        return self._redactor.redacted(value)

    def remover_for(self, values: Any) -> "Remover":
        """Return a remover of the secrets that are in these values."""
        return Remover(self._forms_in("\0".join(_texts(values))))

    def source_of_one_in(self, text: str) -> str | None:
        """Return where a secret was learnt that is still in the text, or None if there is none."""
        forms = self._forms_in(text)
        found = _pattern(forms).search(text) if forms else None
        return forms[found[0]][1] if found else None

    def _is_secret(self, name: str) -> bool:
        return self._redactor.names.is_secret(name, "header")

    def _forms_in(self, text: str) -> dict[str, tuple[str, str]]:
        """Return each form of a secret that is in the text, with its placeholder and its source."""
        if not self._sources:
            return {}
        is_there = _Haystack(text).__contains__ if len(self._sources) > _FEW_SECRETS else text.__contains__
        return {
            form: (self._redactor.placeholder(secret), source)
            for secret, source in self._sources.items()
            for form in filter(is_there, _forms(secret))
        }


class _Haystack:
    """A text to look for thousands of secrets in, where reading all of it for each would take minutes."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._pieces = {size: {text[at : at + size] for at in range(0, len(text), size)} for size in (4, 8)}

    def __contains__(self, wanted: str) -> bool:
        size = 8 if len(wanted) >= 16 else 4
        pieces, last = self._pieces[size], len(wanted) - size
        # If it is there, then from one of its first few characters on it is made of the text's own pieces.
        for first in range(size):
            if all(wanted[at : at + size] in pieces for at in range(first, last + 1, size)):
                return wanted in self._text
        return False


class Remover:
    def __init__(self, forms: dict[str, tuple[str, str]]) -> None:
        self._forms = forms
        self._pattern = _pattern(forms) if forms else None

    def cleaned(self, value: Any, under: str = "") -> Any:
        """Return the value with a placeholder for each secret in it."""
        if (pattern := self._pattern) is None:
            return value
        if isinstance(value, dict):
            return {self.cleaned(key): self.cleaned(child, key) for key, child in value.items()}
        if isinstance(value, list):
            return [self.cleaned(child) for child in value]
        if type(value) is int and str(value) in self._forms:
            return self._forms[str(value)][0].replace("[redacted ", REDACTED_NUMBER)
        if not isinstance(value, str):
            return value
        if under in _BASE64_KEYS and (inner := _unpacked(value)) and pattern.search(inner):
            # A placeholder in the midst of it would not be Base64.
            return base64.b64encode(self.cleaned(inner).encode(errors="surrogateescape")).decode()
        return pattern.sub(lambda found: self._forms[found[0]][0], value)


def _pattern(forms: Iterable[str]) -> re.Pattern[str]:
    return re.compile(
        "|".join(
            re.escape(form) if len(form) >= _SHORTEST_INSIDE_WORDS else rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
            for form in sorted(forms, key=len, reverse=True)
        )
    )


def _forms(secret: str) -> set[str]:
    data = secret.encode(errors="replace")
    forms = {secret, data.hex(), data.hex().upper()}
    if not (secret.isascii() and secret.replace("-", "").replace("_", "").isalnum()):
        escaped = json.dumps(secret)[1:-1]
        forms |= {quote(data), quote(data, safe=""), quote(data, safe="!'()*"), quote_plus(data), html.escape(secret)}
        forms |= {escaped, escaped.replace("/", r"\/"), json.dumps(secret, ensure_ascii=False)[1:-1]}
    # In Base64 it has three forms, by where it starts. The digits that it shares with its neighbours are left off.
    for offset in range(3):
        digits = base64.b64encode(bytes(offset) + data).decode()[(0, 2, 3)[offset] : (offset + len(data)) * 4 // 3]
        if len(digits) >= _SHORTEST_INSIDE_WORDS:
            forms |= {digits, digits.replace("+", "-").replace("/", "_")}
    return forms


def _unpacked(text: str) -> str | None:
    """Return what is in Base64 text, decompressed if need be. Return None if it is not Base64."""
    try:
        data = base64.b64decode(text, validate=True)
    except ValueError:
        return None
    with suppress(zlib.error):
        data = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS).decompress(data, limits.PROFILE_BYTES)
    return data.decode(errors="surrogateescape")


def _texts(value: Any, under: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield key
            yield from _texts(child, key)
    elif isinstance(value, list):
        for child in value:
            yield from _texts(child)
    elif isinstance(value, str | int):
        yield str(value)
        if under in _BASE64_KEYS and (inner := _unpacked(str(value))):
            yield inner
