"""What `--upstream` adds to a call, for each pairing of the transports in front and behind."""

import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import count
from statistics import median

from benchmarks.http_load import HttpClient
from benchmarks.messages import Echo
from benchmarks.results import Effort, Row, Target, figure, interleaved
from benchmarks.servers import SERVE, STDIO, listening
from benchmarks.stdio_load import launched

_numbers = count(1)


def added_time(effort: Effort) -> Iterator[Row]:
    with ExitStack() as stack:

        def over_stdio(options: Sequence[str]) -> Callable[[bytes], dict]:
            return stack.enter_context(launched([*STDIO, *options])).request

        def over_http(options: Sequence[str]) -> Callable[[bytes], dict]:
            client = stack.enter_context(HttpClient(stack.enter_context(listening([*SERVE, *options])).url))
            client.open_session()
            return client.request

        connect = {"stdio": over_stdio, "HTTP": over_http}
        targets = {"stdio": shlex.join(STDIO), "HTTP": stack.enter_context(listening(SERVE)).url}
        pairings = {f"{front} to {behind}": (front, behind) for behind in targets for front in connect}
        clients = {behind: connect[behind]([]) for behind in targets}
        clients |= {name: connect[front](["--upstream", targets[behind]]) for name, (front, behind) in pairings.items()}
        takers = {name: partial(_median_milliseconds, each, effort.round_seconds) for name, each in clients.items()}
        times = interleaved(takers, effort.rounds)
    for name, (_, behind) in pairings.items():
        added = median(through - direct for through, direct in zip(times[name], times[behind], strict=True))
        detail = f"{figure(median(times[name]))} against {figure(median(times[behind]))} ms"
        yield Row(f"Time that `--upstream` adds to a call, {name}", added, " ms", detail, Target("<", 0.5))


def _median_milliseconds(request: Callable[[bytes], dict], seconds: float) -> float:
    echo, times, deadline = Echo(), [], time.perf_counter() + seconds
    while (started := time.perf_counter()) < deadline or not times:
        reply = request(echo.call(number := next(_numbers)))
        times.append(time.perf_counter() - started)
        echo.check(number, reply)
    return median(times) * 1000
