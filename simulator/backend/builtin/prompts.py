"""`prompts/get` and `completion/complete`."""

from functools import partial
from typing import Any

from simulator.backend.builtin import recorded
from simulator.backend.builtin.call import Call, Outcome, after_steps
from simulator.backend.builtin.offer import Offer
from simulator.profile.definitions import Definition
from simulator.profile.lookups import as_text
from simulator.protocol.jsonrpc import INVALID_PARAMS, Json, RpcError
from simulator.protocol.params import optional_object, required
from simulator.protocol.revisions import Revision
from simulator.protocol.shaping import content_block

_MOST_COMPLETIONS = 100


def _find(call: Call, offer: Offer, name: str) -> Definition:
    if (prompt := offer.sections["prompts"].find(call, name)) is None:
        raise RpcError(INVALID_PARAMS, f"Unknown prompt: {name}")
    return prompt


def get(call: Call, offer: Offer, revision: Revision) -> Outcome:
    name = required(call.params, "name", str)
    if offer.sections["prompts"].find(call, name) is None:
        recorded.refuse_unknown(offer, "prompts", name, optional_object(call.params, "arguments"))
    prompt = _find(call, offer, name)
    arguments = optional_object(call.params, "arguments")
    fill_in = partial(_filled_in, call, name, prompt, revision)
    if match := recorded.find(call, prompt, name, arguments):
        return recorded.answer(call, match, partial(_recorded_result, revision), fill_in)
    recorded.refuse_miss(offer, "prompts", prompt, name, arguments)
    for key in arguments:
        required(arguments, key, str)
    declared = prompt.listed.get("arguments")
    for each in declared if isinstance(declared, list) else ():
        if isinstance(each, dict) and each.get("required") and str(each.get("name")) not in arguments:
            raise RpcError(INVALID_PARAMS, f"Missing required argument: {each.get('name')}")
    return after_steps(prompt, {}, fill_in)


def _recorded_result(revision: Revision, written: Any) -> Json:
    """Make a result from a whole one, or from what `messages` could hold."""
    if isinstance(written, dict) and "messages" in written:
        return written
    return {"messages": [_message(each, revision) for each in (written if isinstance(written, list) else [written])]}


def _filled_in(call: Call, name: str, prompt: Definition, revision: Revision) -> Json:
    if "messages" in prompt.behaviour:
        messages = call.render(prompt.behaviour["messages"], ("prompt", name, 1), {})
    else:
        given = (f"{key}: {as_text(value)}" for key, value in optional_object(call.params, "arguments").items())
        messages = "\n".join([f"Made-up text of the prompt {name}.", *given])
    result = {key: value for key, value in prompt.listed.items() if key == "description"}
    many = messages if isinstance(messages, list) else [messages]
    return result | {"messages": [_message(each, revision) for each in many]}


def _message(written: Any, revision: Revision) -> Json:
    message: Json = written if isinstance(written, dict) else {"content": as_text(written)}
    return {"role": "user"} | message | {"content": content_block(message.get("content"), revision)}


def complete(call: Call, offer: Offer) -> Json:
    reference, argument = required(call.params, "ref", dict), required(call.params, "argument", dict)
    if reference.get("type") == "ref/prompt":
        owner = _find(call, offer, required(reference, "name", str))
    elif reference.get("type") == "ref/resource":
        uri = required(reference, "uri", str)
        if (found := offer.sections["resources"].by_key.get(uri)) is None:
            raise RpcError(INVALID_PARAMS, f"Unknown resource: {uri}")
        owner = found
    else:
        raise RpcError(INVALID_PARAMS, 'Invalid params: "ref.type" must be "ref/prompt" or "ref/resource"')
    typed = required(argument, "value", str).lower()
    choices = map(as_text, owner.behaviour.get("complete", {}).get(required(argument, "name", str), ()))
    values = [choice for choice in choices if choice.lower().startswith(typed)]
    has_more = len(values) > _MOST_COMPLETIONS
    return {"completion": {"values": values[:_MOST_COMPLETIONS], "total": len(values), "hasMore": has_more}}
