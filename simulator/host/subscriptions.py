"""Keeping notifications coming. A subscription dies with its session, with its stream, or for no reason given."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from simulator.host.backoff import Backoff, jittered
from simulator.host.declarations import KEYS
from simulator.host.errors import DeadlineExceeded, HostError, ProtocolError, SessionLost, TransportError
from simulator.host.operations import in_rounds
from simulator.host.options import log
from simulator.host.session import Session
from simulator.protocol.jsonrpc import Json, same
from simulator.protocol.methods import advertises
from simulator.protocol.stateless import SUBSCRIPTION_ID, meta_of

_LONGEST_QUIET = 8


class Listen:
    """One filter of `subscriptions/listen`, sent again whenever its stream is refused, falls short or ends."""

    def __init__(self, session: Session, wanted: Json) -> None:
        self._session = session
        self._wanted = wanted
        self._granted = asyncio.Event()
        self._task = session.tasks.spawn(self._keep_open())

    async def granted(self) -> None:
        """Waits for the first acknowledgement, or raises the reason why there will be none."""
        waiting = asyncio.ensure_future(self._granted.wait())
        try:
            await asyncio.wait([waiting, self._task], return_when=asyncio.FIRST_COMPLETED)
        finally:
            waiting.cancel()
        if not self._granted.is_set():
            error = None if self._task.cancelled() else self._task.exception()
            raise error or SessionLost("the session has ended")

    def stop(self) -> None:
        self._task.cancel()

    async def _keep_open(self) -> None:
        options = self._session.options
        backoff = Backoff(options)
        while True:
            began, retry_after = time.monotonic(), None
            try:
                await self._listen()
            except SessionLost:
                raise
            except HostError as error:
                log.info("subscriptions/listen failed: %s", error)
                is_hopeless = not self._granted.is_set() and backoff.failures + 1 >= options.limits.attempts
                if is_hopeless or not options.safeguards.resubscription:
                    raise
                retry_after = error.retry_after if isinstance(error, TransportError) else None
            if time.monotonic() - began > options.limits.quiet:
                backoff.reset()
            await backoff.wait(retry_after)

    async def _listen(self) -> None:
        session, request_id = self._session, next(self._session.ids)
        acknowledgement: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

        def observe(method: str, params: Json) -> None:
            is_ours = same(meta_of(params).get(SUBSCRIPTION_ID), request_id)
            if is_ours and method == "notifications/subscriptions/acknowledged" and not acknowledgement.done():
                acknowledgement.set_result(params.get("notifications"))

        session.observers.append(observe)
        stream = session.tasks.spawn(
            session.exchange(request_id, "subscriptions/listen", {"notifications": self._wanted})
        )
        try:
            async with session.options.deadline("subscriptions/listen", session.options.limits.probe):
                await asyncio.wait([acknowledgement, stream], return_when=asyncio.FIRST_COMPLETED)
            if acknowledgement.done():
                self._check(acknowledgement.result())
                if self._granted.is_set():
                    # Notices that were sent between the two streams are gone.
                    session.declarations.invalidate(*(kind for kind in KEYS if f"{kind}ListChanged" in self._wanted))
                self._granted.set()
            await stream
            raise TransportError("the server has ended the subscription")
        finally:
            session.observers.remove(observe)
            stream.cancel()

    def _check(self, granted: object) -> None:
        granted = granted if isinstance(granted, dict) else {}
        missing = [key for key, value in self._wanted.items() if granted.get(key) != value]
        if missing:
            log.warning("the server did not grant %s", ", ".join(missing))
        if len(missing) == len(self._wanted) and self._session.options.safeguards.resubscription:
            raise ProtocolError(f"the server acknowledged subscriptions/listen without {', '.join(missing)}")


async def listen_for_list_changes(session: Session) -> None:
    """A stateless server announces nothing unless it is asked. If it refuses, the lists still age."""
    wanted = {f"{kind}ListChanged": True for kind in KEYS if advertises(session.capabilities, kind, "listChanged")}
    if wanted and session.is_stateless and session.options.safeguards.refresh:
        with suppress(HostError, TimeoutError):
            await asyncio.wait_for(Listen(session, wanted).granted(), session.options.limits.grace)


class Subscription:
    """The wish to hear of one resource. It outlives sessions, and is put to each one anew."""

    def __init__(self, uri: str) -> None:
        self.uri = uri
        self._contents: object = None
        self._listen: Listen | None = None

    async def begin(self, session: Session) -> None:
        session.require("resources/subscribe")
        noticed = asyncio.Event()

        def observe(method: str, params: Json) -> None:
            if method == "notifications/resources/updated" and params.get("uri") == self.uri:
                noticed.set()
                self._tell(session)

        session.observers.append(observe)
        try:
            await self._subscribe(session)
        except BaseException:
            session.observers.remove(observe)
            if self._listen is not None:
                self._listen.stop()
            raise
        if session.options.safeguards.resubscription:
            session.tasks.spawn(self._watch(session, noticed))

    async def renew(self, session: Session, error: HostError) -> None:
        """After `begin` has failed in a new session. Nobody waits for it, so nobody else would try again."""
        backoff = Backoff(session.options)
        while isinstance(error, TransportError) and (error.is_transient or isinstance(error, DeadlineExceeded)):
            await backoff.wait(error.retry_after)
            if session.is_doubted:
                await session.verify()
            if session.rpc.lost is not None:
                return
            try:
                await self.begin(session)
                return
            except HostError as again:
                error = again

    def _tell(self, session: Session) -> None:
        try:
            session.options.on_update(self.uri)
        except Exception:
            # The application must not take the reader or the watch down with it.
            log.exception("on_update failed for %s", self.uri)

    async def _subscribe(self, session: Session) -> None:
        if self._listen is not None:
            self._listen.stop()
        if session.is_stateless:
            self._listen = Listen(session, {"resourceSubscriptions": [self.uri]})
            await self._listen.granted()
        else:
            await session.request("resources/subscribe", {"uri": self.uri})

    async def _watch(self, session: Session, noticed: asyncio.Event) -> None:
        """Silence can mean that nothing has changed, or that nobody is telling us. Only a read can say which."""
        patience, is_silent = 1, False
        while session.rpc.lost is None:
            was_noticed = noticed.is_set()
            noticed.clear()
            try:
                if await self._has_changed(session) and not was_noticed:
                    # The notice may be on its way, since it travels on another stream than the read.
                    if not (is_silent and await _is_set_within(noticed, session.options.limits.first_backoff)):
                        self._tell(session)
                    if is_silent and not noticed.is_set():
                        log.warning("%s changed with no notice; subscribing again", self.uri)
                        await self._subscribe(session)
            except HostError as error:
                log.info("watching %s: %s", self.uri, error)
                if session.is_doubted:
                    # There may be no next call to settle it.
                    await session.verify()
            is_silent = not await _is_set_within(noticed, jittered(session.options.limits.quiet * patience))
            patience = min(patience * 2, _LONGEST_QUIET) if is_silent else 1

    async def _has_changed(self, session: Session) -> bool:
        result = await in_rounds(session, "resources/read", {"uri": self.uri})
        before, self._contents = self._contents, result.get("contents")
        return before is not None and before != self._contents


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
