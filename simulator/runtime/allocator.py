"""Asks the C library to give freed memory back to the system."""

import sys
import threading
from contextlib import suppress

_trimming = threading.Lock()


def return_free_memory() -> None:
    """Begin to, on a thread. glibc keeps all that lies below a live block, and a container's cap counts it as used."""
    if sys.platform == "linux" and _trimming.acquire(blocking=False):
        threading.Thread(target=_trim, name="mcp-simulator-trim", daemon=True).start()


def _trim() -> None:
    _trimming.release()
    # musl has no such function, and needs none. A Python can be built without ctypes.
    with suppress(ImportError, OSError, AttributeError):
        import ctypes

        ctypes.CDLL(None).malloc_trim(0)
