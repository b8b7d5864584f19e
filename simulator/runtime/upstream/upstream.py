"""A real server behind a simulated one. It outlives that server's resets, and ends with the simulator."""

import asyncio
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from subprocess import Popen

from simulator.backend.interface import Backend, Interpreter
from simulator.backend.upstream.network import Process, ProcessListener, ResponseListener
from simulator.backend.upstream.overlaid import OverlaidServer
from simulator.keyed import Keyed
from simulator.profile.profile import Profile
from simulator.runtime.loop import new_event_loop, pause
from simulator.runtime.upstream.errors import UpstreamError
from simulator.runtime.upstream.http_client import HttpClient, Request
from simulator.runtime.upstream.processes import Post, Processes
from simulator.runtime.upstream.target import Target

# At the end, how long the DELETE of each session is waited for.
_GOODBYE_POLLS, _POLL_SECONDS = 200, 0.005


class Upstream:
    """Implements `Network`. Call one of the `start_` methods before any client connects."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.url, self.headers = target.url, target.headers
        # Takes a bug of the simulator's own.
        self.on_error: Callable[[Exception], None] | None = None
        self._http = HttpClient(target.url, _tls_context(target.url)) if target.url else None
        self._processes: Processes | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        # Both are None where the engine is on the loop too.
        self._run_turn: Post | None = None
        self._loop_thread: threading.Thread | None = None

    def backend(self, profile: Profile, keyed: Keyed, interpreter: Interpreter) -> Backend:
        return OverlaidServer(self, profile, keyed, interpreter)

    def start_on_this_loop(self) -> None:
        """Start for an engine on the running event loop. Raise UpstreamError if the command cannot start."""
        self._loop = asyncio.get_running_loop()
        self._start_processes()

    def start_on_threads(self, run_turn: Post) -> None:
        """Start for an engine that has no event loop, and that `run_turn` enters from any thread."""
        self._run_turn = run_turn
        if self._http is not None:
            self._loop = new_event_loop()
            self._loop_thread = threading.Thread(target=self._loop.run_forever, daemon=True)
            self._loop_thread.start()
        self._start_processes()

    async def stop_on_this_loop(self) -> None:
        """End every process and connection, after the engine has stopped."""
        if (processes := self._processes) is not None:
            self._processes = None
            await asyncio.to_thread(processes.close)
        if self._http is not None:
            for _ in range(_GOODBYE_POLLS):
                if not self._http.is_busy:
                    break
                await pause(_POLL_SECONDS)
            self._http.close()
            await pause()

    def stop_on_threads(self) -> None:
        if self._loop is not None:
            asyncio.run_coroutine_threadsafe(self.stop_on_this_loop(), self._loop).result()
        elif self._processes is not None:
            self._processes.close()

    def popen_of(self, pid: int) -> Popen[bytes] | None:
        return self._processes.popen_of(pid) if self._processes else None

    def launch(self, listener: ProcessListener) -> Process:
        assert self._processes is not None
        return self._processes.launch(listener)

    def request(
        self, verb: str, url: str, headers: dict[str, str], body: bytes, listener: ResponseListener
    ) -> Callable[[], None]:
        http, loop = self._http, self._loop
        assert http is not None and loop is not None
        data = http.encode(verb, url, headers, body)
        if self._loop_thread is None:
            http.send(request := Request(data, listener, self._guarded))
            return request.hang_up
        loop.call_soon_threadsafe(http.send, request := Request(data, listener, self._post))
        return lambda: _call_soon(loop, request.hang_up)

    def _start_processes(self) -> None:
        if argv := self.target.argv:
            try:
                self._processes = Processes(argv, self._post)
            except OSError as error:
                hint = "; a URL begins with http:// or https://" if len(argv) == 1 and ":" in argv[0][2:] else ""
                hint = "; there is no shell, so set a variable with `env NAME=VALUE ...`" if "=" in argv[0] else hint
                program = argv[0].partition("=")[0]
                raise UpstreamError(f"cannot start the upstream `{program}`: {error.strerror}{hint}") from None

    def _post(self, action: Callable[[], None]) -> None:
        if self._run_turn is not None:
            self._run_turn(partial(self._guarded, action))
        elif self._loop is not None:
            _call_soon(self._loop, partial(self._guarded, action))

    def _guarded(self, action: Callable[[], None]) -> None:
        try:
            action()
        except Exception as error:
            if self.on_error is None:
                raise
            self.on_error(error)


def _call_soon(loop: asyncio.AbstractEventLoop, action: Callable[[], None]) -> None:
    # The loop is closed once the simulator has stopped.
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(action)


def _tls_context(url: str) -> ssl.SSLContext | None:
    if not url.startswith("https:"):
        return None
    import httpx

    try:
        return httpx.create_ssl_context()
    except OSError as error:
        raise UpstreamError(f"cannot load the trusted certificates; check SSL_CERT_FILE: {error}") from None
