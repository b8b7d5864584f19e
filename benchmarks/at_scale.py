"""Whether the cost of a call, or of the checks, grows with what the server holds."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import count, islice
from pathlib import Path
from statistics import median

import httpx
import psutil

from benchmarks.http_load import ECHO, TIMEOUT_SECONDS, HttpClient, open_sessions
from benchmarks.messages import require
from benchmarks.results import Effort, Row, Target, compared, interleaved
from benchmarks.servers import SERVE, HttpServer, listening
from simulator import Simulator
from simulator.checks import judge
from simulator.runtime.launching import own_command

# A cost that does not grow, with room for noise and for colder caches.
FLAT = Target("≤", 1.25)
_CALLS_PER_SESSION = 20
# Received, executed and sent.
_ENTRIES_PER_CALL = 3


def scaling(effort: Effort) -> Iterator[Row]:
    sessions, servers, rules, tools, entries = map(effort.size, (10_000, 1_000, 1_000, 5_000, 250_000))
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def serve(**profile: object) -> HttpServer:
            (path := directory / "profile.json").write_text(json.dumps({"summary": "For a benchmark.", **profile}))
            return stack.enter_context(listening([*SERVE, "--profile", path]))

        plain = serve()
        large = {
            f"{sessions:,} sessions": _with_sessions(serve(), sessions),
            f"{servers:,} servers": _with_servers(serve(), servers),
            f"{rules:,} unrelated rules": serve(rules=[_unrelated_rule(number) for number in range(rules)]),
            f"{tools:,} tools": serve(tools={f"tool_{number}": _tool(number) for number in range(tools)}),
            f"{entries:,} entries journalled": _with_journal(serve(), entries),
        }

        def plain_cost() -> float:
            _control(plain, "POST", "servers/default/reset")
            return _cpu_microseconds_per_call(plain, effort)

        takers = {"plain": plain_cost} | {
            name: partial(_cpu_microseconds_per_call, server, effort) for name, server in large.items()
        }
        costs = interleaved(takers, effort.rounds)
    for name in large:
        yield compared(f"CPU per call with {name}, against a new server", costs[name], costs["plain"], " µs", must=FLAT)


def checks(effort: Effort) -> Iterator[Row]:
    size = effort.size(100_000)
    journals = {"long": _journal_of(size), "short": _journal_of(size // 10)}
    takers = {name: partial(_judging_seconds, entries) for name, entries in journals.items()}
    seconds = interleaved(takers, min(effort.rounds, 5))
    yield Row(f"All checks on {size:,} entries", min(seconds["long"]), " s", "the best round")
    each = {name: [taken / len(journals[name]) * 1e6 for taken in seconds[name]] for name in journals}
    yield compared(f"Their time per entry, against {size // 10:,} entries", each["long"], each["short"], " µs")


def report(effort: Effort) -> Iterator[Row]:
    size = effort.size(500_000)
    with tempfile.TemporaryDirectory() as directory:
        _save_journal(path := Path(directory, "journal.jsonl"), size)
        about = f"a file of {path.stat().st_size / 2**20:,.0f} MiB"
        seconds, peaks = zip(*(_run_report(path, size) for _ in range(min(effort.rounds, 3))), strict=True)
    spread = f"{min(seconds):.1f} to {max(seconds):.1f} s"
    yield Row(f"`report` on {size:,} entries", median(seconds), " s", f"{about}; {spread}", must=Target("<", 10))
    yield Row("Its peak of memory", max(peaks), " MiB", "resident", must=Target("<", 600))


def _cpu_microseconds_per_call(server: HttpServer, effort: Effort) -> float:
    load = server.load(effort.round_seconds)
    return load.server_cpu / load.calls * 1e6


def _control(server: HttpServer, verb: str, path: str) -> list | dict:
    url = f"{server.url.removesuffix('mcp')}control/{path}"
    return httpx.request(verb, url, timeout=TIMEOUT_SECONDS, trust_env=False).raise_for_status().json()


def _with_sessions(server: HttpServer, sessions: int) -> HttpServer:
    open_sessions(server.url, sessions)
    held = len(_control(server, "GET", "servers/default")["sessions"])
    require(held == sessions, f"{sessions} sessions", held)
    return server


def _with_servers(server: HttpServer, servers: int) -> HttpServer:
    for number in range(1, servers):
        open_sessions(f"{server.url.removesuffix('mcp')}servers/healthy.{number}/mcp", 1)
    held = len(_control(server, "GET", "servers"))
    require(held == servers, f"{servers} servers", held)
    return server


def _with_journal(server: HttpServer, entries: int) -> HttpServer:
    server.take_calls(entries // _ENTRIES_PER_CALL + 1)
    require(_control(server, "GET", f"servers/default/journal?after={entries}"), f"over {entries} entries", "fewer")
    return server


def _unrelated_rule(number: int) -> dict:
    triggers = [
        {"method": "tools/call", "name": f"tool_{number}"},
        {"method": "tools/call", "name": f"family_{number}_*"},
        {"method": "resources/read", "nth": number + 1},
        {"sent": "notifications/resources/updated", "nth": number + 1},
    ]
    return {"when": triggers[number % len(triggers)], "do": [{"wait": "1s"}]}


def _tool(number: int) -> dict:
    return {"inputSchema": {"type": "object", "properties": {f"field_{number}": {"type": "string"}}}, "result": "done"}


def _journal_of(size: int) -> list[dict]:
    """Return that many entries from a client whose sessions keep expiring, which gives the checks work to do."""
    with Simulator("session-expiry", params={"calls": _CALLS_PER_SESSION}) as server:
        _outlive_sessions(server.url, size)
    entries = server.journal[:size]
    require(entries[-1]["seq"] == size, f"{size} entries with none dropped", entries[0])
    return entries


def _save_journal(path: Path, size: int) -> None:
    """Write a file with that many entries of the same client."""
    whole = path.with_suffix(".whole")
    options = ["--profile", "session-expiry", "--set", f"calls={_CALLS_PER_SESSION}", "--journal", whole]
    with listening([*SERVE, *options]) as server:
        _outlive_sessions(server.url, size)
    with whole.open("rb") as lines, path.open("wb") as file:
        file.writelines(islice(lines, size))


def _outlive_sessions(url: str, entries: int) -> None:
    """Make calls, and a new session whenever one expires, until the journal has more than so many entries."""
    numbers = count(1)
    with HttpClient(url) as client:
        for _ in range(entries // (_ENTRIES_PER_CALL * _CALLS_PER_SESSION) + 2):
            client.open_session()
            for number in islice(numbers, _CALLS_PER_SESSION):
                ECHO.check(number, client.request(ECHO.call(number)))
            client.request(ECHO.call(next(numbers)), 404)


def _run_report(journal: Path, size: int) -> tuple[float, float]:
    """Return the seconds that `report` takes to write its timeline and verdicts, and its peak of memory in MiB."""
    output, peak = journal.with_suffix(".txt"), 0
    with output.open("wb") as file:
        started = time.perf_counter()
        with psutil.Popen(own_command("report", str(journal)), stdout=file, stderr=subprocess.STDOUT) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.01)
        seconds = time.perf_counter() - started
    text = output.read_text("utf-8")
    is_whole = text.count("\n") > size // 2 and "\nPASS default" in text and "reinitializes-after-expiry" in text
    require(process.returncode == 0 and is_whole, "the whole timeline, and a pass", text[-1000:])
    return seconds, peak / 2**20


def _judging_seconds(entries: list[dict]) -> float:
    started = time.perf_counter()
    verdicts = judge(entries)
    seconds = time.perf_counter() - started
    recovery = [each["verdict"] for each in verdicts if each["check"] == "reinitializes-after-expiry"]
    require(recovery == ["pass"], "the client's recovery to pass", recovery)
    return seconds
