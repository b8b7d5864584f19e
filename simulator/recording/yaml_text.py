"""Writes a profile as YAML that a person can edit, and that reads back as the same data."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import yaml

from simulator.profile.reading import scalar
from simulator.protocol.jsonrpc import Json, encode

_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_WIDTH = 120
# A collection whose JSON is no longer than this goes on one line.
_LONGEST_INLINE = 80
# What some reader of YAML, if not ours, would take for something other than text.
_NOT_TEXT = re.compile(
    r"[-+]?(\.?[0-9][0-9_:eE+-]*\.?[0-9_eE+-]*|\.?inf(inity)?|\.?nan)|0[xo]\w+|y|n|yes|no|on|off|<<|=", re.I
)


def profile_text(document: Json) -> str:
    """Return the profile as YAML. Nothing in the data will be taken for a look-up."""
    start = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    events = chain(start, _events(document, 0), [yaml.DocumentEndEvent(), yaml.StreamEndEvent()])
    return str(yaml.emit(events, Dumper=_DUMPER, width=2**30, allow_unicode=True))


def comment_text(comments: Iterable[str]) -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, "# ", "#   ", break_long_words=False, break_on_hyphens=False)
    printable = ("".join(char if char.isprintable() else " " for char in each) for each in comments)
    return "".join(f"{wrapper.fill(each)}\n" for each in printable)


def _events(value: Any, depth: int, *, is_inline: bool = False) -> Iterator[yaml.Event]:
    if not isinstance(value, dict | list):
        yield _scalar_event(value)
        return
    if not is_inline and depth > 1 and len(value) < _LONGEST_INLINE // 2:
        data = encode(value)
        is_inline = len(data) <= _LONGEST_INLINE and b"\\n" not in data
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, True, flow_style=is_inline)
        for key, child in value.items():
            yield _scalar_event(key)
            yield from _events(child, depth + 1, is_inline=is_inline)
        yield yaml.MappingEndEvent()
    else:
        yield yaml.SequenceStartEvent(None, None, True, flow_style=is_inline)
        for child in value:
            yield from _events(child, depth + 1, is_inline=is_inline)
        yield yaml.SequenceEndEvent()


def _scalar_event(value: Any) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(None, None, (True, False), encode(value).decode())
    text, style = value.replace("${", "$${"), None
    if not text.replace("\n", "").isprintable():
        style = '"'
    elif "\n" in text:
        style = "|"
    elif scalar(text) is not text or _NOT_TEXT.fullmatch(text):
        style = '"'
    return yaml.ScalarEvent(None, None, (True, True), text, style=style)
