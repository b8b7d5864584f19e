"""Start-up, call rate and memory, beside other MCP servers."""

import compileall
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks.http_load import CONNECTIONS, HttpClient, open_sessions
from benchmarks.messages import INITIALIZE, Echo, negotiated_revision
from benchmarks.results import Effort, Row, Target, compared, interleaved
from benchmarks.servers import AIMOCK, EVERYTHING, PYTHON_SDK, US, http_commands, listening, stdio_commands
from benchmarks.stdio_load import launch_milliseconds, launched
from tests.harness.environments import ROOT


def launch(effort: Effort) -> Iterator[Row]:
    # As an installer does. Under PYTHONDONTWRITEBYTECODE, a checkout would otherwise be compiled at each launch.
    compileall.compile_dir(ROOT / "simulator", quiet=1)
    takers = {name: partial(launch_milliseconds, command) for name, command in stdio_commands().items()}
    times = interleaved(takers, effort.rounds)
    yield from _rows("stdio launch time", times, " ms", EVERYTHING, Target("≤", 0.9), Target("≤", 0.5))
    takers = {name: partial(_serve_milliseconds, command) for name, command in http_commands().items()}
    times = interleaved(takers, effort.rounds)
    yield from _rows("HTTP launch time", times, " ms", AIMOCK, Target("≤", 2.3), Target("≤", 1))


def stdio(effort: Effort) -> Iterator[Row]:
    with ExitStack() as stack:
        takers = {}
        for name, command in stdio_commands().items():
            echo = Echo(b"message", "Echo: ") if name == EVERYTHING else Echo()
            takers[name] = partial(stack.enter_context(launched(command)).calls_per_second, echo, effort.round_seconds)
            calls = 0
            while calls < _warm_up_calls(name, effort):
                calls += takers[name]() * effort.round_seconds
        rates = interleaved(takers, effort.rounds)
    yield from _rows("stdio sequential calls", rates, "/s", EVERYTHING, Target("≥", 1.2), Target("≥", 2))


def http(effort: Effort) -> Iterator[Row]:
    with ExitStack() as stack:
        servers = {name: stack.enter_context(listening(command)) for name, command in http_commands().items()}
        for name, server in servers.items():
            server.take_calls(_warm_up_calls(name, effort))
        takers = {name: partial(server.load, effort.round_seconds) for name, server in servers.items()}
        loads = interleaved(takers, effort.rounds)
    rates = {name: [each.calls / each.seconds for each in taken] for name, taken in loads.items()}
    targets = Target("≥", 0.8), Target("≥", 1.2)
    yield from _rows(f"HTTP calls on {CONNECTIONS} connections", rates, "/s", AIMOCK, *targets)
    costs = {name: [each.server_cpu / each.calls * 1e6 for each in taken] for name, taken in loads.items()}
    yield compared(f"Server CPU per HTTP call, against {AIMOCK}", costs[US], costs[AIMOCK], " µs")
    busy = {name: median(each.own_cpu / each.seconds * 100 for each in taken) for name, taken in loads.items()}
    busiest = max(busy, key=busy.get)
    yield Row("Load generator's use of its core", busy[busiest], "%", f"at most, with {busiest}", Target("<", 80))


def memory(effort: Effort) -> Iterator[Row]:
    for name, command in http_commands().items():
        # The SDK's server refuses sessions beyond 10,000, and is slow to open them.
        sessions = effort.size(2_000 if name == PYTHON_SDK else 20_000)
        with listening(command) as server:
            open_sessions(server.url, sessions // 10)
            before = server.process.memory_info().rss
            open_sessions(server.url, sessions)
            each = (server.process.memory_info().rss - before) / sessions / 1024
        targets = (Target("≤", 4), Target("≤", 2)) if name == US else ()
        yield Row(f"Memory per idle session of {name}", each, " KiB", f"{sessions:,} sessions", *targets)


def _serve_milliseconds(command: Sequence) -> float:
    """Return the time from starting an HTTP server to its reply to `initialize`."""
    started = time.perf_counter()
    with listening(command) as server, HttpClient(server.url) as client:
        negotiated_revision(client.request(INITIALIZE))
        return (time.perf_counter() - started) * 1000


def _warm_up_calls(name: str, effort: Effort) -> int:
    """Return how many calls a server gets before it is measured. Node needs many; the SDK is too slow for them."""
    return effort.size(500 if name == PYTHON_SDK else 50_000)


def _rows(measure: str, samples: dict, unit: str, rival: str, must: Target, goal: Target) -> Iterator[Row]:
    yield compared(f"{measure}, against {rival}", samples[US], samples[rival], unit, must=must, goal=goal)
    yield compared(f"{measure}, against {PYTHON_SDK}", samples[US], samples[PYTHON_SDK], unit)
