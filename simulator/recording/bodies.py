"""Finds the messages in the body of an HTTP response."""

from collections.abc import Iterable
from typing import Any

from simulator.protocol.jsonrpc import Json, decode
from simulator.protocol.sse import Event, EventParser
from simulator.recording.capture import Response, is_reply_to


def parsed(data: bytes) -> Any:
    """Return the JSON in the data, or else its text."""
    try:
        value = decode(data.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        value = None
    return value if isinstance(value, dict | list) else data.decode(errors="replace")


def events_in(body: bytes) -> list[Event]:
    """Return the events of a stream. The last counts if its JSON is whole, since some tools trim a body's end."""
    parser = EventParser()
    events = parser.feed(body)
    return events + [each for each in parser.feed(b"\n\n") if not isinstance(parsed(each.data), str)]


def messages_in(payloads: Iterable[bytes]) -> list[Json | str]:
    messages: list[Json | str] = []
    for value in map(parsed, filter(bytes.strip, payloads)):
        messages += [each if isinstance(each, dict) else str(each) for each in _members(value)]
    return messages


def stream_messages(events: Iterable[Event]) -> list[Json | str]:
    return messages_in(each.data for each in events if each.event == "message")


def is_reply(message: Json | str) -> bool:
    return isinstance(message, dict) and "method" not in message and ("id" in message or "jsonrpc" in message)


def take_messages(response: Response, request: Json, messages: list[Json | str]) -> list[Json | str]:
    """Give the response its reply and what came before that. Return what came after."""
    for position, message in enumerate(messages):
        if isinstance(message, dict) and is_reply(message) and is_reply_to(request, message):
            response.reply, response.ending = message, "whole"
            response.before += messages[:position]
            return messages[position + 1 :]
    response.before += messages
    return []


def read_body(response: Response, request: Json, body: bytes) -> list[Json | str]:
    """Fill in a response from all of its body. Return the messages that came after the reply."""
    if response.is_stream and not response.is_refusal:
        response.ending = "closed" if "id" in request else "whole"
        return take_messages(response, request, stream_messages(events_in(body)))
    response.ending, value = "whole", parsed(body)
    replies = [each for each in _members(value) if isinstance(each, dict) and is_reply(each)]
    own = [each for each in replies if is_reply_to(request, each)]
    if own or (replies and isinstance(value, dict)):
        response.reply = (own or replies)[0]
    elif body:
        response.body = body.decode(errors="replace")
    return []


def _members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
