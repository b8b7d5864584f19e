"""The official Python SDK 1.x as a client: `python sdk_client.py URL NAME`.

Each line of stdin is a JSON list, a method of `ClientSession` and its arguments, or `["connect"]`. Each gets one
line on stdout.
"""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

from mcp import ClientSession, McpError
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation


async def connect(stack, url, name):
    read, write, _ = await stack.enter_async_context(streamable_http_client(url))
    session = ClientSession(read, write, client_info=Implementation(name=name, version="1.0"))
    await (await stack.enter_async_context(session)).initialize()
    return session


async def main(url, name):
    async with AsyncExitStack() as stack:
        while line := await asyncio.to_thread(sys.stdin.readline):
            method, *arguments = json.loads(line)
            try:
                if method == "connect":
                    await stack.aclose()
                    session = await connect(stack, url, name)
                else:
                    await getattr(session, method)(*arguments)
                print("ok", flush=True)
            except McpError:
                print("error", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
