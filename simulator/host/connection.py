"""The succession of sessions with one server: at most one is current, and work waits at the gate for it."""

import asyncio
import itertools
import time
from collections.abc import Callable
from contextlib import suppress

from simulator.host.backoff import Backoff
from simulator.host.errors import HostError, SessionLost, TransportError
from simulator.host.links.link import Link, Receiver
from simulator.host.negotiation import negotiate
from simulator.host.options import Options, log
from simulator.host.session import Session
from simulator.host.subscriptions import Subscription, listen_for_list_changes
from simulator.host.tasks import Tasks
from simulator.protocol.revisions import Era


class Connection:
    def __init__(self, make_link: Callable[[Receiver], Link], options: Options) -> None:
        # The newest session that finished its handshake. It may have been lost since.
        self.session: Session | None = None
        # What the application has asked for, which each new session must be told again.
        self.subscriptions: dict[str, Subscription] = {}
        self.log_level: str | None = None
        self._make_link = make_link
        self._options = options
        self._is_open = False
        self._generations = itertools.count(1)
        self._ids = itertools.count(1)
        self._repair: asyncio.Task[Session] | None = None
        self._half_open: asyncio.Future[Session] | None = None
        self._revivals = Backoff(options)
        self._tasks = Tasks()
        self._closing = Tasks()

    async def open(self) -> None:
        if not self._is_open:
            self._is_open = True
            self._repair = self._tasks.spawn(self._replace())
        await self.ready(through_the_gate=True)

    async def ready(self, *, through_the_gate: bool = False) -> Session:
        """The gate. All who arrive while there is no good session share one attempt to get one."""
        if not self._is_open:
            raise SessionLost("the client is not connected", may_have_run=False, is_transient=False)
        if self._repair is None or self._repair.done():
            session = self.session
            is_good = session is not None and session.rpc.lost is None and not session.is_doubted
            if session is not None and (is_good or not self._options.safeguards.recovery):
                return session
            self._repair = self._tasks.spawn(self._verify_or_replace())
        repair = self._repair
        awaited: list[asyncio.Future[Session]] = [repair]
        if not (self._options.safeguards.gate or through_the_gate):
            awaited.append(self._half_open_session())
        # Not `await repair`: one caller that gives up must not cancel it for the others.
        done, _ = await asyncio.wait(awaited, return_when=asyncio.FIRST_COMPLETED)
        if repair.cancelled():
            raise SessionLost("the client was closed", may_have_run=False, is_transient=False)
        return (repair if repair.done() else done.pop()).result()

    def _half_open_session(self) -> asyncio.Future[Session]:
        """What a client with no gate takes for a connection: `initialize` is sent, but not answered."""
        if self._half_open is None:
            self._half_open = asyncio.get_running_loop().create_future()
        return self._half_open

    async def _verify_or_replace(self) -> Session:
        if (session := self.session) is not None and session.rpc.lost is None:
            await session.verify()
            if session.rpc.lost is None:
                return session
        return await self._replace()

    async def _replace(self) -> Session:
        backoff, limits = Backoff(self._options), self._options.limits
        era: Era | None = None
        if self.session is not None:
            # First, as some servers allow a client only one session.
            await self._retire(self.session)
            # A server that had sessions a moment ago need not be probed. If it has changed, `initialize` says so.
            era = "stateless" if self.session.is_stateless else "handshake"
        while True:
            try:
                return await self._begin_session(era)
            except TransportError as error:
                is_worth_waiting = error.is_transient and (error.retry_after or 0) <= limits.longest_backoff
                if not is_worth_waiting or backoff.failures + 1 >= limits.connect_attempts:
                    # So that the callers do not multiply these attempts by their own.
                    error.is_transient = False
                    if backoff.failures:
                        error.args = (f"no session after {backoff.failures + 1} attempts: {error}",)
                    raise
                log.info("no session yet: %s", error)
                if era is None and isinstance(error, SessionLost) and self._options.safeguards.fallback:
                    # Some older servers die of the probe.
                    era = "handshake"
                await backoff.wait(error.retry_after)

    async def _begin_session(self, likely_era: Era | None) -> Session:
        before, safeguards = self.session, self._options.safeguards
        session = Session(next(self._generations), self._make_link, self._ids, self._options)

        def on_greeting() -> None:
            if not (half_open := self._half_open_session()).done():
                half_open.set_result(session)

        try:
            await negotiate(session, likely_era, on_greeting)
            if before is not None and not safeguards.isolation:
                session.capabilities = before.capabilities | session.capabilities
                session.declarations.cached = before.declarations.cached
            await listen_for_list_changes(session)
            await self._restore(session)
        except BaseException:
            await self._retire(session)
            raise
        finally:
            if self._half_open is not None and self._half_open.done():
                self._half_open = None
        self.session = session
        self._watch(session)
        return session

    def keep(self, subscription: Subscription) -> None:
        """From now on each new session is told of it."""
        self.subscriptions[subscription.uri] = subscription
        if self.session is not None and len(self.subscriptions) == 1:
            self._watch(self.session)

    def _watch(self, session: Session) -> None:
        if self.subscriptions and self._options.safeguards.recovery and self._options.safeguards.resubscription:
            self._tasks.spawn(self._outlive(session))

    async def _restore(self, session: Session) -> None:
        """What the new session does not offer is left out, and is asked of the next one."""
        if not self._options.safeguards.resubscription:
            return
        for subscription in list(self.subscriptions.values()):
            try:
                await subscription.begin(session)
            except SessionLost:
                raise
            except HostError as error:
                log.warning("the subscription to %s is not renewed: %s", subscription.uri, error)
                session.tasks.spawn(subscription.renew(session, error))
        if self.log_level is not None:
            with suppress(HostError):
                await session.set_level(self.log_level)

    async def _outlive(self, session: Session) -> None:
        """The next call replaces a lost session. But a subscriber only listens, and may never make one."""
        began = time.monotonic()
        await session.rpc.ended.wait()
        if time.monotonic() - began > self._options.limits.quiet:
            self._revivals.reset()
        retry_after = None
        while self.session is session:
            await self._revivals.wait(retry_after)
            try:
                await self.ready(through_the_gate=True)
            except HostError as error:
                retry_after = error.retry_after if isinstance(error, TransportError) else None

    async def _retire(self, session: Session) -> None:
        # Shielded: a shutdown that is cut short leaves a process or a session behind.
        await asyncio.shield(self._closing.spawn(session.close()))

    async def close(self) -> None:
        self._is_open = False
        self.subscriptions.clear()
        await self._tasks.cancel()
        if self.session is not None:
            await self._retire(self.session)
        await self._closing.finish(None)
