"""What the servers that tests have left behind cost a long-lived `serve`."""

import time
from collections.abc import Iterator

import httpx

from benchmarks.http_load import TIMEOUT_SECONDS, HttpClient
from benchmarks.messages import require
from benchmarks.results import Effort, Row, Target
from benchmarks.servers import SERVE, listening
from simulator.limits import REST_SECONDS

_SUBSCRIBE = b'{"jsonrpc":"2.0","id":1,"method":"resources/subscribe","params":{"uri":"sim://status"}}'
_ROUNDS_OF_REST = 20


def resting(effort: Effort) -> Iterator[Row]:
    count = effort.size(1_000)
    with listening(SERVE) as server, httpx.Client(timeout=TIMEOUT_SECONDS, trust_env=False) as http:
        origin, process = server.url.removesuffix("/mcp"), server.process

        def ticks() -> list[int]:
            """Return how often each server's timer has fired. The listing wakes none."""
            listed = http.get(f"{origin}/control/servers").raise_for_status().json()
            return [each["fired"]["tick"] for each in listed if each["name"] != "default"]

        for number in range(count):
            with HttpClient(f"{origin}/servers/dropped-subscriptions.test-{number}/mcp") as client:
                client.open_session()
                require("result" in (reply := client.request(_SUBSCRIBE)), "a subscription", reply)
        time.sleep(REST_SECONDS + 1)
        ticks_before = ticks()
        require(len(ticks_before) == count and all(ticks_before), f"{count} servers that have ticked", ticks_before)

        began, cpu, memory = time.perf_counter(), sum(process.cpu_times()[:2]), process.memory_info().rss
        time.sleep(effort.round_seconds * _ROUNDS_OF_REST)
        cpu, growth = sum(process.cpu_times()[:2]) - cpu, max(0, process.memory_info().rss - memory)
        seconds = time.perf_counter() - began
        ticked = sum(ticks()) - sum(ticks_before)
    name = f"{count:,} resting servers"
    detail = f"of one core, over {seconds:.0f} s, in which their timers fired {ticked:,} times"
    yield Row(f"CPU use of {name}", cpu / seconds * 100, "%", detail, must=Target("<", 2))
    detail = f"the process has {memory / 2**20:.0f} MiB resident"
    yield Row(f"Memory growth of {name}", growth // 1024, " KiB", detail, must=Target("≤", 0))
