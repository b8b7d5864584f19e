"""Resumes generators when what they wait for has come.

Tasks run one at a time, in the order they became ready. Timers fire by deadline, then by the order in
which they were set. Under a manual clock time moves only in `advancing`, which visits each deadline.
"""

import heapq
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from simulator import limits
from simulator.scheduling.clock import Clock

ArgumentT = TypeVar("ArgumentT")
ResultT = TypeVar("ResultT")


class Signal:
    """Something that tasks wait for. A wake-up with no waiter is lost, so check the condition, then wait."""

    __slots__ = ("waiters",)

    def __init__(self) -> None:
        self.waiters: dict[Task, None] = {}


class Pause(NamedTuple):
    """What a task yields: until the signal, or for the duration, whichever comes first."""

    signal: Signal | None = None
    duration: int | None = None


# Lets I/O and other tasks have a turn. It takes no time, so a manual clock does not hold it up.
NEXT_TURN = Pause(duration=0)

Work: TypeAlias = Generator[Pause, None, ResultT]


class Task:
    __slots__ = ("cancelled", "signal", "timer", "work")

    def __init__(self, work: Work[Any]) -> None:
        self.work = work
        self.cancelled = False
        self.signal: Signal | None = None
        # The sequence number of its live entry in the heap; other entries for it are stale.
        self.timer: int | None = None


class Scheduler:
    def __init__(self, clock: Clock, on_error: Callable[[Exception], None], *, manual: bool) -> None:
        self.is_manual = manual
        self._clock = clock
        self._on_error = on_error
        self._read_clock = clock.now
        self._origin = clock.now()
        self._manual_time = 0
        self._ready: deque[Task] = deque()
        self._timers: list[tuple[int, int, Task]] = []
        self._timers_set = 0
        self._stale_timers = 0
        self._alarm: int | None = None
        self._is_running = False
        self.current: Task | None = None

    def begin(self) -> None:
        """Make this moment time zero."""
        self._origin = self._clock.now()

    def now(self) -> int:
        return self._manual_time if self.is_manual else self._read_clock() - self._origin

    def spawn(self, work: Work[Any]) -> Task:
        self.start(task := Task(work))
        return task

    def start(self, task: Task) -> None:
        """Run the task now, or, if another is running, once that one pauses."""
        self._ready.append(task)
        self._run_ready()

    def start_inside(self, work: Work[Any]) -> None:
        """From within a task or `run_first`, run a new task as far as its first pause, and then go on."""
        outer, self.current = self.current, Task(work)
        try:
            self._step(self.current)
        finally:
            self.current = outer
        self._reset_alarm()

    def run_first(self, action: Callable[[ArgumentT], ResultT], argument: ArgumentT) -> ResultT:
        """Call `action` as if it were a task: the tasks that it starts or wakes run only after it returns."""
        if self._is_running:
            return action(argument)
        self._is_running = True
        try:
            return action(argument)
        finally:
            self._is_running = False
            if self._ready:
                self._run_ready()

    def soon(self, action: Callable[[], None]) -> None:
        """Call `action` in its turn, after the tasks that are already running or ready."""

        def work() -> Work[None]:
            yield from ()
            action()

        self.spawn(work())

    def wake(self, signal: Signal) -> None:
        if signal.waiters:
            for task in list(signal.waiters):
                self._make_ready(task)
            self._run_ready()

    def cancel(self, task: Task) -> None:
        """End the task: at once if it is waiting, and at its next pause if it is running."""
        task.cancelled = True
        if task is not self.current and (task.signal or task.timer is not None):
            self._make_ready(task)
            self._run_ready()

    @property
    def others_are_ready(self) -> bool:
        return bool(self._ready)

    def tick(self) -> None:
        """Resume the tasks whose time has come. The clock's alarm calls this."""
        self._alarm = None
        now, set_before = self.now(), self._timers_set
        # Timers set during this tick wait for the next, or NEXT_TURN would never let I/O in.
        while self._timers and self._timers[0][0] <= now and self._timers[0][1] <= set_before:
            self._fire_next_timer()
        self._reset_alarm()

    def advancing(self, duration: int) -> Iterator[None]:
        """Move a manual clock, yielding before each move so that the caller can let output catch up.

        Raise OverflowError, with the clock where it had got to, if far too many timers fall due.
        """
        target = self._manual_time + duration
        for _ in range(limits.TIMERS_PER_ADVANCE + 1):
            yield
            if not self._timers or self._timers[0][0] > target:
                self._manual_time = target
                self._reset_alarm()
                return
            self._manual_time = max(self._manual_time, self._timers[0][0])
            self._fire_next_timer()
        raise OverflowError(f"more than {limits.TIMERS_PER_ADVANCE:,} timers fell due in one advance")

    def stop(self) -> None:
        """Stop for good. No task is ever resumed again."""
        self._is_running = True
        self._timers.clear()
        self._clock.set_alarm(None)

    def _fire_next_timer(self) -> None:
        _, sequence, task = heapq.heappop(self._timers)
        if task.timer == sequence:
            task.timer = None
            self._make_ready(task)
            self._run_ready()
        else:
            self._stale_timers -= 1

    def _make_ready(self, task: Task) -> None:
        if task.signal is not None:
            del task.signal.waiters[task]
            task.signal = None
        if task.timer is not None:
            task.timer = None
            self._stale_timers += 1
        self._ready.append(task)

    def _run_ready(self) -> None:
        if self._is_running:
            return
        self._is_running = True
        try:
            while self._ready:
                self.current = self._ready.popleft()
                self._step(self.current)
        finally:
            self._is_running = False
            self.current = None
        if self._timers:
            self._reset_alarm()

    def _step(self, task: Task) -> None:
        try:
            pause = None if task.cancelled else next(task.work, None)
            if task.cancelled:
                task.work.close()
                return
        except Exception as error:
            self._on_error(error)
            return
        if pause is None:
            return
        if pause.signal is not None:
            task.signal = pause.signal
            pause.signal.waiters[task] = None
        if pause.duration is not None:
            task.timer = self._timers_set = self._timers_set + 1
            heapq.heappush(self._timers, (self.now() + pause.duration, task.timer, task))

    def _reset_alarm(self) -> None:
        if self._stale_timers > 64 + len(self._timers) // 2:
            self._timers = [entry for entry in self._timers if entry[2].timer == entry[1]]
            heapq.heapify(self._timers)
            self._stale_timers = 0
        deadline = self._timers[0][0] if self._timers else None
        if self.is_manual and deadline is not None and deadline > self._manual_time:
            deadline = None
        if deadline != self._alarm:
            self._alarm = deadline
            self._clock.set_alarm(None if deadline is None else max(0, deadline - self.now()))
