"""Writes a `drive` from what the client did."""

from collections.abc import Hashable
from typing import Any

from simulator.profile.results import comparable
from simulator.protocol.jsonrpc import Json
from simulator.protocol.methods import LOG_LEVELS
from simulator.recording.capture import LISTS, Capture, Request, as_object
from simulator.recording.faults import is_fault
from simulator.recording.refusable import refusable_requests
from simulator.recording.steps import duration

_VERBS = {"tools/call": "call", "prompts/get": "prompt", "resources/read": "read"}
# A drive goes on this far in any case, this far past its last fault, and no further than this.
_USUAL_ACTIONS = 50
_ACTIONS_AFTER_FAULT = 5
_MOST_ACTIONS = 1000
_LONGEST_PAUSE_SECONDS = 5


def drive_of(capture: Capture) -> list[Any]:
    requests = _without_recoveries(capture.requests)
    faults = [position for position, each in enumerate(requests) if _disturbs(each)]
    first_fault = next((position for position, each in enumerate(requests) if is_fault(each)), len(requests))
    # A client that retries by itself meets each later fault sooner, so between faults any outcome may be right.
    unsettled = range(min(first_fault, faults[0]), faults[-1] + 1) if faults else range(0)
    outcomes: dict[Hashable, set[str]] = {}
    for request in capture.requests:
        if request.is_answered:
            outcomes.setdefault(_key(request), set()).add(_outcome(request))
    refusable = refusable_requests(capture)
    actions: list[Json] = []
    needed = 0
    for position, request in enumerate(requests):
        if (action := _action(request)) is None:
            if request.method == "notifications/initialized" and _disturbs(request) and actions:
                actions[-1]["expect"] = "either"
            continue
        if not actions and "connect" not in action:
            actions.append({"connect": True} | ({"expect": "either"} if faults and faults[0] < position else {}))
        elif actions and "connect" in action:
            action = {"reconnect": True}
        known = outcomes.get(_key(request), {"ok"})
        is_uncertain = len(known) > 1 or request in refusable or position in unsettled
        expect = "either" if is_uncertain else next(iter(known))
        actions.append(action | ({} if expect == "ok" or "pause" in action else {"expect": expect}))
        if is_fault(request) or request.response.seconds or "reconnect" in action:
            needed = len(actions)
    if faults and not actions:
        return [{"connect": True, "expect": "either"}]
    length = min(max(_USUAL_ACTIONS, needed + _ACTIONS_AFTER_FAULT), _MOST_ACTIONS)
    if len(actions) > length:
        short = ", before the last fault" if needed > length else ""
        capture.notes.append(f"the drive ends after {length:,} of the client's {len(actions):,} actions{short}")
    return [next(iter(each)) if list(each.values()) == [True] else each for each in actions[:length]]


def _disturbs(request: Request) -> bool:
    """Return whether even a good client may fail here. It gets over a plain 404 and a resumable stream."""
    if request.is_session_lost:
        return request.response.status not in (None, 404) or request.response.ending != "whole"
    if request.verb != "POST" or request.response.was_resumed:
        return False
    return is_fault(request) or request.response.seconds > 0


def _without_recoveries(requests: list[Request]) -> list[Request]:
    """Drop the handshake and the repeat by which a client got over a lost session, as a good one needs no telling."""
    kept: list[Request] = []
    lost: Request | None = None
    has_recovered = False
    for request in requests:
        if lost is not None and request.method == "initialize" and not is_fault(request) and not has_recovered:
            has_recovered = True
            continue
        if lost is not None and request.session != lost.session and (request.is_call or request.method == lost.method):
            is_repeat, lost = _key(request) == _key(lost), None
            if is_repeat and not is_fault(request):
                continue
        if request.is_session_lost and request.expects_reply and _action(request) is not None:
            lost, has_recovered = request, False
        kept.append(request)
    return kept


def _key(request: Request) -> Hashable:
    return request.label, comparable(request.params.get("arguments") or None)


def _outcome(request: Request) -> str:
    if (result := request.result) is None:
        return "error"
    return "tool_error" if result.get("isError") is True else "ok"


def _action(request: Request) -> Json | None:
    method, params, response = request.method, request.params, request.response
    if method == "initialize" or (method == "server/discover" and request.result is not None):
        return {"connect": True}
    if method in _VERBS and request.name is not None:
        arguments = as_object(params.get("arguments"))
        return {_VERBS[method]: request.name} | ({"arguments": arguments} if arguments else {})
    if method in LISTS and method != "resources/templates/list" and params.get("cursor") is None:
        return {"list": LISTS[method][0]}
    if uris := request.subscribed_uris:
        return {"subscribe": uris[0]}
    if method == "logging/setLevel" and params.get("level") in LOG_LEVELS:
        return {"set_level": params["level"]}
    if method == "GET" and response.is_stream and request.has_failed and response.seconds <= _LONGEST_PAUSE_SECONDS:
        return {"pause": duration(response.seconds + 0.3)}
    return {"ping": True} if method == "ping" else None
