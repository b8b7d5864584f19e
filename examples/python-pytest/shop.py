"""The code under test: a small client on the official SDK that survives the loss of its session."""

from contextlib import AsyncExitStack

from mcp import Client
from mcp.shared.exceptions import SessionNotFoundError


class Shop:
    def __init__(self, server):
        """`server` is a URL, or the SDK's StdioServerParameters."""
        self._server = server
        self._connection = AsyncExitStack()

    async def __aenter__(self):
        await self._connect()
        return self

    async def __aexit__(self, *_):
        await self._connection.aclose()

    async def call(self, tool, **arguments):
        try:
            result = await self._client.call_tool(tool, arguments)
        except SessionNotFoundError:
            # The request was refused unread, so it is safe to send again. After any other error it is not.
            await self._connection.aclose()
            await self._connect()
            result = await self._client.call_tool(tool, arguments)
        return result.content[0].text

    async def _connect(self):
        self._client = await self._connection.enter_async_context(Client(self._server))
