"""The shapes that each revision's schema gives to a client's params and results.

They are no stricter than the schema, and leave out its rarely used fields. A field that the revision does not define
may hold anything. Cursors and `requestState` are left out, since a client only echoes them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from simulator.journal.redaction import REDACTED_NUMBER
from simulator.protocol.jsonrpc import encode
from simulator.protocol.methods import LOG_LEVELS
from simulator.protocol.revisions import REVISIONS, Revision
from simulator.protocol.stateless import CLIENT_CAPABILITIES, CLIENT_INFO, LOG_LEVEL

_LONGEST_VALUE = 60


class Mismatch(NamedTuple):
    """One place where a value departs from its shape."""

    # Such as "params.name is missing, but must be a string".
    description: str
    # True for a null in place of leaving an optional field out, which many servers put up with.
    is_needless_null: bool = False


class Kind(NamedTuple):
    """A value with no parts to look into."""

    name: str
    fits: Callable[[Any], bool]


class Each(NamedTuple):
    """An array or an object, all of whose members have one shape."""

    container: type
    member: "Shape"


class Tagged(NamedTuple):
    """An object whose `type` says which fields it has; or, if `may_be_array`, an array of them."""

    fields_by_type: "dict[str, Fields]"
    may_be_array: bool = False


# An object. A key that ends in "?" is optional.
Fields: TypeAlias = "dict[str, Shape]"
Shape: TypeAlias = "Kind | Each | Tagged | Fields"


def shown(value: Any) -> str:
    """Return a client's value as JSON that is short enough for a sentence."""
    text = encode(value).decode()
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."


def is_integer(value: Any) -> bool:
    """Return whether JSON Schema takes it for an integer, as it does 2.0."""
    return type(value) is int or (type(value) is float and value.is_integer())


def id_key(value: Any) -> bytes:
    """Return a key that is equal for equal ids or tokens. 2.0 is 2, and "2" is not."""
    return encode(int(value) if is_integer(value) else value)


def _one_of(*values: str) -> Kind:
    return Kind(f"one of {', '.join(values)}", lambda value: value in values)


def _is_form_value(value: Any) -> bool:
    return isinstance(value, str | int | float) or (isinstance(value, list) and all(map(STRING.fits, value)))


STRING = Kind("a string", lambda value: isinstance(value, str) and not value.startswith(REDACTED_NUMBER))
ID = Kind("a string or an integer", lambda value: isinstance(value, str) or is_integer(value))
NUMBER = Kind("a number", lambda value: type(value) in (int, float))
_BOOLEAN = Kind("true or false", lambda value: isinstance(value, bool))
_FILE_URI = Kind("a file:// URI", lambda value: isinstance(value, str) and value.lower().startswith("file://"))
_FORM_VALUE = Kind("a string, a number, a boolean or an array of strings", _is_form_value)
_IMPLEMENTATION: Fields = {"name": STRING, "version": STRING}
_MEDIA: Fields = {"data": STRING, "mimeType": STRING}
ERROR: Fields = {"code": Kind("an integer", is_integer), "message": STRING}
# What every revision with a handshake asks for is what the oldest one does.
_OLDEST = list(REVISIONS.values())[-1]


def has_sampling_tools(revision: Revision) -> bool:
    # They came in the same revision as the modes of elicitation.
    return "elicitation.mode" not in revision.lacks


def _capabilities(revision: Revision) -> Fields:
    fields: Fields = {"experimental?": {}, "sampling?": {}, "roots?": {}}
    if revision.era == "handshake":
        fields["roots?"] = {"listChanged?": _BOOLEAN}
    if "ask.elicitation" not in revision.lacks:
        fields["elicitation?"] = {} if "elicitation.mode" in revision.lacks else {"form?": {}, "url?": {}}
    if has_sampling_tools(revision):
        fields["sampling?"] = {"tools?": {}, "context?": {}}
    if "capability.extensions" not in revision.lacks:
        fields["extensions?"] = Each(dict, {})
    return fields


@cache
def request_shapes(revision: Revision | None) -> dict[str, Fields]:
    """Return the params of each request that a client can send. With no revision, what every session asks for."""
    revision = revision or _OLDEST
    meta: Fields = {"progressToken?": ID}
    shapes: dict[str, Fields] = {
        "tools/list": {},
        "tools/call": {"name": STRING, "arguments?": {}},
        "resources/list": {},
        "resources/templates/list": {},
        "resources/read": {"uri": STRING},
        "prompts/list": {},
        "prompts/get": {"name": STRING, "arguments?": Each(dict, STRING)},
        "completion/complete": {
            "ref": Tagged({"ref/prompt": {"name": STRING}, "ref/resource": {"uri": STRING}}),
            "argument": {"name": STRING, "value": STRING},
        },
    }
    if revision.era == "handshake":
        shapes |= {
            "initialize": {
                "protocolVersion": STRING,
                "capabilities": _capabilities(revision),
                "clientInfo": _IMPLEMENTATION,
            },
            "ping": {},
            "resources/subscribe": {"uri": STRING},
            "resources/unsubscribe": {"uri": STRING},
            "logging/setLevel": {"level": _one_of(*LOG_LEVELS)},
        }
    else:
        meta |= {
            f"{CLIENT_CAPABILITIES}?": _capabilities(revision),
            f"{CLIENT_INFO}?": _IMPLEMENTATION,
            f"{LOG_LEVEL}?": _one_of(*LOG_LEVELS),
        }
        wanted: Fields = {f"{kind}ListChanged?": _BOOLEAN for kind in ("tools", "prompts", "resources")}
        wanted["resourceSubscriptions?"] = Each(list, STRING)
        shapes |= {"server/discover": {}, "subscriptions/listen": {"notifications": wanted}}
        for method in ("tools/call", "resources/read", "prompts/get"):
            shapes[method]["inputResponses?"] = {}
    return {method: fields | {"_meta?": meta} for method, fields in shapes.items()}


