"""Compares a replay with its capture, and adds rules for the replies that only a rule can give."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from simulator.profile.results import PLACEHOLDER
from simulator.profile.when import OPERATORS
from simulator.protocol.jsonrpc import Json, encode, same
from simulator.protocol.methods import SUBJECT
from simulator.recording.calls import without_envelope
from simulator.recording.capture import LISTS, OPENING_METHODS, Capture, Request, Response, as_object
from simulator.recording.faults import is_fault
from simulator.recording.rules import Rules, subject
from simulator.recording.steps import MOST_MESSAGES_PER_REQUEST, reply_step, send_step

_MOST_CORRECTIONS = 500
_ABSENT = object()
_IN_WORDS = {
    "whole": "a whole response",
    "closed": "a stream that ends early",
    "reset": "a lost connection",
    "truncated": "a lost connection",
    "silent": "no reply",
    "exited": "the end of the process",
}


class Difference(NamedTuple):
    request: Request
    replayed: Response
    what: str

    def __str__(self) -> str:
        return f"{self.request.label} ({self.request.place}): {self.what}"


def difference(request: Request, replayed: Response) -> Difference | None:
    """Return the first thing that a client could tell the replay from the capture by, apart from ids and headers."""
    what = next(_differences(request, request.response, replayed), None)
    return None if what is None else Difference(request, replayed, what)


def _differences(request: Request, real: Response, ours: Response) -> Iterator[str]:
    if real.ending == "unknown" and not real.is_refusal:
        return
    # A reply under the wrong id leaves its request waiting.
    if ours.reply is None and real.reply is not None and any(same(real.reply, each) for each in ours.before):
        return
    is_cut_line = real.ending == "truncated" and request.pipe is not None and ours.reply is None
    if _IN_WORDS[real.ending] != _IN_WORDS[ours.ending] and not is_cut_line:
        yield f"the capture has {_IN_WORDS[real.ending]}, and the replay {_IN_WORDS[ours.ending]}"
    if (real.is_refusal or ours.is_refusal) and real.status != ours.status:
        yield f"the capture has HTTP {real.status or 200}, and the replay {ours.status or 200}"
    if real.body != ours.body and (request.expects_reply or real.is_refusal) and real.ending == "whole":
        yield "the body differs"
    if request.expects_reply or real.is_refusal:
        for path, wanted, given in _unequal(_comparable(real.reply), _comparable(ours.reply), ()):
            part = f"`{'.'.join(path)}`" if path else "the reply"
            yield f"{part} is {_shown(wanted)} in the capture, and {_shown(given)} in the replay"
    if request.expects_reply and (wanted := _methods_before(real)) != (given := _methods_before(ours)):
        yield f"ahead of the reply the capture has {_shown(wanted)}, and the replay {_shown(given)}"
    if real.seconds and request.verb == "POST" and not 0.9 <= ours.seconds / real.seconds <= 1.1:
        yield f"it took {real.seconds:.1f}s in the capture, and {ours.seconds:.1f}s in the replay"


def _methods_before(response: Response) -> list[Any]:
    methods = [as_object(each).get("method") for each in response.before]
    return [each for each in methods if not str(each).endswith("/list_changed")][:MOST_MESSAGES_PER_REQUEST]


def _comparable(reply: Json | None) -> Json | None:
    if reply is None or not isinstance(result := reply.get("result"), dict):
        return reply
    result = without_envelope(result)
    if "nextCursor" in result:
        # Cursors are the simulator's own, so only their presence counts.
        result = {k: v for k, v in result.items() if k != "nextCursor"} | (
            {"nextCursor": "..."} if result["nextCursor"] is not None else {}
        )
    return reply | {"result": result}


def _unequal(wanted: Any, given: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """Yield the path of each part that differs, with both values, going no deeper than a result's own keys."""
    if same(wanted, given):
        return
    if (
        len(path) < 2
        and isinstance(wanted, dict)
        and isinstance(given, dict)
        and all(map(_is_path_key, wanted | given))
    ):
        for key in wanted | given:
            yield from _unequal(wanted.get(key, _ABSENT), given.get(key, _ABSENT), (*path, key))
    else:
        yield path, wanted, given


def _is_path_key(key: str) -> bool:
    return re.fullmatch(r"[A-Za-z_][\w/-]*", key) is not None


def _shown(value: Any) -> str:
    text = "absent" if value is _ABSENT else encode(value).decode()
    return text if len(text) <= 80 else f"{text[:77]}..."


def add_corrections(capture: Capture, differences: list[Difference], rules: Rules) -> bool:
    """Add rules for the ordinary replies that the definitions did not give, and return whether there were any."""
    wrong = {each.request: each.replayed for each in differences if each.request.is_answered}
    groups: dict[bytes, tuple[Json, list[Request]]] = {}
    methods = {each.method for each in wrong}
    for request in capture.requests:
        if request.method in methods:
            when = _conditions(request, rules)
            groups.setdefault(encode(when), (when, []))[1].append(request)
    size_before = len(rules)
    for when, requests in groups.values():
        fixes = {each: _correction(each, wrong[each]) for each in requests if each in wrong and not is_fault(each)}
        counts = Counter(map(encode, fixes.values()))
        is_always = list(counts.values()) == [sum(not is_fault(each) for each in requests)]
        for number, request in enumerate(requests, 1):
            if fixes.get(request) and len(rules) < size_before + _MOST_CORRECTIONS:
                nth = None if is_always else number
                rules.add(f"answer-{subject(request)}", when, fixes[request], nth, is_optional=True)
    return len(rules) > size_before


def _conditions(request: Request, rules: Rules) -> Json:
    """Return conditions that hold for this request and for those with the same params."""
    when = rules.trigger_of(request)
    if request.method in (*OPENING_METHODS, *LISTS):
        return when
    match = when.get("match", {})
    for key, value in sorted(request.params.items()):
        is_telling = key not in ("_meta", SUBJECT.get(request.method)) and value != {}
        if is_telling and _is_path_key(key) and not PLACEHOLDER.search(repr(value)):
            is_ambiguous = isinstance(value, dict) and len(value) == 1 and next(iter(value)) in OPERATORS
            match[f"params.{key}"] = {"equals": value} if is_ambiguous else value
    return when | ({"match": match} if match else {})


def _correction(request: Request, ours: Response) -> list[Any]:
    real = request.response
    wanted, given = _comparable(real.reply) or {}, _comparable(ours.reply) or {}
    sent, before = _methods_before(ours), real.before[:MOST_MESSAGES_PER_REQUEST]
    steps = [send_step(each) for each in before if as_object(each).get("method") not in sent]
    unequal = list(_unequal(wanted, given, ()))
    # Our error may be a miss, which would fail the run even if a patch hid it.
    if unequal and not ("result" in wanted and "result" in given and all(path for path, _, _ in unequal)):
        return [*steps, reply_step(request)]
    patch: Json = {}
    for path, value, _ in unequal:
        if value is _ABSENT:
            patch.setdefault("remove", []).append(".".join(path))
        else:
            is_cursor = path == ("result", "nextCursor")
            patch.setdefault("set", {})[".".join(path)] = (request.result or {})["nextCursor"] if is_cursor else value
    if (real.is_refusal or ours.is_refusal) and real.status != ours.status:
        patch["status"] = real.status or 200
    return [*steps, *([{"patch": patch}] if patch else [])]
