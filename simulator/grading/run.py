"""A whole run of `grade`: every planned case, within a time limit, with its regressions confirmed."""

import asyncio
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from simulator.grading.baseline import Baseline
from simulator.grading.plan import Planned
from simulator.grading.pool import Pool
from simulator.grading.progress import Progress
from simulator.reports.case import Case

_CONFIRMATIONS = 2


@dataclass
class Run:
    planned: Sequence[Planned]
    command: Sequence[str]
    timeout: float
    time_limit: float
    jobs: int
    baseline: Baseline | None = None

    client: str = ""
    logs: dict[str, str] = field(default_factory=dict)
    was_interrupted: bool = False
    _finished: dict[str, Case] = field(default_factory=dict)

    def play(self) -> list[Case]:
        """Raises DriverError if the driver cannot start. After Ctrl-C, gives the cases that had finished."""
        try:
            asyncio.run(self._play())
        except (KeyboardInterrupt, asyncio.CancelledError):
            self.was_interrupted = True
            return [self._finished[each.name] for each in self.planned if each.name in self._finished]
        late = f"not finished within the time limit of {self.time_limit:g}s"
        return [
            self._finished.get(each.name) or Case(each.name, each.profile.name, each.transport, error=late)
            for each in self.planned
        ]

    async def _play(self) -> None:
        _cancel_on_signals()
        pool, progress = Pool(self.command, self.timeout), Progress(len(self.planned), sys.stderr)
        self.logs, is_complete = pool.logs, False

        def finish(case: Case) -> None:
            self._finished[case.name] = case
            progress.add(case)

        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(self.time_limit):
                    await pool.open()
                    self.client = pool.client
                    await pool.play(self.planned, self.jobs, finish)
                    progress.clear()
                    if self.baseline is not None:
                        await self._confirm(pool, self.baseline)
                    is_complete = True
        finally:
            progress.clear()
            await pool.close(at_once=not is_complete)

    async def _confirm(self, pool: Pool, baseline: Baseline) -> None:
        """A regression counts if it comes back every time. A lost race does not."""
        for _ in range(_CONFIRMATIONS):
            if suspects := [each for each in self.planned if baseline.regressions(self._finished[each.name])]:
                print(f"Playing {len(suspects)} again, to confirm a regression.", file=sys.stderr)
                await pool.play(suspects, self.jobs, lambda case: self._finished.update({case.name: case}))


def _cancel_on_signals() -> None:
    """Drivers lead sessions of their own, so no signal reaches them: we must live to end them."""
    if sys.platform != "win32" and (task := asyncio.current_task()) is not None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
