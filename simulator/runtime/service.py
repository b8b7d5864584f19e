"""The servers of a hub, reachable on one or two ports."""

from collections.abc import Iterable
from importlib import import_module

from simulator.engine.engine import Engine
from simulator.runtime.http.access import Access
from simulator.runtime.http.asgi import AsgiApp, AsgiMessage, Receive, Send
from simulator.runtime.http.event_stream_wire import load_event_streams
from simulator.runtime.http.port import HttpPort
from simulator.runtime.http.routing import NoServer, Router
from simulator.runtime.http.startup_gate import StartupGate
from simulator.runtime.hub import Hub
from simulator.runtime.preloading import SIGN_IN, Stage, load
from simulator.runtime.server_handle import ServerHandle
from simulator.runtime.time_limit import end_child, start_child_for


class PortError(Exception):
    """A port cannot be bound. The message is for the user."""


class Service:
    """Serves every server and the control API on the `shared` port, and the default server on its `own`, if bound.

    A fault must touch neither another server nor the control API. So only a server with a port to itself
    can really refuse connections; on the shared port its requests are reset instead.
    """

    def __init__(
        self,
        hub: Hub,
        default: ServerHandle,
        host: str,
        allowed_origins: Iterable[str] = (),
        gate: StartupGate | None = None,
    ) -> None:
        """Load all that a server can need, unless the caller gives a `gate` and does so while the service runs."""
        if gate is None:
            load(Stage.LANGUAGE)
        self._gate = gate
        self.hub = hub
        self.default = default
        self.access = Access(host, allowed_origins)
        self._host = host
        self.shared: HttpPort | None = None
        self.own: HttpPort | None = None

    def bind_shared(self, port: int, app: AsgiApp) -> None:
        """Bind the port for all servers, where `app` serves every other path. Raise PortError if that fails."""
        self.shared = self._bind(port, Router(self.access, self.hub.engine, self.hub.has_auth), app)

    def bind_own(self, port: int) -> None:
        """Bind a port for the default server alone. Raise PortError if that fails."""
        self.own = self._bind(port, Router(self.access, self._default_engine, self._default_has_auth), _not_found)
        self.default.on_availability = self.own.set_available

    @property
    def url(self) -> str:
        """The default server's MCP URL."""
        return f"{self._ports()[0].origin}/mcp"

    async def start(self) -> None:
        """Accept connections on the bound ports, and start the default server. Its upstream may raise UpstreamError."""
        if self.default.upstream is not None:
            self.default.upstream.start_on_this_loop()
        if self._gate is None:
            await load_event_streams()
        if self.default.profile.auth is not None:
            import_module(SIGN_IN)
        start_child_for(self.default.profile.rules, wait=True)
        for port in self._ports():
            await port.open()
        self.hub.add(self.default)

    async def stop(self) -> None:
        """Stop every server, and close the ports with all their connections."""
        self.hub.stop()
        for port in self._ports():
            await port.close()
        if self.default.upstream is not None:
            await self.default.upstream.stop_on_this_loop()
        end_child()

    def _ports(self) -> list[HttpPort]:
        return [port for port in (self.own, self.shared) if port is not None]

    def _bind(self, port: int, router: Router, app: AsgiApp) -> HttpPort:
        try:
            return HttpPort(self._host, port, router, app, self.hub.memory, self._gate)
        except (OSError, OverflowError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise PortError(f"cannot listen on {self._host} port {port}: {cause}") from None

    def _default_has_auth(self, name: str) -> bool:
        return name in ("default", self.default.name) and self.default.profile.auth is not None

    def _default_engine(self, name: str, may_create: bool) -> Engine:
        if name not in ("default", self.default.name):
            raise NoServer("this port has only one server, at /mcp and /sse")
        return self.default.engine


async def _not_found(scope: AsgiMessage, receive: Receive, send: Send) -> None:
    body = b"Not found. MCP is at /mcp, and HTTP+SSE at /sse.\n"
    headers = [(b"content-type", b"text/plain"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 404, "headers": headers})
    await send({"type": "http.response.body", "body": body})
