"""A server that nobody uses pauses its `every` rules, and nothing else."""

import time

import pytest

from simulator import Simulator, limits
from simulator.scheduling.presence import Presence
from tests.harness.memory import Bench
from tests.harness.raw import PATIENCE, Child, Connection, message

TICK = {"name": "tick", "when": {"every": "3s"}, "do": {"state": "ticked"}}


def bench_with(*rules):
    """The bench's clock stands in for real time."""
    benches = []
    presence = Presence(lambda: benches[0].engine.scheduler.now() if benches else 0, may_rest=True)
    benches.append(Bench({"rules": list(rules)}, presence=presence))
    return benches[0], presence


def times(bench, rule="tick"):
    return [entry["time"] for entry in bench.journal(kind="rule", rule=rule)]


def test_missed_ticks_become_one_and_the_beat_is_kept():
    bench, presence = bench_with(TICK)
    bench.advance("100s")
    assert times(bench) == [3, 6, 9]
    presence.touch()
    presence.touch()
    bench.advance("100s")
    assert times(bench) == [3, 6, 9, 100, 102, 105, 108]


def test_a_rule_that_missed_nothing_does_not_fire_on_waking():
    bench, presence = bench_with(TICK | {"when": {"every": "1m"}})
    bench.advance("55s")
    presence.touch()
    bench.advance("6s")
    assert times(bench) == [60]


def test_each_rule_fires_once_for_each_of_its_sessions():
    bench, presence = bench_with(TICK, TICK | {"name": "own", "when": {"every": "20s", "per": "session"}})
    bench.connect(), bench.connect()
    bench.advance("100s")
    presence.touch()
    assert (times(bench)[3:], times(bench, "own")) == ([100], [100, 100])


def test_other_timers_waits_and_downtime_go_on():
    bench, _ = bench_with(
        {"name": "after", "when": {"after": "20s"}, "do": {"restart": {"downtime": "30s"}}},
        {"name": "idle", "when": {"idle": "70s"}, "do": [{"wait": "5s"}, {"state": "late"}]},
    )
    bench.advance("100s")
    assert (times(bench, "after"), times(bench, "idle")) == ([20], [70])
    assert bench.journal(kind="listener", event="up")[0]["time"] == 50
    assert bench.engine.rulebook.state == "late"


def test_the_ten_seconds_count_from_the_end_of_the_last_connection():
    bench, presence = bench_with(TICK)
    presence.connect()
    bench.advance("31s")
    presence.disconnect()
    bench.advance("100s")
    assert times(bench) == list(range(3, 40, 3))


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(limits, "REST_SECONDS", 0)
    with Simulator({"rules": [TICK | {"when": {"every": "2ms"}}]}) as server:
        yield server


def ticks(server):
    """Counted without a control request."""
    return server._server.engine.rulebook.fired.get("tick", 0)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def until_paused(server):
    until(lambda: server._server.presence.on_wake is not None)
    return ticks(server)


@pytest.mark.parametrize("read", [Simulator.status, Simulator.unfired, Simulator.timeline, Simulator.stop])
def test_a_control_request_wakes_it_first(server, read):
    before = until_paused(server)
    read(server)
    assert ticks(server) == before + 1


def test_a_pending_wait_keeps_it_awake(server):
    assert server.wait_for(kind="rule", count=until_paused(server) + 20, timeout=PATIENCE)


@pytest.mark.parametrize("kind", ["kept alive", "stream", "stdio"])
def test_a_connection_keeps_it_awake_until_it_closes(server, kind):
    with Child(command=server.command) if kind == "stdio" else Connection(server.url) as client:
        client.send(verb="GET", path="/sse") if kind == "stream" else client.initialize()
        for _ in range(2):
            until(lambda: ticks(server) > 20)
            if kind == "kept alive":
                server.reset()
    until_paused(server)


def test_a_connection_that_has_moved_on_does_not_keep_it_awake(server):
    with Connection(server.url).initialize() as connection:
        connection.ask(verb="GET", path="/elsewhere")
        before = until_paused(server)
        connection.ask(message("ping"))
        until(lambda: ticks(server) > before + 20)


def test_a_manual_clock_never_rests(monkeypatch):
    monkeypatch.setattr(limits, "REST_SECONDS", 0)
    with Simulator({"rules": [TICK]}, clock="manual") as server:
        server.advance("60s")
        assert server.status().fired == {"tick": 20}
