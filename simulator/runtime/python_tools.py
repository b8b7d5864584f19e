"""Runs one server's Python tools, so that one that never returns cannot take the test run with it.

A plain function holds its server up: the server's thread does nothing meanwhile but what the tool asks of it. The
function itself runs on a second thread, though, so the server can stop waiting when the test needs it. Its reply is
then late, as that of an `async def` tool always is. Those share an event loop on a third thread.

The threads are daemons, where an executor's would be joined at exit.
"""

import asyncio
import inspect
import math
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from simulator import limits
from simulator.runtime.loop import new_asyncio_loop, pause
from simulator.runtime.real_time import monotonic
from simulator.scheduling.executors import UnfinishedTool

ResultT = TypeVar("ResultT")
_POLL_SECONDS = 0.01


class _ToolCall:
    def __init__(self) -> None:
        self.outcome: Future[Any] = Future()
        self.is_cancelled = False
        # Set while the call is being awaited.
        self.task: asyncio.Task[Any] | None = None


class _FunctionThread:
    """Runs jobs one at a time, in order."""

    def __init__(self) -> None:
        # None ends the thread.
        self.jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.unfinished_jobs = 0
        self.thread = threading.Thread(target=self._run, name="mcp-simulator tools", daemon=True)
        self.thread.start()

    def _run(self) -> None:
        while job := self.jobs.get():
            job()


class _DaemonExecutor(ThreadPoolExecutor):
    """Gives each `asyncio.to_thread` of a tool a thread that nobody joins. asyncio accepts no other base class."""

    def submit(self, function: Callable[..., ResultT], /, *arguments: Any, **keywords: Any) -> Future[ResultT]:
        outcome: Future[ResultT] = Future()
        outcome.set_running_or_notify_cancel()
        job = partial(_settle, outcome, partial(function, *arguments, **keywords))
        threading.Thread(target=job, name="mcp-simulator tool's worker", daemon=True).start()
        return outcome


class _AwaitingThread:
    """Awaits what tools return. It is apart from the server's loop, since a coroutine can block too."""

    def __init__(self) -> None:
        self._loop = new_asyncio_loop()
        self._loop.set_default_executor(_DaemonExecutor())
        self._closing = asyncio.Event()
        self._tasks: set[asyncio.Task[None]] = set()
        self._poller: asyncio.Task[None] | None = None
        self.thread = threading.Thread(target=self._run, name="mcp-simulator async tools", daemon=True)
        self.thread.start()

    def start(self, call: _ToolCall, awaitable: Awaitable[Any]) -> None:
        self._loop.call_soon_threadsafe(self._start, call, awaitable)

    def cancel(self, call: _ToolCall) -> None:
        self._loop.call_soon_threadsafe(lambda: call.task and call.task.cancel())

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._closing.wait())

    def _start(self, call: _ToolCall, awaitable: Awaitable[Any]) -> None:
        self._tasks.add(task := self._loop.create_task(self._await(call, awaitable)))
        task.add_done_callback(self._tasks.discard)
        if self._poller is None or self._poller.done():
            self._poller = self._loop.create_task(self._poll())

    async def _await(self, call: _ToolCall, awaitable: Awaitable[Any]) -> None:
        call.task = asyncio.current_task()
        if call.is_cancelled:
            self.cancel(call)
        try:
            call.outcome.set_result(await awaitable)
        except BaseException as error:
            if isinstance(error, asyncio.CancelledError) and (call.is_cancelled or self._closing.is_set()):
                call.outcome.set_result(None)
            else:
                call.outcome.set_exception(error)

    async def _poll(self) -> None:
        """Keep the loop turning: a test that sets a tool's `asyncio.Event` from its own thread does not wake it."""
        while self._tasks:
            await pause(_POLL_SECONDS)