@cache
def notification_shapes(revision: Revision | None) -> dict[str, Fields]:
    """Return the params of each notification that a client can send."""
    # Only the revision that has tasks lets a cancellation name no request.
    is_id_optional = revision is None or "capability.tasks" not in revision.lacks
    cancelled: Fields = {"requestId?" if is_id_optional else "requestId": ID, "reason?": STRING}
    if revision is not None and revision.era == "stateless":
        return {"notifications/cancelled": cancelled}
    return {
        "notifications/cancelled": cancelled,
        "notifications/initialized": {},
        "notifications/roots/list_changed": {},
        "notifications/progress": {"progressToken": ID, "progress": NUMBER, "total?": NUMBER},
    }


@cache
def result_shapes(revision: Revision) -> dict[str, Fields]:
    """Return the result of each question that a server can ask."""
    blocks: dict[str, Fields] = {"text": {"text": STRING}, "image": _MEDIA}
    if "content.audio" not in revision.lacks:
        blocks["audio"] = _MEDIA
    if has_sampling_tools(revision):
        blocks["tool_use"] = {"id": STRING, "name": STRING, "input": {}}
        blocks["tool_result"] = {"toolUseId": STRING, "content": Each(list, {})}
    shapes: dict[str, Fields] = {
        "roots/list": {"roots": Each(list, {"uri": _FILE_URI, "name?": STRING})},
        "sampling/createMessage": {
            "role": _one_of("user", "assistant"),
            "content": Tagged(blocks, may_be_array=has_sampling_tools(revision)),
            "model": STRING,
            "stopReason?": STRING,
        },
    }
    if "ask.elicitation" not in revision.lacks:
        action = _one_of("accept", "decline", "cancel")
        shapes["elicitation/create"] = {"action": action, "content?": Each(dict, _FORM_VALUE)}
    return shapes


def gravest_mismatch(value: Any, shape: Shape, path: str) -> Mismatch | None:
    """Return the first mismatch, passing over needless nulls if there is any other. None if the value fits."""
    found: list[Mismatch] = []
    _collect(value, shape, path, found)
    return min(found, key=lambda each: each.is_needless_null) if found else None


def _collect(value: Any, shape: Shape, path: str, found: list[Mismatch]) -> None:
    if isinstance(shape, dict) and isinstance(value, dict):
        _collect_in_fields(value, shape, path, found)
    elif isinstance(shape, Each) and isinstance(value, shape.container):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):  # type: ignore[arg-type]
            _collect(member, shape.member, f"{path}.{key!s:.40}", found)
    elif isinstance(shape, Tagged) and isinstance(value, dict):
        tag: Fields = {"type": _one_of(*shape.fields_by_type)}
        _collect_in_fields(value, tag | shape.fields_by_type.get(str(value.get("type")), {}), path, found)
    elif isinstance(shape, Tagged) and shape.may_be_array and isinstance(value, list):
        _collect(value, Each(list, Tagged(shape.fields_by_type)), path, found)
    elif not (isinstance(shape, Kind) and shape.fits(value)):
        found.append(Mismatch(f"{path} is {shown(value)}, but must be {_name_of(shape)}"))


def _collect_in_fields(value: dict[str, Any], fields: Fields, path: str, found: list[Mismatch]) -> None:
    for written, shape in fields.items():
        key = written.removesuffix("?")
        if key not in value:
            if key == written:
                found.append(Mismatch(f"{path}.{key} is missing, but must be {_name_of(shape)}"))
        elif (member := value[key]) is None and key != written:
            description = f"{path}.{key} is null, but must be {_name_of(shape)} or left out"
            found.append(Mismatch(description, is_needless_null=True))
        # Any object fits an empty mapping of fields.
        elif not (shape.fits(member) if isinstance(shape, Kind) else not shape and isinstance(member, dict)):
            _collect(member, shape, f"{path}.{key}", found)


def _name_of(shape: Shape) -> str:
    if isinstance(shape, Kind):
        return shape.name
    return "an array" if isinstance(shape, Each) and shape.container is list else "an object"
