"""The steps that send again what a capture holds."""

import re
from typing import Any

from simulator.profile.values import MILLISECOND, format_duration
from simulator.protocol.jsonrpc import Json, same
from simulator.protocol.methods import LOG_LEVELS, QUESTIONS
from simulator.recording.capture import Request, as_object

MOST_MESSAGES_PER_REQUEST = 100
_QUESTION_KINDS = {method: kind for kind, method in QUESTIONS.items()}
# The headers that a client may act on. The rest are the real host's own business.
_TELLING_HEADERS = re.compile(r"retry-after|www-authenticate|allow|(x-)?rate-?limit.*")
# A client would follow these to the real server.
_LINKS_OUT = re.compile(r',?\s*(resource_metadata|as_uri|authorization_uri)=("[^"]*"|[^\s,]*)')


def duration(seconds: float) -> str:
    """Write a time to two figures, so that like delays share a rule."""
    milliseconds = round(float(f"{seconds:.2g}") * 1000)
    return format_duration(milliseconds * MILLISECOND) if milliseconds % 1000 == 0 else f"{milliseconds / 1000:g}s"


def steps_before(request: Request) -> list[Any]:
    """Return steps for the messages that came ahead of the reply, spread over its time if it `is_paced`."""
    steps = [_step_for(each) for each in request.response.before[:MOST_MESSAGES_PER_REQUEST]]
    if not is_paced(request):
        return steps
    wait = {"wait": duration(request.response.seconds / len(steps))}
    return [each for step in steps for each in (wait, step)]


def is_paced(request: Request) -> bool:
    """Return whether a slow call reported progress. One silent wait as long would trip a timeout that it never did."""
    response = request.response
    has_progress = any(as_object(each).get("method") == "notifications/progress" for each in response.before)
    return has_progress and response.seconds > 0 and request.is_call and not request.has_failed


def _step_for(message: Json | str) -> Json:
    if isinstance(message, str) or not isinstance(method := message.get("method"), str):
        return send_step(message)
    params = as_object(message.get("params"))
    if "id" in message and method in _QUESTION_KINDS:
        asked = {key: value for key, value in params.items() if key != "_meta"}
        return {"ask": {_QUESTION_KINDS[method]: asked, "optional": True}}
    if method == "notifications/progress" and isinstance(params.get("progress"), int | float):
        kinds = {"progress": (int, float), "total": (int, float), "message": (str,)}
        return {"progress": {key: params[key] for key in kinds if type(params.get(key)) in kinds[key]}}
    if method == "notifications/message" and params.get("level") in LOG_LEVELS and "data" in params:
        logger = {"logger": params["logger"]} if isinstance(params.get("logger"), str) else {}
        return {"log": {"level": params["level"], **logger, "data": params["data"]}}
    return send_step(message)


def send_step(message: Json | str) -> Json:
    """Return the step that sends a message even to a client that has not asked for its kind."""
    if isinstance(message, str) or not isinstance(message.get("method"), str):
        return {"send": {"raw": message}}
    return {"send": {key: message[key] for key in ("method", "params", "id") if key in message}}


def reply_step(request: Request) -> Json:
    """Return the step that gives the request's whole response."""
    response, settings = request.response, Json()
    is_plain = response.status in (None, 200) and response.reply is not None
    if response.status is not None and not is_plain:
        settings["status"] = response.status
        headers = {name: value for name, value in response.headers.items() if _TELLING_HEADERS.fullmatch(name)}
        if "www-authenticate" in headers:
            headers["www-authenticate"] = re.sub(r"^(\w+),", r"\1", _LINKS_OUT.sub("", headers["www-authenticate"]))
        if response.body is not None and "content-type" in response.headers:
            headers["content-type"] = response.headers["content-type"]
        settings |= {"headers": headers} if headers else {}
    if (reply := response.reply) is None:
        return {"reply": settings | ({} if response.body is None else {"body": response.body})}
    if reply.keys() - {"result", "error"} != {"jsonrpc", "id"} or not request.expects_reply:
        return {"reply": settings | {"body": reply}}
    settings |= {} if same(reply["id"], request.message["id"]) else {"id": reply["id"]}
    return {"reply": settings | {key: reply[key] for key in ("result", "error") if key in reply}}
