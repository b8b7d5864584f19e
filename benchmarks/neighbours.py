"""How long a ping to one server waits while another in its process does something large."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx

from benchmarks.http_load import ECHO, TIMEOUT_SECONDS, HttpClient
from benchmarks.messages import require
from benchmarks.results import Effort, Row, Target
from benchmarks.servers import SERVE, HttpServer, listening

UNNOTICED = Target("<", 100)
_PING = b'{"jsonrpc":"2.0","id":%d,"method":"ping"}'
# What the work leaves behind is freed after its response, and that counts too.
_AFTERMATH_SECONDS = 0.5
_ROW = {"id": "${fake.uuid4}", "name": "${fake.name}", "email": "${fake.email}"}
_ROW_SCHEMA = {"type": "object", "properties": {key: {"type": "string"} for key in _ROW}}


def stalls(effort: Effort) -> Iterator[Row]:
    calls, size = effort.size(45_000), effort.size(5_000)
    # With its live timeline, as `serve` is by default.
    command = [word for word in SERVE if word != "--quiet"]
    with (
        listening(command, stderr=subprocess.DEVNULL) as server,
        httpx.Client(timeout=TIMEOUT_SECONDS, trust_env=False) as http,
    ):
        origin = server.url.removesuffix("/mcp")

        def ask(path: str, body: bytes | None = None) -> bytes:
            headers = {"content-type": "application/json"}
            response = http.request("POST" if body else "GET", origin + path, content=body, headers=headers)
            return response.raise_for_status().content

        def load(name: str, tools: dict) -> Callable[[], bytes]:
            body = json.dumps({"name": name, "profile": {"extends": [], "tools": tools}}).encode()
            return partial(ask, "/control/servers", body)

        def request(name: str, method: str, params: dict) -> bytes:
            with HttpClient(f"{origin}/servers/{name}/mcp") as client:
                client.open_session()
                client.send(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode())
                return client.body()

        def watch() -> bytes:
            epoch, after, last = "", 0, 1
            while after < last:
                watched = json.loads(ask(f"/page/feed?server=default&epoch={epoch}&after={after}"))["watched"]
                epoch, last = watched["epoch"], watched["last"]
                after = watched["rows"][-1]["seq"] if watched["rows"] else after
            return b"%d" % after

        _make_calls(server, calls)
        ask("/control/servers", b'{"name": "neighbour"}')
        busy, last_call = "/control/servers/default", b"call %d" % calls
        rows_schema = {"type": "object", "properties": {"rows": {"items": _ROW_SCHEMA, "minItems": size}}}
        fillers = {"written": {"result": {"rows": [_ROW] * size}}, "sampled": {"outputSchema": rows_schema}}
        wait = json.dumps({"method": "tools/call", "count": calls * 3 // 4}).encode()
        # Each with the work, and what its answer must hold, and how often.
        works = {
            f"`/verdicts` on {calls:,} calls": (partial(ask, f"{busy}/verdicts"), b'"check"', 30),
            "`/journal` on them": (partial(ask, f"{busy}/journal"), last_call, 2),
            "`/timeline` on them": (partial(ask, f"{busy}/timeline"), last_call, 2),
            "`/wait` for a late one of them": (partial(ask, f"{busy}/wait", wait), b'"received"', 1),
            "the page's feed of them": (watch, b"", 1),
            "the page's verdicts on them": (partial(ask, "/page/servers/default/judgement"), b'"check"', 30),
            f"loading {size:,} tools": (load("many", {f"tool_{n}": _tool(n) for n in range(size)}), b"many", 1),
            "listing them": (partial(request, "many", "tools/list", {}), b'"inputSchema"', size),
            f"loading {size:,} rows of `${{fake...}}`": (load("rows", fillers), b"rows", 1),
            "filling them": (partial(request, "rows", "tools/call", {"name": "written"}), b'"email"', size),
            "filling as many from a schema": (
                partial(request, "rows", "tools/call", {"name": "sampled"}),
                b'"email"',
                size // 2,
            ),
        }
        with HttpClient(f"{origin}/servers/neighbour/mcp") as neighbour:
            neighbour.open_session()
            for name, (work, mark, at_least) in works.items():
                answer, row = _measure(
                    f"Longest wait of a ping to another server, during {name}", work, neighbour, server
                )
                require(answer.count(mark) >= at_least, f"{at_least} of {mark!r} from {name}", answer)
                yield row


def _measure(name: str, work: Callable[[], bytes], neighbour: HttpClient, server: HttpServer) -> tuple[bytes, Row]:
    """Ping for as long as the work goes on. Return its answer, and the row for the longest wait."""
    waits, cpu_times = [], []
    with ThreadPoolExecutor(1) as pool:
        began = ended = time.perf_counter()
        outcome = pool.submit(work)
        while (sent := time.perf_counter()) < ended + _AFTERMATH_SECONDS or not outcome.done():
            cpu_before = sum(server.process.cpu_times()[:2])
            reply = neighbour.request(_PING % (number := len(waits) + 1))
            waits.append(time.perf_counter() - sent)
            cpu_times.append(sum(server.process.cpu_times()[:2]) - cpu_before)
            require(reply.get("id") == number and reply.get("result") == {}, "the ping's result", reply)
            ended = ended if outcome.done() else time.perf_counter()
            time.sleep(0.002)
    detail = (
        f"the work took {ended - began:.1f} s; at most {max(cpu_times) * 1000:.0f} ms of the server's CPU in a wait"
    )
    return outcome.result(), Row(name, max(waits) * 1000, " ms", detail, must=UNNOTICED)


def _make_calls(server: HttpServer, calls: int) -> None:
    with HttpClient(server.url) as client:
        client.open_session()
        for number in range(1, calls + 1):
            ECHO.check(number, client.request(ECHO.call(number)))


def _tool(number: int) -> dict:
    properties = {f"field_{each}": {"type": "string", "description": f"Field {each} of {number}."} for each in range(4)}
    schema = {"type": "object", "properties": properties, "required": ["field_0"]}
    return {"description": f"Tool number {number}.", "inputSchema": schema, "result": "done"}
