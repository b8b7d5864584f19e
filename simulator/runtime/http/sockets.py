"""Socket options that asyncio does not set: resetting a connection, and holding a port without listening."""

import asyncio
import socket
import struct
import sys
from contextlib import suppress

_NO_LINGER = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
_POLL_SECONDS = 0.001
_MOST_POLLS = 1000


def reset_when_flushed(transport: asyncio.Transport, polls_left: int = _MOST_POLLS) -> None:
    """Send RST once what was written has left, or after about a second if the client does not read it."""
    if transport.is_closing():
        return
    # `abort` drops what is still buffered, and "a reset inside the body" needs that body to have left.
    if transport.get_write_buffer_size() and polls_left:
        asyncio.get_running_loop().call_later(_POLL_SECONDS, reset_when_flushed, transport, polls_left - 1)
        return
    borrowed = transport.get_extra_info("socket")
    with suppress(OSError):
        # Without this, `abort` sends FIN.
        borrowed.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
    transport.abort()
    # Windows' event loop sends FIN even so, in its next turn, unless it finds the socket closed. asyncio has no public
    # way to close it. uvloop's sockets lack this attribute, and need nothing.
    if (own := getattr(borrowed, "_sock", None)) is not None:
        own.close()


def bound_socket(host: str, port: int) -> socket.socket:
    """Return a socket that is bound but not listening, so it holds the port while connections are refused."""
    # IPv4 first: `localhost` resolves to both, and more clients try 127.0.0.1.
    family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM), key=lambda info: info[0])
    # IPPROTO_TCP, or asyncio leaves Nagle's algorithm on and each request takes 40 ms.
    bound = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        # On Windows this option would let two servers share a port.
        if sys.platform != "win32":
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    except OSError:
        bound.close()
        raise
    return bound
