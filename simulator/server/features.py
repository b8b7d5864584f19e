"""The methods that both eras share, and the state behind them."""

from collections.abc import Generator
from typing import Any

from simulator.protocol.jsonrpc import INTERNAL_ERROR, METHOD_NOT_FOUND, Json, RpcError
from simulator.protocol.methods import CAPABILITY, advertises
from simulator.protocol.revisions import Revision
from simulator.server import lists, prompts, resources, tools
from simulator.server.call import Call, Unanswered
from simulator.server.keyed import Keyed
from simulator.server.offer import Offer


def method_not_found(method: str | None, status: int = 200) -> RpcError:
    return RpcError(METHOD_NOT_FOUND, f"Method not found: {method}", status=status)


def is_offered(method: str | None, capabilities: Json) -> bool:
    return method in CAPABILITY and advertises(capabilities, *CAPABILITY[method])


class Features:
    def __init__(self, offer: Offer, keyed: Keyed) -> None:
        self.offer = offer
        self.keyed = keyed
        self.executions: dict[str, int] = {}

    def serve(self, call: Call, offer: Offer, revision: Revision) -> Generator[Any, None, Json]:
        """For a method that the era module has found to be on offer."""
        method = call.method
        if method == "tools/call":
            return (yield from tools.call_tool(call, offer, revision, self.executions, self.keyed))
        if method in lists.LISTS:
            return lists.page(call, method, offer, revision)
        if method == "completion/complete":
            return prompts.complete(call, offer)
        try:
            serve = resources.read if method == "resources/read" else prompts.get
            return (yield from serve(call, offer, revision))
        except Unanswered as reason:
            raise RpcError(INTERNAL_ERROR, f"Cannot go on: {reason}") from None
