"""The official Python SDK's server with an echo tool: on stdio, or given `http` on a free loopback port."""

import socket
import sys

from mcp.server import MCPServer

# Its default level writes a line for each request, which none of the other servers does.
server = MCPServer("echo", log_level="WARNING")


@server.tool()
async def echo(text: str) -> str:
    return text


if sys.argv[1] == "stdio":
    server.run()
else:
    import uvicorn

    # IPPROTO_TCP, or asyncio leaves Nagle's algorithm on and each request takes 40 ms.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.bind(("127.0.0.1", 0))
    listener.listen()
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="warning")).run([listener])
