"""Made-up text for a JSON Schema `pattern`.

Look-arounds and anchors are passed over, so the text is only a candidate. The schema validator says which characters a
class or an escape stands for, and so no dialect of ours can differ from it.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import jsonschema_rs
from faker import Faker

_TOKEN = (
    r"(?s)(\[\^?(?:\[:\w+:\]|\\.|[^\]])*\]"
    r"|\\(?:[pPu]\{[^}]*\}|u\w{4}|x\w\w|k<\w+>|c\w|.)"
    r"|\((?:\?(?:<?[=!]|P?<\w+>|[a-z-]*:|[a-z-]+(?=\))))?"
    r"|.)((?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})?)\??"
)
_ANCHORS = {"^", "$", r"\b", r"\B", r"\A", r"\z"}
_LOOK_AROUNDS = {"(?=", "(?!", "(?<=", "(?<!"}
_USUAL_LENGTH = 4
_MOST_CHARACTERS = 100_000
_ASCII = range(0x20, 0x7F)
# For a class that has nothing in printable ASCII: control characters, a sample of the scripts, and emoji.
_OTHERS = (*range(0x20), *range(0x7F, 0x700), *range(0x700, 0xD800, 37), *range(0x1F600, 0x1F650))
# What JavaScript or Python accepts and the validator does not, each with its equivalent.
_DIALECTS = (
    (r"(\\[wds])-(?!\])", r"\1\\-"),
    (r"\\Z", "$"),
    (r"\{,", "{0,"),
    (r"\(\?P=(\w+)\)", r"\\k<\1>"),
    (r"\(\?P<", "(?<"),
)


class _Piece(NamedTuple):
    # A character, class or escape; or what opens a group, which then has branches.
    token: str
    branches: "list[list[_Piece]]"
    # The ways in which a back-reference can name the group.
    references: tuple[str, ...]
    quantifier: str


def in_standard_dialect(pattern: str) -> str:
    """Take one step towards what the validator accepts, or return the pattern as it is if there is none."""
    rewritten = pattern
    for written, standard in _DIALECTS:
        rewritten = re.sub(written, standard, rewritten)
    return rewritten if rewritten != pattern else _with_numbered_groups(pattern)


def _with_numbered_groups(pattern: str) -> str:
    """Older releases of the validator refuse a back-reference by name."""
    groups = [token for token, _ in re.findall(_TOKEN, pattern) if re.fullmatch(r"\((\?<\w+>)?", token)]
    for number, group in enumerate(groups, start=1):
        if group != "(":
            pattern = pattern.replace(group, "(").replace(rf"\k{group[2:]}", rf"(?:\{number})")
    return pattern


def text_for(pattern: str, faker: Faker, stretch: int | None = None) -> str:
    """Make text that may match. With `stretch`, each repeat runs up to that many times more than it has to."""
    return _Writer(faker, stretch).write(_parse(pattern))


@lru_cache(maxsize=256)
def _parse(pattern: str) -> list[list[_Piece]]:
    return _branches(iter(re.findall(_TOKEN, pattern)), iter(range(1, len(pattern) + 1)))[0]


def _branches(tokens: Iterator[tuple[str, str]], numbers: Iterator[int]) -> tuple[list[list[_Piece]], str]:
    """Read to the end of a group, and return its alternatives and the quantifier that follows it."""
    branches: list[list[_Piece]] = [[]]
    for token, quantifier in tokens:
        if token == ")":
            return branches, quantifier
        if token == "|":
            branches.append([])
        elif token.startswith("("):
            names = [rf"\k<{name}>" for name in re.findall(r"<(\w+)>", token)]
            references = (rf"\{next(numbers)}", *names) if token == "(" or names else ()
            inner, quantifier = _branches(tokens, numbers)
            if token not in _LOOK_AROUNDS:
                branches[-1].append(_Piece(token, inner, references, quantifier))
        elif token not in _ANCHORS:
            branches[-1].append(_Piece(token, [], (), quantifier))
    return branches, ""


class _Writer:
    def __init__(self, faker: Faker, stretch: int | None) -> None:
        self._random = faker.random
        self._stretch = stretch
        self._captured: dict[str, str] = {}
        self._room = _MOST_CHARACTERS

    def write(self, branches: list[list[_Piece]]) -> str:
        branch = self._random.choice(branches) if len(branches) > 1 else branches[0]
        return "".join(self._once(piece) for piece in branch for _ in range(self._times(piece.quantifier)))

    def _once(self, piece: _Piece) -> str:
        if piece.branches:
            text = self.write(piece.branches)
            self._captured |= dict.fromkeys(piece.references, text)
            return text
        if re.fullmatch(r"\\(?:[1-9]|k<\w+>)", piece.token):
            text = self._captured.get(piece.token, "")
            self._room -= len(text)
            return text if self._room > 0 else ""
        return str(self._random.choice(_characters(piece.token) or "?"))

    def _times(self, quantifier: str) -> int:
        spelt_out = {"": "{1}", "?": "{0,1}", "*": "{0,}", "+": "{1,}"}.get(quantifier, quantifier)
        fewest, comma, most = spelt_out[1:-1].partition(",")
        times = int(fewest)
        if self._stretch is None:
            times = {"?": 1, "*": _USUAL_LENGTH, "+": _USUAL_LENGTH}.get(quantifier, times)
        elif comma:
            times = self._random.randint(times, min(times + self._stretch, int(most or times + self._stretch)))
        times = max(0, min(times, self._room))
        self._room -= times
        return times


@lru_cache(maxsize=1024)
def _characters(token: str) -> str:
    """Return some characters that the token matches: those of printable ASCII, if there are any."""
    if len(token) == 1 and token != ".":
        return token
    try:
        matches: Callable[[str], bool] = jsonschema_rs.validator_for({"pattern": f"^{token}$"}).is_valid
    except ValueError:
        return ""
    named = [int(digits, 16) for digits in re.findall(r"\\u\{?((?<=\{)[0-9a-fA-F]+|[0-9a-fA-F]{4})", token)]
    others = [code for code in (*named, *map(ord, token), *_OTHERS) if not 0xD800 <= code < 0xE000]
    return "".join(filter(matches, map(chr, _ASCII))) or "".join(filter(matches, map(chr, others)))
