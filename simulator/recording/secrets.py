"""Learns secrets where they are named, and removes them by value wherever else they turn up, encoded or not."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any
from urllib.parse import parse_qsl, unquote

from simulator.journal.redaction import REDACTED_NUMBER, Redactor
from simulator.profile.results import PLACEHOLDER
from simulator.recording.encodings import Finder, packed_like, unpacked

# A value that could be an ordinary word or number is hidden only where it is named. Elsewhere it would wreck the text.
_TOO_COMMON = re.compile(r".{0,3}|[0-9]{1,5}|[A-Z]?[a-z]{1,7}|(?i:password|undefined|required|optional|disabled)", re.S)
# A secret shorter than this is looked for only as a whole word.
_SHORTEST_INSIDE_WORDS = 8
_SHORTEST_UNNAMED_COOKIE = 16
_KEY_IN_PATH = re.compile(r"(?=[^/]*[0-9])(?=[^/]*[A-Za-z])[\w=~-]{24,}")
_BASE64_KEYS = ("blob", "data")
# Secret in a sign-in or a URL, though ordinary names anywhere else.
_GRANT_NAME = re.compile(r"(?i)(device_)?code|assertion|id_token_hint|samlresponse|ticket|session_?id")
_SIGN_IN_NAMES = frozenset({"grant_type", "state", "iss", "user_code"})
# What a machine made, as a word or a label is not.
_OPAQUE = re.compile(r"(?=\S*[0-9])\S{16,}")
_ORDINARY_HEADERS = ("accept", "content-", "host", "mcp-", "origin", "referer", "user-agent")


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
            # Firefox writes all of a response's cookies in one header, a line each.
            cookies = value.split(";") if name == "cookie" else [line.split(";")[0] for line in value.splitlines()]
            for cookie in cookies:
                key, _, text = cookie.strip().partition("=")
                if len(text) >= _SHORTEST_UNNAMED_COOKIE or re.search("(?i)sess|sid", key) or self._is_secret(key):
                    self.learn(text.strip('"'), "a cookie")
        elif name == "mcp-session-id" or (self._is_secret(name) and not name.startswith("access-control-")):
            self.learn(value, f"the header {name:.60}")
        elif name in ("location", "referer"):
            self.learn_from_url(value)

    def learn_from_supplied_header(self, name: str, value: str) -> None:
        """Whatever its name, a long value that a user has to supply is likely a key."""
        self.learn_from_header(name, value)
        last_word = value.rpartition(" ")[2]
        if not name.startswith(_ORDINARY_HEADERS) and (
            _OPAQUE.fullmatch(last_word) or re.fullmatch(r"[\w=+~-]{16,}", last_word)
        ):
            self.learn(last_word, f"the header {name:.60}")

    def learn_from_url(self, url: str) -> None:
        if ("", url) not in self._seen and ("?" in url or "@" in url or "#" in url) and not url.startswith("data:"):
            self._seen.add(("", url))
            self.learn_from_data(url, "a URL")
            for query in re.split("[?#]", url)[1:]:
                self.learn_from_form(dict(parse_qsl(query)), "a URL")

    def learn_from_form(self, fields: Mapping[str, Any], source: str = "a sign-in") -> None:
        """Learn from the fields of a query, a form or a JSON body that is not MCP."""
        self.learn_from_data(dict(fields), source)
        is_sign_in = not _SIGN_IN_NAMES.isdisjoint(fields)
        for name, value in fields.items():
            if isinstance(value, str) and _GRANT_NAME.fullmatch(name) and (is_sign_in or _OPAQUE.fullmatch(value)):
                self.learn(value, source)

    def learn_tokens_in(self, value: Any) -> None:
        """Learn only the named values that a machine made. In a page's data, `password` may well be a label."""
        found: list[str] = []
        self._redactor.on_secret = found.append
        self._redactor.redacted(value)
        for token in filter(_OPAQUE.fullmatch, found):
            self.learn(token, "a response to the page")

    def learn_from_blobs(self, value: Any) -> None:
        """Learn what is named in a blob of text, such as a file of settings."""
        for text in _blobs(value):
            # Other bytes may spell a name by chance.
            if not re.search("[\0\udc80-\udcff]", text):
                self.learn_from_data(text, "a blob")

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
        # A bridge to a remote server is given its URL and its headers.
        for word in argv:
            if word.startswith(("http://", "https://")):
                self.learn_from_server_url(word)
            elif header := re.fullmatch(r"(?:--headers?=)?([\w-]+): *(.+)", word):
                self.learn_from_header(header[1].lower(), header[2])
        self.learn_from_data([*argv, *environment.values()], "the upstream's command or environment")

    def learn_from_data(self, value: Any, source: str = "a named value") -> Any:
        """Learn each value that has a secret's name, and return a copy in which those are hidden."""
        self._redactor.on_secret = lambda secret: self.learn(secret, source)
        return self._redactor.redacted(value)

    def remover_for(self, values: Any) -> "Remover":
        """Return a remover of the secrets that are in these values."""
        return Remover(self._forms_in("\0".join([*_texts(values), *_blobs(values)])))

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
        finder = Finder(text, len(self._sources))
        return {
            form: (self._redactor.placeholder(secret), source)
            for secret, source in self._sources.items()
            for form in finder.forms_of(secret)
        }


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
        if under in _BASE64_KEYS and (inner := unpacked(value)) and pattern.search(inner):
            # A placeholder in the midst of it would not be Base64.
            return packed_like(value, self.cleaned(inner))
        return pattern.sub(lambda found: self._forms[found[0]][0], value)


def _pattern(forms: Iterable[str]) -> re.Pattern[str]:
    return re.compile(
        "|".join(
            re.escape(form) if len(form) >= _SHORTEST_INSIDE_WORDS else rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
            for form in sorted(forms, key=len, reverse=True)
        )
    )


def _blobs(value: Any) -> Iterator[str]:
    waiting = [value]
    for each in waiting:
        if type(each) is list:
            waiting += each
        elif type(each) is dict:
            waiting += each.values()
            for key in _BASE64_KEYS:
                if type(blob := each.get(key)) is str and (inner := unpacked(blob)):
                    yield inner


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield key
            yield from _texts(child)
    elif isinstance(value, list):
        for child in value:
            yield from _texts(child)
    elif isinstance(value, str | int):
        yield str(value)
