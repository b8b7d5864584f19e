"""The `mcp_simulator` fixture, with the official Python SDK. It comes with the package and needs no set-up."""

import pytest
from mcp import Client, StdioServerParameters
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from shop import Shop

pytestmark = pytest.mark.anyio


async def test_the_sdk_alone_does_not_recover_from_expiry(mcp_simulator):
    server = mcp_simulator("session-expiry", params={"calls": 1})
    async with Client(server.url) as client:
        await client.list_tools()
        await client.call_tool("echo", {"text": "first"})
        for _ in range(2):
            with pytest.raises(SessionNotFoundError):
                await client.call_tool("echo", {"text": "again"})


async def test_survives_half_an_hour_of_silence(mcp_simulator):
    server = mcp_simulator("session-expiry:idle", params={"idle": "30m"}, clock="manual")
    async with Shop(server.url) as shop:
        await shop.call("echo", text="before")
        server.advance("31m")
        assert await shop.call("echo", text="after") == "after"
    assert len(server.status().sessions) == 2
    server.assert_client_ok()


async def test_does_not_order_twice_when_the_reply_is_lost(mcp_simulator):
    server = mcp_simulator()
    server.add_rule(when={"method": "tools/call", "name": "create_order"}, do=["execute", {"exit": 1}])
    command, *args = server.command
    async with Shop(StdioServerParameters(command=command, args=args)) as shop:
        with pytest.raises(ConnectionClosedError):
            await shop.call("create_order", item="lamp")
    assert server.executions("create_order") == 1
    server.assert_client_ok()


async def test_passes_on_what_a_tool_returns(mcp_simulator):
    stock = {"lamp": 3}
    count = {"inputSchema": {"type": "object"}, "result": lambda arguments: f"{stock[arguments['item']]} left"}
    server = mcp_simulator({"tools": {"count": count}})
    async with Shop(server.url) as shop:
        assert await shop.call("count", item="lamp") == "3 left"
