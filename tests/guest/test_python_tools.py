"""Python tools that block, and those that are coroutines."""

import asyncio
import os
import subprocess
import sys
import threading
from unittest.mock import AsyncMock

import pytest

from simulator import Simulator, SimulatorError, limits
from tests.harness.environments import ROOT
from tests.harness.raw import PATIENCE, Connection, echo, message

SUITE = """
import asyncio, threading
from tests.harness.raw import Connection, echo

def test_that_fails_first(mcp_simulator):
    entered = threading.Event()
    server = mcp_simulator({"tools": {"echo": {"result": lambda _: entered.set() or threading.Event().wait()}}})
    Connection(server.url).initialize().send(echo())
    assert not entered.wait(30)

def test_that_leaves_a_worker_thread_blocked(mcp_simulator):
    entered = threading.Event()
    async def tool(_):
        assert await asyncio.to_thread(int, "11", base=2) == 3
        await asyncio.to_thread(lambda: entered.set() or threading.Event().wait())
    Connection(mcp_simulator({"tools": {"echo": {"result": tool}}}).url).initialize().send(echo())
    assert entered.wait(30)

def test_that_follows(mcp_simulator):
    assert Connection(mcp_simulator().url).initialize().ask(echo()).status == 200
"""


def serving(tool, clock="real", **definition):
    return Simulator({"tools": {"echo": {"result": tool, **definition}}}, clock=clock)


def text(response):
    return response.json["result"]["content"][0]["text"]


class Gate:
    """A tool that blocks until it is released."""

    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()

    def __call__(self, arguments):
        if arguments["text"] == "block":
            self.entered.set()
            assert self.released.wait(PATIENCE)
        return arguments["text"]

    def block(self, connection):
        connection.initialize().send(echo("block"))
        assert self.entered.wait(PATIENCE)


@pytest.fixture
def gate(monkeypatch):
    monkeypatch.setattr(limits, "TOOL_HOLD_SECONDS", 0.05)
    monkeypatch.setattr(limits, "TOOL_STOP_SECONDS", 0.05)
    yield (gate := Gate())
    gate.released.set()


def test_a_function_holds_its_server_up(gate):
    with serving(gate) as server, Connection(server.url) as first, Connection(server.url) as second:
        second.initialize()
        gate.block(first)
        second.send(message("ping"))
        second.socket.settimeout(0.2)
        with pytest.raises(TimeoutError):
            second.socket.recv(1)
        second.socket.settimeout(PATIENCE)
        gate.released.set()
        assert (text(first.response()), second.response().status) == ("block", 200)


def test_a_function_has_finished_when_the_test_hears_of_its_call():
    done = []
    with serving(lambda _: threading.Event().wait(0.05) or done.append(1), "manual", do={"wait": "1h"}) as server:
        with Connection(server.url) as connection:
            connection.initialize().send(echo())
            server.wait_for("tools/call")
            server.advance("1h")
            assert done == [1]


def test_the_test_can_go_on_beside_a_blocked_function(gate):
    with serving(gate) as server, Connection(server.url) as first, Connection(server.url) as second:
        gate.block(first)
        assert server.wait_for("tools/call").kind == "received"
        second.initialize().send(echo("queued"))
        server.wait_for(kind="execution", count=2)
        assert not server.journal(kind="sent", method="tools/call")
        gate.released.set()
        assert (text(first.response()), text(second.response())) == ("block", "queued")


def test_wait_for_keeps_its_timeout(gate, monkeypatch):
    monkeypatch.setattr(limits, "TOOL_HOLD_SECONDS", 3600)
    with serving(gate) as server, Connection(server.url) as connection:
        gate.block(connection)
        with pytest.raises(TimeoutError, match=r"(?s)within 0\.01s.*tools/call"):
            server.wait_for("ping", timeout=0.01)


def test_reset_and_stop_leave_a_blocked_function_behind(gate):
    with serving(gate) as server, Connection(server.url) as first:
        gate.block(first)
        server.reset()
        with Connection(server.url) as connection:
            assert text(connection.initialize().ask(echo("free"))) == "free"
            gate.entered.clear()
            gate.block(connection)
    with pytest.raises(ConnectionRefusedError):
        Connection(server.url)
    assert server.journal[-1].kind == "stop"


@pytest.mark.parametrize("is_abandoned", [False, True])
def test_a_late_error_fails_the_test(gate, monkeypatch, is_abandoned):
    monkeypatch.setattr(limits, "TOOL_STOP_SECONDS", PATIENCE)
    with pytest.raises(SimulatorError, match="too late"):
        with serving(lambda arguments: gate(arguments) and pytest.fail("too late")) as server:
            with Connection(server.url) as connection:
                gate.block(connection)
                server.do("restart" if is_abandoned else [])
                gate.released.set()
                assert is_abandoned or connection.response().status == 500


async def shout(arguments):
    await asyncio.sleep(0)
    return arguments["text"].upper()


@pytest.mark.parametrize("tool", [shout, lambda arguments: shout(arguments), AsyncMock(return_value="HI")])
@pytest.mark.parametrize("definition", [{}, {"do": {"wait": "1ms"}}])
def test_an_async_tool_answers_and_leaves_no_thread(tool, definition):
    before = set(threading.enumerate())
    with serving(tool, **definition) as server, Connection(server.url) as connection:
        assert text(connection.initialize().ask(echo())) == "HI"
    assert set(threading.enumerate()) <= before


def test_an_async_tool_answers_a_stateless_client():
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    call = message("tools/call", {"name": "echo", "arguments": {"text": "hi"}, "_meta": meta})
    with serving(shout) as server, Connection(server.url) as connection:
        response = connection.ask(call, mcp_protocol_version="2026-07-28", mcp_method="tools/call", mcp_name="echo")
    assert (text(response), response.json["result"]["resultType"]) == ("HI", "complete")


def test_async_tools_overlap_use_the_server_and_are_cancelled():
    released, entered, cancelled = asyncio.Event(), threading.Semaphore(0), threading.Event()

    async def tool(arguments):
        try:
            entered.release()
            await released.wait()
        except asyncio.CancelledError:
            cancelled.set()
            raise
        return server.executions("echo")

    with serving(tool) as server, Connection(server.url) as first, Connection(server.url) as second:
        for connection in (first, second):
            connection.initialize().send(echo())
            assert entered.acquire(timeout=PATIENCE)
        with Connection(server.url, first.session_id) as other:
            other.ask(b'{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}')
        assert cancelled.wait(PATIENCE)
        released.set()
        assert text(second.response()) == "2"


def test_an_async_tool_that_raises_fails_the_test():
    with pytest.raises(SimulatorError, match="the Python tool echo raised KeyError"):
        with serving(AsyncMock(side_effect=KeyError)) as server, Connection(server.url) as connection:
            assert connection.initialize().ask(echo()).status == 500


def test_a_function_cannot_wait_for_the_server_that_it_holds_up():
    with pytest.raises(SimulatorError, match="cannot wait"):
        with serving(lambda _: server.wait_for("ping")) as server, Connection(server.url) as connection:
            connection.initialize().ask(echo())


@pytest.mark.full
def test_a_tool_that_is_never_released_costs_one_failed_test(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(ROOT)}, "timeout": PATIENCE}
    output = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True, **options).stdout
    assert " 1 failed, 2 passed in " in output
    assert "tools/call" in output
