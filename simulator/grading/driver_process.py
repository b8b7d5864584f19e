"""A driver that is a program of its own, spoken to in JSON lines."""

import asyncio
import json
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self, cast

from simulator.grading.driver import FORMAT, OUTCOMES, DriverError, Emit
from simulator.grading.patience import Patience
from simulator.grading.process_tree import ProcessTree
from simulator.protocol.jsonrpc import Json
from simulator.reports.terminal import harmless

_START_SECONDS = 30
_EXIT_SECONDS = 2
_LONGEST_LINE = 128 << 20
_LOG_BYTES = 16 << 10
_LAST_WORDS = 3


class DriverProcess(asyncio.SubprocessProtocol):
    """Use it in `async with`, or call `start` and `stop`. It serves one case after another while `is_usable`."""

    def __init__(self, command: Sequence[str]) -> None:
        self.client = ""
        self.connections = 0
        self._command = command
        self._transport: asyncio.SubprocessTransport | None = None
        self._tree: ProcessTree | None = None
        self._line = bytearray()
        self._log = bytearray()
        # By action id. The greeting is awaited under 0.
        self._awaited: dict[int, asyncio.Future[Json]] = {}
        self._last_id = 0
        self._emit: Emit = lambda _: None
        self._launches_servers = False
        self._trouble: str | None = None
        self._has_exited = asyncio.Event()

    async def __aenter__(self) -> Self:
        return await self.start()

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    @property
    def is_usable(self) -> bool:
        return self._trouble is None and not self._has_exited.is_set()

    def take_log(self) -> str:
        """The end of what it has written to stderr since the last time."""
        log, self._log = self._log, bytearray()
        return log.decode(errors="replace")

    async def start(self, seconds: float = _START_SECONDS) -> Self:
        """Returns once the driver has greeted, so that its start-up is no part of any case."""
        try:
            await self._launch(seconds)
        except BaseException:
            await self.abandon()
            raise
        return self

    async def _launch(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        greeting = self._awaited[0] = loop.create_future()
        # Windows finds `npx.cmd` only by its whole name.
        program = shutil.which(self._command[0]) or self._command[0]
        pipe = subprocess.PIPE
        try:
            await loop.subprocess_exec(
                lambda: self, program, *self._command[1:], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise DriverError(f"cannot start {self._command[0]}: {error.strerror}") from None
        await Patience(self).wait([greeting], seconds)
        if not greeting.done():
            self._fail(f'wrote no greeting such as {{"format": {FORMAT}, "client": "NAME"}} in {seconds:g}s')
        self._raise_any_trouble()
        # Behind `uv run` or `npx`, the real driver is a child.
        self._survey()

    async def perform(self, action: Json, emit: Emit) -> Json:
        self._raise_any_trouble()
        if action["action"] == "connect":
            self.connections += 1
            self._launches_servers = action["transport"] == "stdio"
        elif action["action"] == "close" and self._launches_servers:
            self._survey()
        self._emit = emit
        # Ids are ours to give, so that a late outcome of one case cannot pass for an outcome of the next.
        self._last_id += 1
        outcome = self._awaited[self._last_id] = asyncio.get_running_loop().create_future()
        self._stdin().write(json.dumps(action | {"id": self._last_id}).encode() + b"\n")
        report: Json = await outcome
        if not report:
            self._raise_any_trouble()
        return report

    def usable_part(self, seconds: float) -> float:
        return seconds if self._tree is None else self._tree.usable_part(seconds)

    async def stop(self) -> None:
        """Lets it exit by itself first, so that it can save its coverage or its logs."""
        try:
            if self._transport is not None and self.is_usable:
                self._survey()
                self._stdin().close()
                await self._exit()
        finally:
            await self.abandon()

    async def abandon(self) -> None:
        self._fail("was stopped")
        if self._tree is not None and self._transport is not None:
            tree, self._tree = self._tree, None
            tree.kill()
            try:
                await self._exit()
            finally:
                self._transport.close()

    async def _exit(self) -> None:
        exiting = asyncio.ensure_future(self._has_exited.wait())
        try:
            with suppress(DriverError):
                await Patience(self).wait([exiting], _EXIT_SECONDS)
        finally:
            exiting.cancel()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._tree = ProcessTree(self._transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._log += data
            del self._log[:-_LOG_BYTES]
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            line, self._line = bytes(self._line) + end, bytearray()
            if line.strip() and self._trouble is None:
                self._take(line)
        if self._trouble is None:
            self._line += rest
        if len(self._line) > _LONGEST_LINE:
            self._fail(f"wrote a line of more than {_LONGEST_LINE >> 20} MiB")

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            # If it is dying, that is the better thing to report.
            asyncio.get_running_loop().call_later(_EXIT_SECONDS, self._fail, "closed its stdout")

    def process_exited(self) -> None:
        self._has_exited.set()
        # Its last words may still be in the pipes, whose end cannot be awaited: a child may hold them open.
        asyncio.get_running_loop().call_later(0.1, self._report_exit)

    def _report_exit(self) -> None:
        status = (self._transport and self._transport.get_returncode()) or 0
        how = f"of signal {-status}" if status < 0 else f"with status {status}"
        lines = [line.strip() for line in self._log.decode(errors="replace").splitlines() if line.strip()]
        # Node ends with a dump of the error's fields and its own version, well after the cause.
        causes = [line for line in lines if "Error" in line.partition(":")[0]]
        last_words = " | ".join(causes[-1:] or lines[-_LAST_WORDS:])
        self._fail(f"died {how}" + (f": {harmless(last_words, 400)}" if last_words else ""))

    def _take(self, line: bytes) -> None:
        try:
            message = json.loads(line)
        except (ValueError, RecursionError):
            message = None
        if (complaint := self._complaint(message)) is not None:
            self._fail(f"wrote {complaint}: {harmless(line[:200].decode(errors='replace').rstrip(), 120)}")
        elif "event" in message:
            self._emit(message)
        else:
            if 0 in self._awaited:
                self.client, message = harmless(message.get("client", ""), 100), message | {"id": 0}
            if not (outcome := self._awaited.pop(message["id"])).done():
                outcome.set_result(message)

    def _complaint(self, message: Any) -> str | None:
        if not isinstance(message, dict):
            return "something other than a JSON object on stdout, where its logs must not go"
        if 0 in self._awaited:
            return None if message.get("format") == FORMAT else f'a first line without "format": {FORMAT}'
        if "event" in message:
            return None
        if type(message.get("id")) is not int or message["id"] not in self._awaited:
            return "a line with neither an `event` nor the `id` of an open action"
        return None if message.get("outcome") in OUTCOMES else f"an `outcome` other than {', '.join(OUTCOMES)}"

    def _fail(self, trouble: str) -> None:
        self._trouble = self._trouble or f"the driver {trouble}"
        while self._awaited:
            if not (outcome := self._awaited.popitem()[1]).done():
                outcome.set_result({})

    def _raise_any_trouble(self) -> None:
        if self._trouble is not None:
            raise DriverError(self._trouble)

    def _survey(self) -> None:
        if self._tree is not None:
            self._tree.survey()

    def _stdin(self) -> asyncio.WriteTransport:
        if self._transport is None:
            raise DriverError("the driver has not been started")
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
