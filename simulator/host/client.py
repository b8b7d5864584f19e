"""What an application calls, and the one place that decides whether a failure gets another try."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Literal, Self, TypeVar

from simulator.host.backoff import Backoff
from simulator.host.connection import Connection
from simulator.host.declarations import KEYS
from simulator.host.errors import HostError, NotOffered, SessionLost, TransportError, Unauthorized
from simulator.host.links import link_maker
from simulator.host.operations import call_tool, in_rounds
from simulator.host.options import Options, log
from simulator.host.session import Session
from simulator.host.subscriptions import Subscription
from simulator.protocol.jsonrpc import Json

ResultT = TypeVar("ResultT")


class Client:
    """A client of one server, given by its URL or as the argv of a stdio server. Clients share nothing."""

    def __init__(
        self,
        server: str | Sequence[str],
        options: Options | None = None,
        *,
        transport: Literal["stdio", "http", "sse"] | None = None,
    ) -> None:
        self.options = options or Options()
        self._connection = Connection(link_maker(server, transport, self.options), self.options)
        # `Retry-After` binds every request, not only the one that got it.
        self._not_before = 0.0
        self._subscribing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def __aenter__(self) -> Self:
        try:
            await self.connect()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def session(self) -> Session | None:
        """The newest session. Do not keep it: it can be replaced during any call."""
        return self._connection.session

    async def connect(self) -> None:
        try:
            await self._connection.open()
        except Unauthorized as error:
            if not await self._renew_token(error):
                raise
            await self._connection.open()

    async def close(self) -> None:
        await self._connection.close()

    def set_token(self, token: str) -> None:
        self.options.token = token
        if self.session is not None:
            # What one user was shown is not for the next.
            self.session.declarations.invalidate(*KEYS)

    async def list(self, kind: Literal["tools", "resources", "prompts"], *, max_age: float | None = None) -> list[Json]:
        """Every page. By default a cached list serves for as long as its `ttlMs` allows."""
        return await self._perform(lambda session: session.declarations.get(kind, max_age))

    async def call(self, name: str, arguments: Json | None = None) -> Json:
        """The tool's result. Raises ToolError for one with `isError`."""
        return await self._perform(lambda session: call_tool(session, name, arguments or {}))

    async def read(self, uri: str) -> Json:
        return await self._perform(lambda session: in_rounds(session, "resources/read", {"uri": uri}))

    async def prompt(self, name: str, arguments: Json | None = None) -> Json:
        params = {"name": name, "arguments": arguments or {}}
        return await self._perform(lambda session: in_rounds(session, "prompts/get", params))

    async def ping(self) -> None:
        await self._perform(Session.ping)

    async def set_level(self, level: str) -> None:
        await self._perform(lambda session: session.set_level(level))
        self._connection.log_level = level

    async def subscribe(self, uri: str) -> None:
        """`on_update` hears of the resource until the client is closed."""
        async with self._subscribing[uri]:
            if uri not in self._connection.subscriptions:
                subscription = Subscription(uri)
                await self._perform(subscription.begin)
                self._connection.keep(subscription)

    async def _perform(self, operation: Callable[[Session], Awaitable[ResultT]]) -> ResultT:
        """Each try binds the operation to one session, and plans it afresh from what that session offers."""
        backoff, has_renewed, has_lost_one = Backoff(self.options), False, False
        attempts_left = self.options.limits.attempts
        while True:
            attempts_left -= 1
            await self._wait_as_told()
            try:
                return await operation(await self._connection.ready())
            except Unauthorized as error:
                if has_renewed or not await self._renew_token(error):
                    raise
                has_renewed = True
            except HostError as error:
                if isinstance(error, TransportError) and error.retry_after is not None:
                    self._not_before = time.monotonic() + error.retry_after
                if attempts_left <= 0 or not self._is_worth_retrying(error):
                    raise
                log.info("trying again after: %s", error)
                # One lost session is routine, and is replaced at once. A second means that something is wrong.
                is_routine = isinstance(error, SessionLost) and not error.may_have_run and not has_lost_one
                has_lost_one |= isinstance(error, SessionLost)
                if not is_routine:
                    await backoff.wait()

    def _is_worth_retrying(self, error: HostError) -> bool:
        if not isinstance(error, TransportError):
            return not self.options.safeguards.error_classes and not isinstance(error, NotOffered)
        if isinstance(error, SessionLost) and not self.options.safeguards.recovery:
            return False
        return error.is_transient

    async def _wait_as_told(self) -> None:
        seconds = self._not_before - time.monotonic()
        if seconds <= 0 or not self.options.safeguards.backoff:
            return
        if seconds > self.options.limits.longest_backoff:
            message = f"the server asks for no requests for another {seconds:.0f}s"
            raise TransportError(message, may_have_run=False, is_transient=False, retry_after=seconds)
        await asyncio.sleep(seconds)

    async def _renew_token(self, error: Unauthorized) -> bool:
        if self.options.renew_token is None or error.status != 401:
            return False
        self.set_token(await self.options.renew_token())
        return True
