"""The work of the `mcp_simulator` fixture, and a plugin that offers it: `-p simulator.pytest_plugin`.

An installation offers it through `mcp_simulator_entry.plugin`, and both may be loaded. The rest of the package is
imported only when a test uses it. Nothing here may need more than pytest 6.2 and pluggy 1.0.
"""

from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from simulator.api import Simulator

_WATCHER_NAME = "mcp_simulator_watcher"
_MAX_TIMELINE_LINES = 200


@pytest.fixture
def mcp_simulator(request: pytest.FixtureRequest) -> Iterator[Callable[..., "Simulator"]]:
    """Starts simulated MCP servers; it takes `Simulator`'s arguments, and stops them after the test.

    A test that passes without its profile's fault having fired fails at teardown, unless `must_fire=False`.
    """
    yield from servers_of_test(request)


def servers_of_test(request: pytest.FixtureRequest) -> Iterator[Callable[..., "Simulator"]]:
    """Yield the function that starts a server. When resumed, stop the servers and fail the test if need be."""
    from simulator.api import Simulator, SimulatorError
    from simulator.reports.timeline import unfired_lines

    plugins = request.config.pluginmanager
    if (watcher := plugins.get_plugin(_WATCHER_NAME)) is None:
        plugins.register(watcher := _ReportWatcher(), _WATCHER_NAME)
    servers: list[Simulator] = []
    watcher.servers[request.node] = servers
    must_have_fired = []

    def start(*arguments: Any, must_fire: bool = True, **keywords: Any) -> Simulator:
        __tracebackhide__ = True
        if servers:
            # Session ids derive from the name. Distinct names make an id invalid on any other server.
            keywords.setdefault("name", f"server-{len(servers) + 1}")
        servers.append(server := Simulator(*arguments, **keywords).start())
        server._siblings = servers
        if must_fire:
            must_have_fired.append(server)
        return server

    yield start
    problems = []
    for server in servers:
        try:
            server.stop()
        except SimulatorError as error:
            problems.append(str(error))
        if request.node in watcher.passed and (misses := server._explain_misses()):
            problems.append(f"{server!r}: {misses}")
    # Unfired rules are reported only for a test that passed. Otherwise they would be noise.
    for server in must_have_fired if request.node in watcher.passed else ():
        if lines := unfired_lines(server.unfired()):
            problems += [*(f"{server!r}: {line}" for line in lines), "Pass must_fire=False if that is intended."]
    if problems:
        pytest.fail("\n".join(problems), pytrace=False)


class _ReportWatcher:
    """Notes which tests passed, and adds timelines to failures. The fixture's first use registers it."""

    def __init__(self) -> None:
        self.servers: dict[pytest.Item, list[Simulator]] = {}
        self.passed: set[pytest.Item] = set()

    # `wrapper=True` needs pluggy 1.1.
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        outcome = yield
        if item not in self.servers or outcome.excinfo:
            return
        report = outcome.get_result()
        if report.when == "call" and report.passed:
            self.passed.add(item)
        for server in self.servers[item] if report.failed else ():
            lines = server.timeline().splitlines()
            report.sections.append((f"timeline of {server!r}", "\n".join(lines[-_MAX_TIMELINE_LINES:])))
        if report.when == "teardown":
            # Journals are not small, and a plugin may run the same item again.
            del self.servers[item]
            self.passed.discard(item)
