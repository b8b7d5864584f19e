"""The client's side of each transport. A link carries one session's bytes, and is closed with that session."""

from collections.abc import Callable, Sequence

from simulator.host.links.legacy_sse import LegacySseLink
from simulator.host.links.link import Link, Receiver, TokenSource
from simulator.host.links.stdio import StdioLink
from simulator.host.links.streamable import StreamableLink
from simulator.host.options import Options


def link_factory(
    server: str | Sequence[str], transport: str | None, options: Options, authorizer: TokenSource | None = None
) -> Callable[[Receiver], Link]:
    """Return a factory of links to `server`, a URL or an argv. Raise ValueError if `transport` does not suit it."""
    if isinstance(server, str) and server.startswith(("http://", "https://")):
        if transport in (None, "http"):
            return lambda receiver: StreamableLink(server, receiver, options, authorizer)
        if transport == "sse":
            return lambda receiver: LegacySseLink(server, receiver, options, authorizer)
    elif server and not isinstance(server, str) and transport in (None, "stdio"):
        return lambda receiver: StdioLink(server, receiver, options)
    raise ValueError(
        f"expected a URL for `http` or `sse`, or an argv for `stdio`; got {server!r} for `{transport or 'any'}`"
    )