class PythonTools:
    """Starts no thread until a tool is called."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._functions: _FunctionThread | None = None
        self._awaiting: _AwaitingThread | None = None
        self._is_closed = False
        # What the running tool has asked of the server. It is None unless the server is being held up.
        self._asked: list[Callable[[], None]] | None = None
        # One for each thread that needs the server: when its patience ends.
        self._deadlines: list[float] = []
        # The late calls that may yet raise, or have raised and not been heard.
        self._uncollected: set[_ToolCall] = set()

    @property
    def is_tool_thread(self) -> bool:
        """Whether the caller is a plain tool of this server."""
        return (functions := self._functions) is not None and functions.thread is threading.current_thread()

    def run(self, tool: Callable[[Any], Any], arguments: Any) -> Any:
        """Call the tool from the server's thread, and return its result or an `UnfinishedTool`."""
        call = _ToolCall()
        if inspect.iscoroutinefunction(tool):
            self._await(call, tool(arguments))
        elif not self._call_function(call, partial(tool, arguments)):
            return call.outcome.result()
        self._uncollected.add(call)
        call.outcome.add_done_callback(partial(self._forget_success, call))
        when_done = partial(_call_when_done, call.outcome, asyncio.get_running_loop())
        return UnfinishedTool(when_done, partial(self._take_result, call), partial(self._cancel, call))

    def run_on_held_server(self, action: Callable[[], ResultT]) -> Future[ResultT] | None:
        """Have the server's thread run the action if it is waiting for the calling tool. Otherwise return None."""
        with self._changed:
            if self._asked is None or not self.is_tool_thread:
                return None
            outcome: Future[ResultT] = Future()
            self._asked.append(partial(_settle, outcome, action))
            self._changed.notify_all()
            return outcome

    @contextmanager
    def needing_server(self, within: float = math.inf) -> Iterator[None]:
        """Meanwhile, let no tool hold the server up for long, nor at all once `within` seconds have passed."""
        with self._changed:
            self._deadlines.append(deadline := monotonic() + within)
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._deadlines.remove(deadline)

    def wait_for_functions(self, deadline: float) -> None:
        """Wait until no plain tool is running, or until that reading of the monotonic clock."""
        with self._changed:
            while self._is_busy() and not self.is_tool_thread and (left := deadline - monotonic()) > 0:
                self._changed.wait(left)

    def leave_blocked_function(self) -> None:
        """Let later calls go ahead of a plain tool for which the server no longer waits."""
        with self._changed:
            if self._functions is not None and self._is_busy() and self._asked is None:
                self._functions.jobs.put(None)
                self._functions = None

    def close(self, deadline: float) -> list[BaseException]:
        """End the threads, or leave them at the deadline. Return what tools raised that the server never heard."""
        self.wait_for_functions(deadline)
        with self._changed:
            self._is_closed = True
            threads = []
            if self._functions is not None:
                self._functions.jobs.put(None)
                threads += [] if self._is_busy() else [self._functions.thread]
            if self._awaiting is not None:
                self._awaiting.close()
                threads.append(self._awaiting.thread)
        for thread in threads:
            if thread is not threading.current_thread():
                thread.join(limits.TOOL_HOLD_SECONDS)
        ended = [call.outcome for call in list(self._uncollected) if call.outcome.done()]
        return [error for outcome in ended if (error := outcome.exception()) is not None]

    def _is_busy(self) -> bool:
        return self._functions is not None and self._functions.unfinished_jobs > 0

    def _call_function(self, call: _ToolCall, function: Callable[[], Any]) -> bool:
        """Queue the function, and hold the server up for it. Return whether its outcome is left for later."""
        returned: Future[Any] = Future()

        def job() -> None:
            _settle(returned, function)
            if (error := returned.exception()) is not None:
                call.outcome.set_exception(error)
            elif inspect.isawaitable(returned.result()):
                self._await(call, returned.result())
            else:
                call.outcome.set_result(returned.result())
            with self._changed:
                functions.unfinished_jobs -= 1
                self._changed.notify_all()

        with self._changed:
            functions = self._functions = self._functions or _FunctionThread()
            functions.unfinished_jobs += 1
            functions.jobs.put(job)
            # An earlier call is blocked. The server has stopped waiting for that one, and so cannot for this.
            if functions.unfinished_jobs > 1:
                return True
            self._hold_server()
            return self._is_busy() or (returned.exception() is None and inspect.isawaitable(returned.result()))

    def _hold_server(self) -> None:
        """Do only what the tool asks, until it returns or another thread has waited long enough."""
        blocked_at = monotonic() + limits.TOOL_HOLD_SECONDS
        self._asked = []
        while self._is_busy():
            if self._asked:
                self._asked.pop()()
            elif not self._deadlines:
                self._changed.wait()
            elif (left := min(blocked_at, *self._deadlines) - monotonic()) > 0:
                self._changed.wait(left)
            else:
                break
        self._asked = None

    def _await(self, call: _ToolCall, awaitable: Awaitable[Any]) -> None:
        with self._changed:
            if not self._is_closed:
                self._awaiting = self._awaiting or _AwaitingThread()
                self._awaiting.start(call, awaitable)

    def _cancel(self, call: _ToolCall) -> None:
        """Cancel what is being awaited. A plain function cannot be stopped."""
        call.is_cancelled = True
        if self._awaiting is not None:
            self._awaiting.cancel(call)

    def _forget_success(self, call: _ToolCall, outcome: Future[Any]) -> None:
        if outcome.exception() is None:
            self._uncollected.discard(call)

    def _take_result(self, call: _ToolCall) -> Any:
        self._uncollected.discard(call)
        return call.outcome.result()


def _settle(outcome: Future[ResultT], function: Callable[[], ResultT]) -> None:
    try:
        outcome.set_result(function())
    except BaseException as error:
        outcome.set_exception(error)


def _call_when_done(outcome: Future[Any], loop: asyncio.AbstractEventLoop, callback: Callable[[], None]) -> None:
    def post(_: Future[Any]) -> None:
        # The server may have stopped, and closed its loop.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(callback)

    outcome.add_done_callback(post)
