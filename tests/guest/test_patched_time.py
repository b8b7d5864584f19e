"""A test suite that freezes, moves or patches time does not change the server's."""

import asyncio
import sys
import time
from unittest.mock import AsyncMock

import freezegun
import pytest
import time_machine

from simulator import Simulator
from tests.harness.environments import ROOT
from tests.harness.processes import run
from tests.harness.raw import Connection, echo

SLOW = {"rules": [{"when": {"method": "tools/call"}, "do": {"wait": "20ms"}}]}


@pytest.fixture(params=["uvloop", "asyncio"])
def either_loop(request, monkeypatch):
    if request.param == "asyncio":
        monkeypatch.setitem(sys.modules, "uvloop", None)


def assert_that_time_passes(server):
    with Connection(server.url) as connection:
        connection.socket.settimeout(10)
        assert connection.initialize().ask(echo()).status == 200
    with pytest.raises(TimeoutError):
        server.wait_for("ping", timeout=0.01)
    times = [entry.time for entry in server.journal]
    assert times == sorted(times)
    assert times[0] >= 0
    assert 0.02 <= times[-1] < 3600


@pytest.mark.usefixtures("either_loop")
def test_a_server_that_starts_in_frozen_time_outlives_it():
    with freezegun.freeze_time("2001-01-01"):
        server = Simulator(SLOW).start()
        assert_that_time_passes(server)
    with server:
        assert_that_time_passes(server)


@pytest.mark.usefixtures("either_loop")
def test_a_jump_in_frozen_time_fires_no_timer():
    with Simulator([SLOW, {"rules": [{"name": "late", "when": {"after": "1h"}, "do": "restart"}]}]) as server:
        with freezegun.freeze_time("2101-01-01") as frozen:
            frozen.tick(7200)
            assert_that_time_passes(server)
    assert list(server.unfired()) == ["late"]


@pytest.mark.usefixtures("either_loop")
def test_patched_clocks_and_sleeps_are_not_used(monkeypatch):
    for name in ("time", "time_ns", "monotonic", "monotonic_ns"):
        monkeypatch.setattr(time, name, lambda: 5)
    monkeypatch.setattr(asyncio, "sleep", sleep := AsyncMock(side_effect=AssertionError))
    with Simulator(SLOW) as server, Connection(server.url) as left_open:
        left_open.initialize()
        assert_that_time_passes(server)
    with Simulator(clock="manual") as server:
        server.add_rule(when={"every": "1s"}, do=[])
        server.advance("10m")
    sleep.assert_not_called()


def test_servers_share_one_timeline_though_the_test_travels():
    with Simulator() as first, time_machine.travel(0, tick=False), Simulator() as second:
        assert 0 < second.journal[0].began - first.journal[0].began < 3600


@pytest.mark.full
def test_the_first_import_may_come_in_frozen_time():
    program = """
import freezegun
from tests.harness.raw import Connection, echo
with freezegun.freeze_time("2001-01-01"):
    from simulator import Simulator
    tool = {"do": {"wait": "20ms"}, "result": "${fake.past_date} ${fake.date_time} ${fake.date_of_birth}"}
    with Simulator({"tools": {"echo": tool}}) as server, Connection(server.url) as connection:
        print(connection.initialize().ask(echo()).json["result"]["content"])
"""
    unfrozen = program.replace('with freezegun.freeze_time("2001-01-01")', "if True")
    assert run(sys.executable, "-c", program, cwd=ROOT) == run(sys.executable, "-c", unfrozen, cwd=ROOT)
