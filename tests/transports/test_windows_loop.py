"""asyncio's transport for Windows, which is plain Python, on this system's sockets."""

import asyncio
import socket
from asyncio.proactor_events import _ProactorSocketTransport
from types import SimpleNamespace

import pytest

from simulator.runtime.http.sockets import reset_when_flushed
from tests.harness.raw import PATIENCE


class Watcher(asyncio.Protocol):
    def __init__(self):
        self.is_lost = asyncio.Event()

    def connection_lost(self, exc):
        self.is_lost.set()


async def proactor_transport(loop, accepted, watcher):
    if not hasattr(loop, "_proactor"):
        # The client sends nothing, so no read ever completes.
        loop._proactor = SimpleNamespace(recv_into=lambda *_: loop.create_future())
    return _ProactorSocketTransport(loop, accepted, watcher)


async def default_transport(loop, accepted, watcher):
    return (await loop.connect_accepted_socket(lambda: watcher, accepted))[0]


@pytest.mark.parametrize("make_transport", [proactor_transport, default_transport])
def test_no_fin_comes_before_a_reset(make_transport):
    async def reset(accepted):
        transport = await make_transport(asyncio.get_running_loop(), accepted, watcher := Watcher())
        await asyncio.sleep(0)
        reset_when_flushed(transport)
        await watcher.is_lost.wait()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname(), PATIENCE) as client:
            asyncio.run(reset(listener.accept()[0]))
            with pytest.raises(ConnectionResetError):
                client.recv(1)
