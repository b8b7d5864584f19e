"""The user's own uvicorn, and the user's forks, in the server's process."""

import os
import signal
import sys

import pytest
import uvicorn
from sse_starlette.sse import AppStatus

from tests.harness.environments import ROOT
from tests.harness.processes import run
from tests.harness.raw import Connection

pytestmark = pytest.mark.slow

FORKING = """
import multiprocessing, os, socket, sys
import pytest
from simulator import Simulator, SimulatorError
from tests.harness.raw import Connection, echo

context = multiprocessing.get_context("fork")

def in_child(action):
    child = context.Process(target=action, daemon=True)
    child.start()
    child.join(20)
    assert child.exitcode == 0

def leave_a_child():
    context.Process(target=context.Event().wait, args=(60,), daemon=True).start()

with Simulator(clock="manual") as server, Connection(server.url) as connection:
    connection.initialize().socket.settimeout(10)
"""
AFTER_A_FORK = {
    "a reset arrives": """
    leave_a_child()
    server.add_rule(when={"method": "tools/call"}, do={"close": "reset"})
    connection.send(echo())
    assert connection.read_to_the_end()[1] == "reset"
""",
    "a restart refuses, and binds again": """
    for _ in range(10):
        leave_a_child()
        server.do({"restart": {"downtime": "1s"}})
        with pytest.raises(ConnectionRefusedError):
            Connection(server.url)
        server.advance("1s")
        with Connection(server.url) as again:
            assert again.initialize().ask(echo()).status == 200
    assert connection.read_to_the_end() == (b"", "fin")
""",
    "the child can be a client, and is told that it cannot control": """
    def child():
        assert connection.ask(echo()).status == 200
        for use in (server.status, server.timeline, server.reset, server.start, lambda: server.wait_for("ping")):
            with pytest.raises(SimulatorError, match="forked"):
                use()
        server.stop()
        with Simulator() as own, Connection(own.url) as other:
            assert other.initialize().ask(echo()).status == 200

    socket.setdefaulttimeout(30)
    untouched, _ = os.pipe()
    blocking = socket.socket()
    blocking.setblocking(True)
    in_child(child)
    assert os.get_blocking(untouched) and os.get_blocking(blocking.fileno())
    assert connection.ask(echo()).status == 200
    assert server.executions("echo") == 2
""",
}


def test_a_signal_to_the_users_uvicorn_ends_no_stream(mcp_simulator, monkeypatch):
    monkeypatch.setattr(AppStatus, "should_exit", False)
    uvicorn.Server(uvicorn.Config("unused:app", log_config=None)).handle_exit(signal.SIGTERM, None)
    assert AppStatus.should_exit
    server = mcp_simulator()
    with Connection(server.url) as connection:
        connection.initialize().send(verb="GET")
        connection.socket.settimeout(10)
        connection.read_until(b"\r\n\r\n")
        for method in ("first", "second"):
            server.do({"send": {"method": method}})
            connection.read_until(method.encode())


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("case", AFTER_A_FORK)
@pytest.mark.parametrize("loop", ["uvloop", pytest.param("asyncio", marks=pytest.mark.full)])
def test_after_a_fork(case, loop):
    choice = "import sys; sys.modules['uvloop'] = None" if loop == "asyncio" else ""
    run(sys.executable, "-c", choice + FORKING + AFTER_A_FORK[case], cwd=ROOT)
