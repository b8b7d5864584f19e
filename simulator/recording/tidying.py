"""Leaves in a capture only what a profile should reproduce, and works out what no single request shows."""

from collections.abc import Hashable
from itertools import count

from simulator.protocol import jsonrpc
from simulator.protocol.jsonrpc import Json, encode
from simulator.protocol.revisions import of_era
from simulator.recording import bodies
from simulator.recording.capture import LISTS, SLOW_SECONDS, Capture, Request, Response, as_object

_UNSEEN_CAPABILITIES: Json = {"elicitation": {}, "sampling": {}, "roots": {}}


def tidy(capture: Capture) -> None:
    """Edit the capture in place. Afterwards a request's `session` is the number that the simulator will give it."""
    _drop_negotiation(capture)
    _drop_sign_in(capture)
    _fold_rounds(capture)
    _number_sessions(capture)
    _mark_lost_sessions(capture)
    _settle_streams(capture)
    _end_unfinished_lists(capture)
    for request in capture.requests:
        _settle_messages(capture, request)


def _drop(capture: Capture, unwanted: list[Request]) -> None:
    dropped = set(unwanted)
    capture.requests = [each for each in capture.requests if each not in dropped]


def _drop_negotiation(capture: Capture) -> None:
    """Drop a client's tries at an era or a transport that the server does not have. `versions` expresses those."""
    working = {each for each in capture.requests if each.result is not None}
    eras, transports = {each.is_stateless for each in working}, {each.transport for each in working}
    tries = []
    for request in capture.requests:
        response = request.response
        is_turned_down = request not in working and response.ending == "whole" and (response.status or 200) < 500
        if request.method == "notifications/cancelled":
            tries.append(request)
        elif is_turned_down and response.status not in (401, 403, 429) and working:
            is_wrong_era = request.method in ("initialize", "server/discover") and request.is_stateless not in eras
            if is_wrong_era or (transports == {"sse"} and request.transport == "http"):
                tries.append(request)
                capture.refuses_handshake |= is_wrong_era and not request.is_stateless
    _drop(capture, tries)


def _drop_sign_in(capture: Capture) -> None:
    first = next((position for position, each in enumerate(capture.requests) if each.result is not None), 0)
    # Any client's first request has no token, and a server may demand one only for some calls.
    signed_in = [position for position, each in enumerate(capture.requests) if each.has_credentials and each.result]
    challenges = [
        each
        for position, each in enumerate(capture.requests[: max([first, *signed_in[-1:]])])
        if each.response.status == 401 and (position < first or not each.has_credentials)
    ]
    capture.note_on(challenges, "the sign-in is left out, so the profile needs no credentials")
    _drop(capture, challenges)


def _fold_rounds(capture: Capture) -> None:
    """Make one request of the rounds of a stateless call, with its questions ahead of the reply as in a session."""
    rounds: list[Request] = []
    asked: dict[Hashable, list[Json | str]] = {}
    for request in capture.requests:
        if not (request.is_stateless and request.is_call):
            continue
        params = request.params
        key = (request.label, encode(params.get("arguments")))
        if "requestState" in params or "inputResponses" in params:
            request.response.before[:0] = asked.pop(key, [])
            first_params = {name: params[name] for name in params if name not in ("requestState", "inputResponses")}
            request.message = request.message | {"params": first_params}
        if (result := request.result) is not None and result.get("resultType") == "input_required":
            questions = as_object(result.get("inputRequests"))
            asked[key] = [*request.response.before, *({"id": name} | as_object(questions[name]) for name in questions)]
            rounds.append(request)
    unfinished = [each for each in rounds if (each.label, encode(each.params.get("arguments"))) in asked]
    capture.note_on(unfinished, "left out, as the client never answered its question")
    _drop(capture, rounds)


def _number_sessions(capture: Capture) -> None:
    """Number the sessions, and give a handshake to each that was open before the capture began."""
    numbers: dict[Hashable, int] = {}
    next_number = count(1)
    has_ids = any(each.session is not None and each.transport == "http" for each in capture.requests)
    requests, joined, astray = [], [], []
    for request in capture.requests:
        if request.is_stateless:
            request.session = None
        elif request.method == "initialize":
            key, request.session = request.session, next(next_number)
            if not request.has_failed or key not in numbers:
                numbers[key] = request.session
            if not has_ids and request.transport == "http":
                request.session = None
        elif request.session is None and (has_ids or request.transport != "http"):
            # A client's mistake is no fault of the server's. But a dead server does not say whose request it lost.
            if request.response.ending in ("whole", "unknown"):
                astray.append(request)
                continue
            request.session = max(numbers.values(), default=None)
        else:
            if request.session not in numbers:
                numbers[request.session] = number = next(next_number)
                requests += _unseen_handshake(request, None if request.session is None else number)
                joined.append(request)
            request.session = None if request.session is None else numbers[request.session]
        requests.append(request)
    capture.requests = requests
    capture.note_on(joined, "the handshake is not in the capture, so a plain one is assumed before")
    capture.note_on(astray, "left out, as the client sent it outside any session")


