"""The official Python SDK's client. Given a URL and calls as JSON, it prints all that it gets as JSON."""

import asyncio
import json
import sys

from mcp import Client


async def main(url, calls):
    async with Client(url) as client:
        got = [await client.list_tools()]
        for verb, *arguments in calls:
            got.append(await getattr(client, verb)(*arguments))
    print(json.dumps([each.model_dump(mode="json") for each in got]))


asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
