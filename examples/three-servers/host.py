"""The code under test: a host that connects to each server on its own, so that none can hold up another."""

import asyncio

from mcp import Client


class Host:
    def __init__(self, urls, handshake_seconds=60):
        self._urls = urls
        self._handshake_seconds = handshake_seconds
        self._clients = {}
        self._settled = {name: asyncio.Event() for name in urls}
        self.problems = {}

    async def __aenter__(self):
        self._tasks = [asyncio.create_task(self._stay_connected(name)) for name in self._urls]
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)

    async def call(self, server, tool, **arguments):
        await self._settled[server].wait()
        if server in self.problems:
            raise ConnectionError(f"{server} is unavailable: {self.problems[server]!r}")
        return (await self._clients[server].call_tool(tool, arguments)).content[0].text

    async def _stay_connected(self, name):
        try:
            async with asyncio.timeout(self._handshake_seconds) as deadline, Client(self._urls[name]) as client:
                deadline.reschedule(None)
                self._clients[name] = client
                self._settled[name].set()
                await asyncio.Future()
        except Exception as error:
            self.problems[name] = error
            self._settled[name].set()
