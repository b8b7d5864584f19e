"""The methods that both eras share."""

from simulator.backend.builtin import lists, prompts, resources, tools
from simulator.backend.builtin.call import Call, Outcome
from simulator.backend.builtin.offer import Offer
from simulator.protocol.jsonrpc import METHOD_NOT_FOUND, RpcError
from simulator.protocol.revisions import Revision


def method_not_found(method: str | None, status: int = 200) -> RpcError:
    return RpcError(METHOD_NOT_FOUND, f"Method not found: {method}", status=status)


def serve(call: Call, offer: Offer, revision: Revision) -> Outcome:
    """Serve a method that the caller has found to be on offer."""
    method, revision = call.method, offer.shaping(revision)
    if method == "tools/call":
        return tools.call_tool(call, offer, revision)
    if method in lists.LISTS:
        return lists.page(call, method, offer, revision)
    if method == "resources/read":
        return resources.read(call, offer, revision)
    return prompts.get(call, offer, revision) if method == "prompts/get" else prompts.complete(call, offer)
