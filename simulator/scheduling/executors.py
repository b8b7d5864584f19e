"""How a server runs what its user wrote and might never end: Python tools, and regular expressions."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

ResultT = TypeVar("ResultT")


class UnfinishedTool(NamedTuple):
    """A call of a Python tool that goes on while the server does."""

    # Takes a callback, which is called on the server's thread once the tool has ended.
    when_done: Callable[[Callable[[], None]], None]
    # Returns what the tool returned, or raises what it raised.
    result: Callable[[], Any]
    cancel: Callable[[], None]


class RunWithin(Protocol):
    def __call__(self, seconds: float, function: Callable[..., ResultT], /, *arguments: Any) -> ResultT:
        """Call a pure, picklable function. Raise TimeoutError if it takes longer than that."""


def _call_tool(tool: Callable[[Any], Any], arguments: Any) -> Any:
    return tool(arguments)


def _call_with_no_limit(seconds: float, function: Callable[..., ResultT], /, *arguments: Any) -> ResultT:
    return function(*arguments)


class Executors(NamedTuple):
    """Supplied by whoever hosts the engine. The defaults are plain calls, which need no thread or process."""

    # Calls a tool with its arguments, and returns its result or an `UnfinishedTool`.
    run_tool: Callable[[Callable[[Any], Any], Any], Any] = _call_tool
    run_within: RunWithin = _call_with_no_limit


PLAIN_CALLS = Executors()
