"""Takes the server's sockets away from a forked child, such as a `multiprocessing` worker.

A socket closes only with its last copy. While a child held one, no FIN or RST would leave, and no port come free.
"""

import os
import socket
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

_addresses: WeakKeyDictionary[object, Any] = WeakKeyDictionary()


def keep_from_children(owner: object, address: Any) -> None:
    """Deny later children the TCP socket that is bound to the address, and every connection that it accepts."""
    _addresses[owner] = address


def forget(owner: object) -> None:
    _addresses.pop(owner, None)


def _drop_inherited_sockets() -> None:
    """Go by the descriptors themselves, since the fork may have come between an accept and our hearing of it."""
    addresses = list(_addresses.values())
    if not addresses:
        return
    _addresses.clear()
    # With a default timeout, merely wrapping a socket makes it non-blocking, for the parent too.
    default_timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(None)
    null = os.open(os.devnull, os.O_RDWR)
    try:
        for descriptor in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if _is_bound_to(descriptor, addresses):
                    # The number stays taken, as the child's copy of the event loop still believes that it owns it.
                    os.dup2(null, descriptor, inheritable=False)
    finally:
        os.close(null)
        socket.setdefaulttimeout(default_timeout)


def _is_bound_to(descriptor: int, addresses: list[Any]) -> bool:
    """Return whether it is a TCP socket with one of the addresses. Raise OSError if it is no socket."""
    borrowed = socket.socket(fileno=descriptor)
    try:
        return borrowed.type == socket.SOCK_STREAM and borrowed.getsockname() in addresses
    finally:
        borrowed.detach()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inherited_sockets)
