"""The reference host as the client that `conformance client` runs. It uses all that the server offers."""

import asyncio
import json
import os
import sys

from simulator.host import Client, NotOffered, OAuth, Options

CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
# Only this scenario is given the document, because another would try to fetch it.
DOCUMENTS = {"auth/basic-cimd": "https://conformance-test.local/client-metadata.json"}


async def accept(question):
    return {"action": "accept", "content": {}}


async def roots(question):
    return {"roots": []}


async def sample(question):
    return {"role": "assistant", "content": {"type": "text", "text": "sampled"}, "model": "none"}


def arguments_for(tool):
    schema = tool["inputSchema"]
    samples = {"number": 2, "integer": 2, "boolean": True}
    return {name: samples.get(schema["properties"][name].get("type"), "x") for name in schema.get("required", ())}


async def listed(client, kind):
    try:
        return await client.list(kind)
    except NotOffered:
        return []


async def main(url):
    oauth = OAuth(
        *(CONTEXT.get(key) for key in ("client_id", "client_secret", "issuer")),
        client_metadata_url=DOCUMENTS.get(os.environ["MCP_CONFORMANCE_SCENARIO"]),
    )
    answerers = {"elicitation": accept, "roots": roots, "sampling": sample}
    async with Client(url, Options(oauth=oauth, answerers=answerers)) as client:
        calls = [{"name": tool["name"], "arguments": arguments_for(tool)} for tool in await listed(client, "tools")]
        for call in CONTEXT.get("toolCalls", calls):
            await client.call(call["name"], call["arguments"])
        for resource in await listed(client, "resources"):
            await client.read(resource["uri"])
        for prompt in await listed(client, "prompts"):
            await client.prompt(prompt["name"])


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
