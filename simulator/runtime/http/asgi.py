"""Running an ASGI app for one request, under uvicorn. No other module knows uvicorn.

Each request gets its own uvicorn protocol object, which sees a connection that carries only that request. It is
driven through `asyncio.Protocol` alone, and nothing of uvicorn's is subclassed. So uvicorn's keep-alive timer
never runs out either: closing an idle connection would be a fault that nobody scripted.

uvicorn sends a body of unknown length in chunks, which HTTP/1.0 lacks. So such a response must not come here for
an HTTP/1.0 request.

`AsgiRunner` holds all that uvicorn does not document, and is why its releases have an upper bound.
"""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from simulator.runtime.http.carrier import ResponseCarrier
from simulator.runtime.http.parsing import HttpRequest

if TYPE_CHECKING:
    from uvicorn import Config
    from uvicorn.server import ServerState

AsgiMessage: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[AsgiMessage]]
Send: TypeAlias = Callable[[AsgiMessage], Awaitable[None]]
AsgiApp: TypeAlias = Callable[[AsgiMessage, Receive, Send], Awaitable[None]]

# The parser has acted on these, and uvicorn is given the body whole.
_HANDLED_HEADERS = ("content-length", "transfer-encoding", "expect", "upgrade")
_CALL_KEY = "mcp_simulator_call"


@cache
def uvicorn_config() -> "Config":
    """Load uvicorn, and return the configuration that every port shares."""
    from uvicorn import Config

    config = Config(
        _run_call, interface="asgi3", http="httptools", ws="none", lifespan="off", log_config=None, proxy_headers=False
    )
    config.load()
    return config


class AsgiRunner:
    """Starts the ASGI calls of one port, and cancels those that are left when it closes."""

    def __init__(self) -> None:
        # Made for the first call, since a port can open before uvicorn is loaded.
        self._state: ServerState | None = None

    def new_protocol(self, call: "AsgiCall") -> asyncio.Protocol:
        """Return a uvicorn protocol object that will run `call` for the request that it is fed."""
        config = uvicorn_config()
        if self._state is None:
            from uvicorn import Server

            # The server never runs.
            self._state = Server(config).server_state
        protocol_class: Callable[..., Any] = config.http_protocol_class
        protocol = protocol_class(config=config, server_state=self._state, app_state={_CALL_KEY: call})
        # `Config(access_log=False)` would silence the access log of a user's own uvicorn in this process too.
        protocol.access_log = False
        return cast(asyncio.Protocol, protocol)

    async def cancel_calls(self) -> None:
        tasks = self._state.tasks if self._state else ()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class AsgiCall(asyncio.Transport):
    """One request's run through an ASGI app. To uvicorn it is the transport, until the response is complete."""

    def __init__(self, runner: AsgiRunner, connection: ResponseCarrier, request: HttpRequest, app: AsgiApp) -> None:
        super().__init__()
        self.is_over = False
        self._connection = connection
        self._app = app
        self._is_last = request.is_http_1_0 or not request.keep_alive
        self._protocol = runner.new_protocol(self)
        self._protocol.connection_made(self)
        self.set_congested(connection.is_congested)
        self._protocol.data_received(_encode_request(request))

    def set_congested(self, is_congested: bool) -> None:
        if is_congested:
            self._protocol.pause_writing()
        else:
            self._protocol.resume_writing()

    def disconnect(self) -> None:
        """Tell uvicorn that its connection is gone, unless it has been told. An app that still runs learns of it."""
        if not self.is_over:
            self.is_over = True
            self._protocol.connection_lost(None)

    async def run_app(self, scope: AsgiMessage, receive: Receive, send: Send) -> None:
        async def send_and_watch_for_end(message: AsgiMessage) -> None:
            if self._is_last and message["type"] == "http.response.start":
                # Older releases of uvicorn miss a `close` among other options, and do not announce every close.
                others = [field for field in message.get("headers", ()) if field[0] != b"connection"]
                message = {**message, "headers": [*others, (b"connection", b"close")]}
            await send(message)
            if message["type"] == "http.response.body" and not message.get("more_body") and not self.is_over:
                self.disconnect()
                # If the connection is not to be kept, uvicorn has called `close` by now.
                self._connection.end_response(keep_alive=True)

        try:
            await self._app(scope, receive, send_and_watch_for_end)
        except asyncio.CancelledError:
            # Only a closing port or event loop cancels the task, and uvicorn would log that as an error of the app's.
            self.disconnect()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self.is_over:
            self._connection.write(bytes(data))

    def close(self) -> None:
        if not self.is_over:
            self._connection.hang_up("fin")

    def is_closing(self) -> bool:
        return self.is_over or self._connection.transport.is_closing()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._connection.transport.get_extra_info(name, default)

    def pause_reading(self) -> None:
        """Do nothing: uvicorn already has the whole request."""

    def resume_reading(self) -> None:
        """Do nothing: uvicorn already has the whole request."""


async def _run_call(scope: AsgiMessage, receive: Receive, send: Send) -> None:
    await scope["state"].pop(_CALL_KEY).run_app(scope, receive, send)


def _encode_request(request: HttpRequest) -> bytes:
    head, body = request.head, request.body or b""
    target = request.raw_path.decode() + (f"?{head.query}" if head.query else "")
    version = "1.0" if request.is_http_1_0 else "1.1"
    fields = "".join(f"{name}: {value}\r\n" for name, value in head.headers.items() if name not in _HANDLED_HEADERS)
    return (
        f"{head.verb} {target} HTTP/{version}\r\n{fields}content-length: {len(body)}\r\n\r\n".encode("latin-1") + body
    )
