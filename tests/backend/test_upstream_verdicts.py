"""A client is judged in front of an upstream as it is without one."""

import pytest

from simulator.checks import judge
from tests.backend.memory_upstream import UpstreamBench
from tests.backend.test_upstream_relay import paused


def verdict(bench, check):
    return next(each["verdict"] for each in judge(bench.journal()) if each["check"] == check)


def failure(text):
    return {"result": {"isError": True, "content": [{"type": "text", "text": text}]}}


@pytest.mark.parametrize(
    "reply",
    [
        {"error": {"code": -32602, "message": "Unknown tool: echo"}},
        {"error": {"code": -32602, "message": 'unknown tool "echo"'}},
        failure("Unknown tool: 'echo'"),
        failure("MCP error -32602: Tool echo not found"),
    ],
)
def test_a_tool_that_only_the_last_session_had_is_not_run_and_is_held_against_the_client(reply):
    bench = UpstreamBench()
    client = bench.connect()
    client.request("tools/list")
    bench.do("expire_sessions")
    client.request("ping")
    client.connect()
    bench.is_paused = True
    bench.say({"id": client.call("echo", text="a").id, **reply})
    assert (bench.executions("echo"), verdict(bench, "keeps-sessions-apart")) == (0, "warn")


def test_a_tools_own_failure_is_a_run():
    bench, client = paused("http")
    bench.say({"id": client.call("find").id, **failure("find: tool hammer not found")})
    assert bench.executions("find") == 1


def test_the_wait_for_last_replies_is_not_held_against_a_patient_client():
    bench, client = paused("stdio")
    client.call("slow")
    client.launch.stdin_closed()
    bench.advance("10s")
    assert (client.exit_status, verdict(bench, "shuts-down-cleanly")) == (0, "pass")
