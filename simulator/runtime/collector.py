"""Keeps Python's garbage collector off large structures. A full collection stops every thread for its whole walk."""

import atexit
import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_NEVER = 2**30

_lock = threading.Lock()
_postponers = 0
_usual_thresholds = gc.get_threshold()
# The ids of those for whom objects are exempt, and how many others have ended their exemption since it began.
_exempt: set[int] = set()
_ended = 0


@contextmanager
def postponing_full_collections() -> Iterator[None]:
    """Let only young objects be collected during this block. Free what it builds before it ends."""
    global _postponers, _usual_thresholds
    with _lock:
        if not _postponers:
            _usual_thresholds = gc.get_threshold()
            gc.set_threshold(*_usual_thresholds[:2], _NEVER)
        _postponers += 1
    try:
        yield
    finally:
        with _lock:
            _postponers -= 1
            if not _postponers:
                gc.set_threshold(*_usual_thresholds)


@contextmanager
def collector_off() -> Iterator[None]:
    """Collect nothing in this block, for a command that builds one large structure and then ends."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        # These two make every object old, or the next collection would walk them all. So would the one at exit.
        gc.freeze()
        gc.unfreeze()
        atexit.register(gc.freeze)
        if was_on:
            gc.enable()


def exempt_what_exists(owner: object) -> None:
    """Leave all present objects out of collections, for the sake of a large owner. Not for a user's own process."""
    _exempt.add(id(owner))
    gc.freeze()


def end_exemption(owner: object) -> None:
    """It can be ended only for all at once, so that waits until half of the owners have asked."""
    global _ended
    if id(owner) in _exempt:
        _exempt.remove(id(owner))
        if (_ended := _ended + 1) >= len(_exempt):
            _ended = 0
            gc.unfreeze()
