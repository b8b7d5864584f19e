"""The forms that a known value may take in text, and what a Base64 blob holds."""

import base64
import gzip
import html
import json
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache

from simulator import limits

# Fewer digits than this may be anything.
_SHORTEST_BASE64 = 8
_FEW_VALUES = 20
_TELLING_WORDS = 3
# The end of a line, as it is or inside JSON.
_BREAK = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n) {0,16}+"
_BACKSLASH = r"(?i:%(?:25)?5c|\\u005c|\\)"
_WRAPPED_BASE64 = re.compile(rf"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{{40,}}+{_BREAK})++[A-Za-z0-9+/]*+")


class Finder:
    """Looks for values in one text, however they are encoded there."""

    def __init__(self, text: str, expected_values: int) -> None:
        self._text = text
        self._has: Callable[[str], bool] = text.__contains__
        if expected_values > _FEW_VALUES:
            self._has = _Haystack(text).__contains__
        self._wrapped = "\0".join(_WRAPPED_BASE64.findall(text))
        self._unwrapped = re.sub(_BREAK, "", self._wrapped)

    def forms_of(self, value: str) -> Iterator[str]:
        """Yield each piece of the text that stands for the value."""
        data = value.encode(errors="replace")
        yield from filter(self._has, {value, data.hex(), data.hex().upper()})
        # No encoder escapes a letter or a digit.
        words = sorted(re.split(r"[^A-Za-z0-9]", value), key=len, reverse=True)
        if len(words) > 1 and all(map(self._has, words[:_TELLING_WORDS])):
            yield from re.findall(_escaped_anyhow(value), self._text)
        for digits in _base64_forms(data):
            yield from filter(self._has, {digits, digits.replace("+", "-").replace("/", "_")})
            if digits in self._unwrapped:
                yield from re.findall(f"(?:{_BREAK})?".join(map(re.escape, digits)), self._wrapped)


def _escaped_anyhow(value: str) -> str:
    pieces = []
    for backslashes, char in re.findall(r"(?s)(?=.)(\\*)([^\\]?)", value):
        piece, count = _any_escape_of(char) if char else "", len(backslashes)
        # Backslashes can be shared out in so many ways that a search must never go back over them.
        pieces.append(f"(?>{_BACKSLASH}{{{count},{4 * count}}}{piece})" if count else piece)
    return "".join(pieces)


@lru_cache(maxsize=1024)
def _any_escape_of(char: str) -> str:
    """Return a pattern for the character in a URL, JSON or HTML. No two encoders escape the same ones, or alike."""
    if char.isascii() and char.isalnum():
        return char
    units = char.encode("utf-16-be", errors="surrogatepass").hex(" ", 2).split()
    in_url = "".join(f"%(?:25)?{byte:02x}" for byte in char.encode(errors="replace"))
    in_json = "".join(rf"\\{{1,4}}u{unit}" for unit in units)
    numbered = f"(?i:{in_url}|{in_json}|&#0*{ord(char)};|&#x0*{ord(char):x};)"
    once = r"\/" if char == "/" else json.dumps(char, ensure_ascii=False)[1:-1]
    twice = json.dumps(once, ensure_ascii=False)[1:-1]
    spellings = {char, once, twice, html.escape(char), "+" if char == " " else char}
    return f"(?:{'|'.join([numbered, *map(re.escape, sorted(spellings, key=len, reverse=True))])})"


def _base64_forms(data: bytes) -> Iterator[str]:
    """Yield its three forms, by where it starts. The digits that it shares with its neighbours are left off."""
    for offset in range(3):
        digits = base64.b64encode(bytes(offset) + data).decode()[(0, 2, 3)[offset] : (offset + len(data)) * 4 // 3]
        if len(digits) >= _SHORTEST_BASE64:
            yield digits


class _Haystack:
    """A text to look for thousands of values in, where reading all of it for each would take minutes."""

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


def unpacked(blob: str) -> str | None:
    """Return what is in Base64 text, decompressed if need be. Return None if it is not Base64."""
    try:
        data = base64.b64decode(blob.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        return None
    with suppress(zlib.error):
        data = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS).decompress(data, limits.PROFILE_BYTES) or data
    return data.decode(errors="surrogateescape")


def packed_like(blob: str, content: str) -> str:
    """Return a blob of the content, gzipped if that one is."""
    data = content.encode(errors="surrogateescape")
    return base64.b64encode(gzip.compress(data, mtime=0) if blob.startswith("H4sI") else data).decode()
