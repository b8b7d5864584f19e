"""Gathers the `results` of each tool, prompt and resource."""

from collections.abc import Hashable
from dataclasses import dataclass

from simulator.profile.results import comparable
from simulator.protocol.jsonrpc import Json, same
from simulator.protocol.stateless import SERVER_INFO, meta_of
from simulator.recording.capture import Capture, Request, as_object
from simulator.recording.steps import steps_before

# By method, the section of a profile, and the list that a well-formed result has.
_KINDS = {
    "tools/call": ("tools", "content"),
    "prompts/get": ("prompts", "messages"),
    "resources/read": ("resources", "contents"),
}
_MADE_UP: Json = {"fake": True}


@dataclass
class RecordedCalls:
    """All the calls of one tool, prompt or URI."""

    entries: list[Json]
    # False if the server refused every one, as it does a name that it does not know.
    may_exist: bool


def without_envelope(result: Json) -> Json:
    """Return a result without what the simulator adds to every stateless one."""
    plain = {key: value for key, value in result.items() if (key, value) != ("resultType", "complete")}
    if SERVER_INFO in meta_of(result):
        meta = {key: value for key, value in meta_of(result).items() if key != SERVER_INFO}
        plain = {key: value for key, value in plain.items() if key != "_meta"} | ({"_meta": meta} if meta else {})
    return plain


def gather_calls(capture: Capture) -> dict[tuple[str, str], RecordedCalls]:
    """Return the recorded calls by section, and by name or URI."""
    equal_calls: dict[tuple[str, str, Hashable], list[Request]] = {}
    for request in capture.requests:
        if request.is_call:
            key = (_KINDS[request.method][0], str(request.name), comparable(as_object(request.params.get("arguments"))))
            equal_calls.setdefault(key, []).append(request)
    gathered: dict[tuple[str, str], RecordedCalls] = {}
    made_up = []
    for (section, name, _), requests in equal_calls.items():
        outcomes = _outcomes(requests)
        if outcomes == [_MADE_UP]:
            made_up.append(requests[0])
        arguments = as_object(requests[0].params.get("arguments"))
        calls = gathered.setdefault((section, name), RecordedCalls([], may_exist=False))
        calls.entries += [({"arguments": arguments} if arguments else {}) | each for each in outcomes]
        calls.may_exist |= any("error" not in each for each in outcomes)
    # A good client reads what it has subscribed to whenever it may have missed an update.
    for request in capture.requests:
        for uri in () if request.is_answered and request.result is None else request.subscribed_uris:
            if ("resources", uri) not in gathered:
                gathered["resources", uri] = RecordedCalls([_MADE_UP], may_exist=True)
                made_up.append(request)
    capture.note_on(made_up, "made-up data (`fake: true`) stands in for a result that the capture lacks")
    asking = [each for each in capture.requests if any("id" in as_object(m) for m in each.response.before)]
    capture.note_on(asking, "the question is asked again, but the recorded result follows whatever the answer")
    return gathered


def _outcomes(requests: list[Request]) -> list[Json]:
    """Return what equal calls got, in the order that the simulator will be asked for it."""
    turns = [_outcome(each) for each in requests if _takes_a_turn(each)]
    # A call that only ever failed needs an answer too, or a client that retries it would be blamed for a miss.
    known = next(filter(None, reversed(turns)), _MADE_UP)
    outcomes: list[Json] = []
    for turn in reversed(turns or [None]):
        known = turn or known
        # The last repeats, so it need be written only once.
        if not same(outcomes, [known]):
            outcomes.append(known)
    return outcomes[::-1]


def _takes_a_turn(request: Request) -> bool:
    """Return whether the call will reach its definition, with no rule settling it first."""
    response = request.response
    reaches_server = response.did_work or response.was_resumed or response.ending == "truncated"
    return not request.is_session_lost and (not request.has_failed or reaches_server)


def _outcome(request: Request) -> Json | None:
    """Return what the call got, or None if that is unknown or too malformed for `results`."""
    if not request.is_answered:
        return None
    steps = {"do": before} if (before := steps_before(request)) else {}
    error = as_object(as_object(request.response.reply).get("error"))
    if type(error.get("code")) is int and isinstance(error.get("message"), str):
        return steps | {"error": error}
    result, key = without_envelope(request.result or {}), _KINDS[request.method][1]
    blocks = result.get(key)
    if not isinstance(blocks, list) or not all(isinstance(each, dict) for each in blocks):
        return None
    text = blocks[0].get("text") if blocks else None
    if isinstance(text, str) and result == {"content": [{"type": "text", "text": text}]}:
        return steps | {"result": text}
    is_cacheable = request.is_stateless and key == "contents"
    return steps | {"result": {k: v for k, v in result.items() if not (is_cacheable and k in ("ttlMs", "cacheScope"))}}
