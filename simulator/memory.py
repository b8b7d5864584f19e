"""What the servers of one process know of their common bound on memory.

Nothing is counted back as it is freed, which would cost every call. Parts only say how much they may have grown, and
once that could reach the bound, `runtime.memory_keeper` measures what is really held and makes room.
"""

import math

from simulator import limits

# Measured with tracemalloc on CPython 3.11, and rounded up.
_BYTES_PER_JSON_TOKEN = 80
_SMALL_JSON = 1024
_BYTES_PER_LOADED_TOKEN = 500
_BUNDLED_PROFILE = 40_000


class MemoryGauge:
    """This one has no bound, and serves where a server is alone in its process, as on stdio."""

    def __init__(self) -> None:
        # True while no more room can be made, so that new work has to be refused.
        self.is_full = False
        # True if `settle` should be called before more input is taken.
        self.is_due = False
        self._allowance: float = math.inf

    def note_growth(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            self._ran_out()

    def settle(self) -> None:
        """Measure, and make room. It may stop servers, so it is never called from inside one."""

    def make_room_to_parse(self, raw: bytes) -> bool:
        """Return whether a large message can be parsed within the bound. As with `settle`, servers may stop."""
        return True

    def _ran_out(self) -> None:
        """Arrange for `settle` to be called."""


def full_message() -> str:
    return f"The simulator's limit of {limits.HELD_BYTES // limits.MIB} MiB of memory is reached"


def size_when_parsed(raw: bytes) -> int:
    """Estimate what a piece of JSON takes as Python objects, which can be thirty times its length."""
    if len(raw) < _SMALL_JSON:
        return len(raw) * 8
    # One character outside ASCII can make every character of its string four bytes wide.
    width = 1 if raw.isascii() and b"\\u" not in raw else 4
    return len(raw) * width + _BYTES_PER_JSON_TOKEN * _count(raw, b"[{,:")


def size_when_loaded(raw: bytes) -> int:
    """Estimate what the JSON of a rule or of definitions takes once it is loaded, with the place of every value."""
    return size_when_parsed(raw) * 2 + _BYTES_PER_LOADED_TOKEN * _count(raw, b"[{,:\\")


def size_of_profile(raw: bytes) -> int:
    """Estimate what a profile takes, from the JSON that asked for it. It has its own copy of those that it extends."""
    return _BUNDLED_PROFILE + size_when_loaded(raw)


def _count(raw: bytes, marks: bytes) -> int:
    return len(raw) - len(raw.translate(None, marks))


def size_of(value: object) -> int:
    """Estimate what a value takes, with all that is in its mappings and lists."""
    if isinstance(value, dict):
        return _BYTES_PER_JSON_TOKEN + sum(map(size_of, value)) + sum(map(size_of, value.values()))
    if isinstance(value, list | tuple):
        return _BYTES_PER_JSON_TOKEN + sum(map(size_of, value))
    return _BYTES_PER_JSON_TOKEN + value.__sizeof__()