def _unseen_handshake(first: Request, session: int | None) -> list[Request]:
    params = {
        "protocolVersion": first.revision or of_era("handshake")[0],
        "capabilities": _UNSEEN_CAPABILITIES,
        "clientInfo": {"name": "unknown", "version": "0"},
    }
    messages = [jsonrpc.request("unseen", "initialize", params), jsonrpc.notification("notifications/initialized")]
    return [Request("assumed", first.transport, each, Response(), "POST", session, first.pipe) for each in messages]


def _mark_lost_sessions(capture: Capture) -> None:
    """Mark the refusals that a session never recovered from. One that it did recover from is a passing error."""
    still_working: set[Hashable] = set()
    for request in reversed(capture.requests):
        response = request.response
        if request.session is None or request.method == "initialize":
            continue
        says_session = response.status == 400 and "session" in f"{response.body}{response.reply}".lower()
        if (response.status == 404 or says_session) and request.session not in still_working:
            request.is_session_lost = True
        elif request.is_answered:
            still_working.add(request.session)
    deleted: set[Hashable] = set()
    refusals: set[tuple[Hashable, int | None]] = set()
    after_delete = []
    for request in capture.requests:
        refusal = (request.session, request.response.status)
        request.is_session_lost |= refusal in refusals
        if request.is_session_lost and request.response.is_refusal:
            refusals.add(refusal)
        if request.session in deleted and request.is_session_lost:
            after_delete.append(request)
        elif request.verb == "DELETE" and not request.has_failed:
            deleted.add(request.session)
    _drop(capture, after_delete)


def _settle_streams(capture: Capture) -> None:
    """Keep an event stream's end as a cut only if the client opened another. A capture's end looks just the same."""
    reopened: set[Hashable] = set()
    for request in reversed(capture.requests):
        response = request.response
        if request.verb == "GET":
            if response.ending == "closed" and request.session not in reopened:
                response.ending = "unknown"
            reopened.add(request.session)
        elif request.method == "subscriptions/listen" and _was_listened_to(response):
            for message in response.before[1:]:
                capture.count_unprompted(message)
            if response.ending not in ("unknown", "silent"):
                capture.note_on([request], "not expressed: how the stream ended")
            request.response = Response()
    # A stream or a DELETE races the end of its session, so what it got there says nothing.
    lost = [each for each in capture.requests if each.is_session_lost]
    shown = {each.session for each in lost if each.verb == "POST"}
    _drop(capture, [each for each in lost if each.verb == "DELETE" or (each.verb == "GET" and each.session in shown)])


def _was_listened_to(response: Response) -> bool:
    """Return whether the stream opened, so that its time is how long it lasted, and no delay."""
    return not response.is_refusal and (bool(response.before) or (response.is_stream and response.ending == "unknown"))


def _end_unfinished_lists(capture: Capture) -> None:
    """Take the cursor off a page that no client followed, since the profile will have nothing after it."""
    pages = [each for each in capture.requests if each.method in LISTS and each.result is not None]
    followed = {(each.method, str(each.params.get("cursor"))) for each in pages}
    unfinished = []
    for request in pages:
        result = request.result or {}
        if result.get("nextCursor") is not None and (request.method, str(result["nextCursor"])) not in followed:
            del result["nextCursor"]
            unfinished.append(request)
    capture.note_on(unfinished, "the server had more pages, which the capture lacks, after")


def _settle_messages(capture: Capture, request: Request) -> None:
    response, before = request.response, []
    for message in response.before:
        if isinstance(message, dict) and bodies.is_reply(message) and response.reply is None:
            # A reply under the wrong id.
            response.reply, response.ending = message, "whole"
        elif isinstance(message, dict) and str(message.get("method")).endswith("/list_changed"):
            capture.count_unprompted(message)
        else:
            before.append(message)
    response.before = before
    # The time that a client took over a question was not the server's.
    has_question = any(isinstance(each, dict) and "id" in each for each in before)
    if request.verb == "POST" and (has_question or response.seconds < SLOW_SECONDS or response.ending == "silent"):
        response.seconds = 0
