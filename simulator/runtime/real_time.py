"""Clocks that the user's test suite cannot freeze or move.

freezegun and `monkeypatch` replace the functions of `time`, and freezegun also every module's copy of them, maybe
before we are imported. So these come from a second instance of that built-in module, which nobody else can name.
"""

from collections.abc import Callable
from importlib.machinery import BuiltinImporter, ModuleSpec
from importlib.util import module_from_spec

_own_time = module_from_spec(ModuleSpec("time", BuiltinImporter()))
BuiltinImporter.exec_module(_own_time)

monotonic: Callable[[], float] = _own_time.monotonic
monotonic_ns: Callable[[], int] = _own_time.monotonic_ns
_UNIX_TIME_AT_ZERO: float = _own_time.time() - monotonic()


def unix_time() -> float:
    """Return the time of day as the monotonic clock has carried it on, so that two readings always compare.

    time-machine moves the wall clock of every instance of `time`.
    """
    return _UNIX_TIME_AT_ZERO + monotonic()
