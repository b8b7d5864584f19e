"""Three servers in one test, of which one hangs. A gate holds it for exactly as long as the test needs."""

import asyncio

import pytest
from host import Host

pytestmark = pytest.mark.anyio

HANGING = {
    "server": {"versions": "handshake"},
    "rules": [{"when": {"method": "initialize"}, "do": [{"hold": "handshake"}]}],
}


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def test_two_servers_work_while_the_third_hangs(mcp_simulator):
    # The hanging one is first, where a host that connects in turn would stop.
    servers = {
        "billing": mcp_simulator(HANGING, name="billing"),
        "crm": mcp_simulator(name="crm"),
        "orders": mcp_simulator(name="orders"),
    }
    async with Host({name: server.url for name, server in servers.items()}) as host:
        # `wait_for` blocks, so in an async test it goes on a thread, and the host keeps running.
        await asyncio.to_thread(servers["billing"].wait_for, gate="handshake", timeout="30s")
        late = asyncio.create_task(host.call("billing", "echo", text="at last"))

        assert await host.call("crm", "echo", text="hello") == "hello"
        assert "lamp" in await host.call("orders", "create_order", item="lamp")
        assert not late.done()

        servers["billing"].do({"release": "handshake"})
        assert await late == "at last"
    for server in servers.values():
        server.assert_client_ok()


async def test_a_server_that_never_answers_is_given_up(mcp_simulator):
    # The deadline is the host's own timer, which no simulated clock can move. On a busy machine it may
    # pass before the request has even arrived.
    billing = mcp_simulator(HANGING, must_fire=False)
    async with Host({"billing": billing.url}, handshake_seconds=0.5) as host:
        with pytest.raises(ConnectionError, match="billing is unavailable: TimeoutError"):
            await host.call("billing", "echo", text="anyone?")
