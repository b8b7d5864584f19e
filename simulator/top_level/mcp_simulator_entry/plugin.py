"""What pytest loads on every run: one fixture and no hook. It must load on pytest 6.2 and pluggy 1.0."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pytest

from mcp_simulator_entry import name_clash

if TYPE_CHECKING:
    from simulator.api import Simulator


@pytest.fixture
def mcp_simulator(request: pytest.FixtureRequest) -> Iterator[Callable[..., "Simulator"]]:
    """Starts simulated MCP servers; it takes `Simulator`'s arguments, and stops them after the test.

    A test that passes without its profile's fault having fired fails at teardown, unless `must_fire=False`.
    """
    if clash := name_clash():
        pytest.fail(
            f"The mcp_simulator fixture cannot start: {clash}.\n"
            "Rename that module, or do without the fixture: `mcp-simulator run -p PROFILE -- pytest` serves from a "
            "process of its own, and gives your tests the URL in MCP_SIMULATOR_URL.",
            pytrace=False,
        )
    from simulator.pytest_plugin import servers_of_test

    yield from servers_of_test(request)
