"""The check on the names and formats in `_meta`."""

import re
from collections.abc import Iterator
from functools import lru_cache

from simulator.checks.check import Finding, check
from simulator.checks.sections import cite, revision_of
from simulator.checks.shapes import shown
from simulator.checks.siblings import Siblings
from simulator.journal.index import ExchangeRecord, JournalIndex, as_object
from simulator.protocol.jsonrpc import Json
from simulator.protocol.revisions import REVISIONS, Revision
from simulator.protocol.stateless import CLIENT_CAPABILITIES, meta_of

_REVISIONS = tuple(name for name, revision in REVISIONS.items() if "tool._meta" not in revision.lacks)
_META = "basic/index#meta"
_LABEL = re.compile(r"[A-Za-z]([A-Za-z0-9-]*[A-Za-z0-9])?")
_NAME = re.compile(r"([A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?)?")
# A version other than 00 may have more fields, and neither id may be all zeros.
_TRACEPARENT = re.compile(r"(?!ff|00.{53}.)[0-9a-f]{2}-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}(-.*)?")
_LIST_MEMBER = re.compile(r"[^\s=]+\s*=.*")


@check(
    "sends-valid-metadata",
    "messages",
    "MUST",
    _REVISIONS,
    f"2025-11-25/{_META}",
    fix="Name _meta keys and extensions like com.example/name, and pass trace context on as W3C writes it.",
    unmet="no message had _meta, in a revision that has rules for it",
)
def sends_valid_metadata(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Spells `_meta` keys, extension ids and trace context as its revision says."""
    first = None
    for exchange in index.exchanges:
        if "_meta" not in exchange.params and "result" not in exchange.message:
            continue
        meta = meta_of(exchange.params) or meta_of(as_object(exchange.message.get("result")))
        if not meta or (revision := revision_of(exchange)) is None or revision.name not in _REVISIONS:
            continue
        first = first or exchange
        if problem := next(_problems(meta, revision), None):
            yield _accuse(exchange, revision, *problem)
    if first is not None:
        yield Finding("pass", "everything in _meta was well formed", (first,))


def _accuse(exchange: ExchangeRecord, revision: Revision, problem: str, section: str) -> Finding:
    message = f"sent {exchange} with {problem}"
    return Finding("fail", message, (exchange,), cite(revision, section), holds_for_any_sender=True)


def _problems(meta: Json, revision: Revision) -> Iterator[tuple[str, str]]:
    """Yield each thing that is wrong, with the section that says so."""
    for key in meta:
        if rule := _broken_naming_rule(key):
            yield f"the _meta key {shown(key)}, though {rule}", _META
    if revision.era != "stateless":
        return
    for name in as_object(as_object(meta.get(CLIENT_CAPABILITIES)).get("extensions")):
        if rule := _broken_naming_rule(name) if "/" in name else "it must have a prefix, such as com.example/":
            yield f"the extension id {shown(name)}, though {rule}", "basic/versioning#extension-negotiation"
    parent = meta.get("traceparent")
    if parent is not None and not (isinstance(parent, str) and _TRACEPARENT.fullmatch(parent.strip())):
        yield f"the traceparent {shown(parent)}, though it must be W3C's version-traceid-parentid-flags", _META
    for key in ("tracestate", "baggage"):
        if (value := meta.get(key)) is not None and not (isinstance(value, str) and _is_list_of_pairs(value)):
            # The value is left out, since baggage often holds facts about a user.
            yield f"a {key} that is not a string of key=value pairs, as W3C's format requires", _META


@lru_cache(maxsize=256)
def _broken_naming_rule(key: str) -> str | None:
    prefix, slash, name = key.partition("/") if "/" in key else ("", "", key)
    if slash and not all(map(_LABEL.fullmatch, prefix.split("."))):
        return "each label of a prefix must be letters, digits and inner hyphens, and begin with a letter"
    if not _NAME.fullmatch(name):
        return "a name must begin and end with a letter or digit, and have only those, - _ and . between"
    return None


def _is_list_of_pairs(text: str) -> bool:
    return all(_LIST_MEMBER.fullmatch(member) for member in map(str.strip, text.split(",")) if member)
