"""`resources/read`."""

from functools import partial
from typing import Any

from simulator.backend.builtin import recorded
from simulator.backend.builtin.call import Call, Outcome, after_steps
from simulator.backend.builtin.offer import Offer
from simulator.backend.builtin.placeholders import placeholder
from simulator.backend.builtin.uri_templates import match_template
from simulator.profile.definitions import Definition
from simulator.profile.lookups import as_text
from simulator.protocol.jsonrpc import Json, RpcError
from simulator.protocol.params import required
from simulator.protocol.revisions import Revision

_LONGEST_TEMPLATED_URI = 2000


def find(call: Call, offer: Offer, uri: str, revision: Revision) -> tuple[Definition, Json]:
    """Return the resource and the values of its template's variables, or raise RpcError."""
    definitions = offer.sections["resources"]
    if (resource := definitions.find(call, uri)) is not None:
        return resource, {}
    for position in definitions.templates if len(uri) <= _LONGEST_TEMPLATED_URI else ():
        template = definitions.as_listed(call, position)
        if (variables := match_template(str(template.listed["uriTemplate"]), uri)) is not None:
            return template, variables
    raise RpcError(revision.missing_resource_code, "Resource not found", {"uri": uri})


def read(call: Call, offer: Offer, revision: Revision) -> Outcome:
    uri = required(call.params, "uri", str)
    definitions = offer.sections["resources"]
    # A template's recorded reads come first, since the real server may have matched more loosely than we do.
    for position in [definitions.by_name[uri]] if uri in definitions.by_name else definitions.templates:
        if match := recorded.find(call, position.definition, uri, uri):
            make_up = partial(_contents, call, offer, uri, match.definition, {})
            return recorded.answer(call, match, partial(_recorded_result, uri, match.definition), make_up)
    try:
        resource, variables = find(call, offer, uri, revision)
    except RpcError:
        recorded.refuse_unknown(offer, "resources", uri, uri)
        raise
    recorded.refuse_miss(offer, "resources", resource, uri, uri)
    return after_steps(resource, variables, lambda: _contents(call, offer, uri, resource, variables))


def _recorded_result(uri: str, resource: Definition, written: Any) -> Json:
    """Make a result from a whole one, or from the resource's text."""
    if isinstance(written, dict) and "contents" in written:
        return written
    media_type = {key: value for key, value in resource.listed.items() if key == "mimeType"}
    return {"contents": [{"uri": uri, **media_type, "text": as_text(written)}]}


def _contents(call: Call, offer: Offer, uri: str, resource: Definition, variables: Json) -> Json:
    # Keyed by its edits, so that Faker data in a resource holds still until the resource changes.
    key = ("resource", uri, offer.sections["resources"].edit_counts.get(uri, 0) + 1)
    if "contents" in resource.behaviour:
        return {"contents": call.render(resource.behaviour["contents"], key, variables)}
    form = "blob" if "blob" in resource.behaviour else "text"
    content = {"uri": uri} | {key: value for key, value in resource.listed.items() if key == "mimeType"}
    if form not in resource.behaviour:
        return {"contents": [content | placeholder(uri, content.get("mimeType"))]}
    content[form] = as_text(call.render(resource.behaviour[form], key, variables))
    return {"contents": [content]}
