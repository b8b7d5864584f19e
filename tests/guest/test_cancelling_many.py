"""Taking back one held call costs the same however many others are held. The cost is counted in lines run."""

import sys
from pathlib import Path

import pytest

import simulator
from tests.harness.memory import LATEST, STATELESS, with_rules

STEPS = {"hold": {"hold": "gate"}, "wait": {"wait": "1h"}, "forever": {"wait": "forever"}, "ask": {"ask": "ping"}}


def notify(client, call):
    client.notify("notifications/cancelled", {"requestId": call.id})


def hang_up(client, call):
    call.http.hang_up()


def delete(client, call):
    client.http("DELETE")


def lines_run(action):
    count, package, earlier = 0, str(Path(simulator.__file__).parent), sys.gettrace()

    def trace(frame, event, argument):
        nonlocal count
        if not frame.f_code.co_filename.startswith(package):
            return None
        count += 1
        return trace

    sys.settrace(trace)
    try:
        action()
    finally:
        sys.settrace(earlier)
    return count


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
@pytest.mark.parametrize(
    ("transport", "revision", "has_ids", "take_back"),
    [
        ("stdio", LATEST, True, notify),
        ("sse", LATEST, True, notify),
        ("http", LATEST, True, notify),
        ("http", LATEST, True, hang_up),
        ("http", LATEST, True, delete),
        ("http", LATEST, False, hang_up),
        ("http", STATELESS, True, hang_up),
    ],
)
def test_the_cost_does_not_grow(step, transport, revision, has_ids, take_back):
    def cost(held):
        rule = ({"method": "tools/call"}, [step, {"wait": "1h"}] if "ask" in step else step)
        bench = with_rules(rule, server={} if has_ids else {"session_ids": False, "versions": "handshake"})
        first = bench.connect(transport, revision)
        clients = [bench.connect() if take_back is delete else first for _ in range(held)]
        calls = [client.call("echo", text="a") for client in clients]
        assert len(bench.engine.pending) >= held
        return lines_run(lambda: take_back(clients[-1], calls[-1]))

    assert 0 < cost(40) <= cost(2) + 20
