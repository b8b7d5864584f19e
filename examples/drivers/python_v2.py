"""A driver for `mcp` 2.x. It needs driver_loop.py beside it. With --legacy, the client offers only the handshake."""

import sys
from contextlib import asynccontextmanager
from importlib.metadata import version

import anyio
from driver_loop import ToolError, Unsupported, all_pages, say, serve
from mcp import Client, StdioServerParameters, types
from mcp.client.oauth import BearerAuth
from mcp.client.sse import sse_client
from mcp.client.subscriptions import SubscriptionLost


async def answer(context, params=None):
    if params is None:
        return types.ListRootsResult(roots=[types.Root(uri="file:///project")])
    if isinstance(params, types.CreateMessageRequestParams):
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text="sampled"), model="none")
    return types.ElicitResult(action="decline")


async def on_message(message):
    if isinstance(message, types.ResourceUpdatedNotification):
        say(event="updated")


async def on_progress(progress, total, message):
    say(event="progress", progress=progress)


async def listen(client, uri, task_status):
    async with client.listen(resource_subscriptions=[uri]) as subscription:
        task_status.started()
        try:
            async for _ in subscription:
                pass  # `on_message` sees each of them too.
        except SubscriptionLost as error:
            print(error, file=sys.stderr)


def new_client(settings):
    async def token():
        return settings["token"]

    server, auth = settings.get("url"), BearerAuth(token) if settings["token"] else None
    if settings["transport"] == "stdio":
        server, auth = StdioServerParameters(command=settings["command"][0], args=settings["command"][1:]), None
    elif settings["transport"] == "sse":
        server, auth = sse_client(server, auth=auth), None
    return Client(
        server,
        auth=auth,
        mode="legacy" if "--legacy" in sys.argv or settings["transport"] == "sse" else "auto",
        read_timeout_seconds=settings["timeout"],
        message_handler=on_message,
        sampling_callback=answer,
        elicitation_callback=answer,
        list_roots_callback=answer,
    )


@asynccontextmanager
async def connect(settings):
    async def get_page(kind, cursor):
        page = await getattr(client, f"list_{kind}")(cursor=cursor)
        return [getattr(each, "uri", each.name) for each in getattr(page, kind)], page.next_cursor

    async def perform(action):
        is_stateless = client.protocol_version >= "2026-07-28"
        match action:
            case {"action": "list", "kind": kind}:
                return await all_pages(lambda cursor: get_page(kind, cursor))
            case {"action": "token", "token": token} if settings["token"]:
                return settings.update(token=token)
            case {"action": "subscribe", "uri": uri} if is_stateless:
                return await listeners.start(listen, client, uri)
            case {"action": "subscribe", "uri": uri}:
                result = await client.subscribe_resource(uri)
            case {"action": "call", "name": name, "arguments": arguments}:
                result = await client.call_tool(name, arguments, progress_callback=on_progress)
            case {"action": "read", "uri": uri}:
                result = await client.read_resource(uri)
            case {"action": "prompt", "name": name, "arguments": arguments}:
                result = await client.get_prompt(name, arguments)
            case {"action": "set_level", "level": level} if not is_stateless:
                result = await client.set_logging_level(level)
            case {"action": "ping"} if not is_stateless:
                result = await client.send_ping()
            case _:
                raise Unsupported
        if getattr(result, "is_error", False):
            raise ToolError(result.model_dump(mode="json", by_alias=True))
        return result.model_dump(mode="json", by_alias=True)

    async with new_client(settings) as client, anyio.create_task_group() as listeners:
        yield perform
        listeners.cancel_scope.cancel()


serve(f"mcp {version('mcp')}", connect, trusts_ca_file=True)
