"""Finds the requests that a careful client may turn down or call a failure, whatever the recorded client made of them.

A drive must not expect success of these, or `grade` would blame a client for being careful.
"""

from simulator.host.errors import InvalidResponse
from simulator.host.validation import definition_flaw, validate_result
from simulator.protocol.jsonrpc import Json, encode
from simulator.protocol.methods import CAPABILITY, advertises
from simulator.protocol.revisions import REVISIONS
from simulator.recording.capture import LISTS, OPENING_METHODS, Capture, Request, as_list, as_object


def refusable_requests(capture: Capture) -> set[Request]:
    answered = [(each, each.result) for each in (*capture.requests, *capture.other_lists) if each.result is not None]
    advertised = (as_object(result.get("capabilities")) for each, result in answered if each.method in OPENING_METHODS)
    offers = list({encode(each): each for each in advertised}.values())
    listed = [as_list(result.get("tools")) for each, result in answered if each.method == "tools/list"]
    tools = {str(tool.get("name")): tool for page in listed for tool in map(as_object, page)}
    is_changing = len(offers) > 1 or _has_differing_lists(answered)
    flawed = {name for name, tool in tools.items() if definition_flaw("tools", "name", tool)}
    refusable = set()
    for request in capture.requests:
        needed, result = CAPABILITY.get(request.method), request.result
        if request.method == "initialize":
            is_refusable = result is not None and str(result.get("protocolVersion")) not in REVISIONS
        elif needed and request.is_session_lost and is_changing:
            # What it asks for may be gone from the next session.
            is_refusable = True
        elif needed and not all(advertises(each, *needed) for each in offers):
            is_refusable = True
        elif request.method == "tools/call" and (tool := tools.get(str(request.name))) is not None:
            is_refusable = request.name in flawed or not _is_valid(tool, result)
        elif request.method == "tools/call":
            is_refusable = bool(listed) or not _is_valid({"name": request.name}, result)
        else:
            is_refusable = request.method in LISTS and result is not None and LISTS[request.method][1] not in result
        if is_refusable:
            refusable.add(request)
    return refusable


def _has_differing_lists(answered: list[tuple[Request, Json]]) -> bool:
    first: dict[str, object] = {}
    pages = ((each.method, result.get(LISTS[each.method][1])) for each, result in answered if each.method in LISTS)
    return any(first.setdefault(method, page) != page for method, page in pages)


def _is_valid(tool: Json, result: Json | None) -> bool:
    try:
        if result is not None and not result.get("isError"):
            # A block of an unknown type is no flaw, and would only be logged.
            validate_result(tool, result | {"content": []} if isinstance(result.get("content"), list) else result)
    except InvalidResponse:
        return False
    return True
