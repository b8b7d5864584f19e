"""The ready drivers, each run in the pinned environment that has its name."""

from simulator.cli.driver import DRIVERS
from tests.harness import environments

FOLDER = environments.ROOT / "examples" / "drivers"
READY = [name for name, driver in DRIVERS.items() if driver.requirement]


def pinned_client(name):
    """Return the package and version that the driver is tested with."""
    return (environments.PYTHON_PACKAGES | environments.NODE_PACKAGES)[name][0]


def driver_command(name, scratch):
    """Return the driver's argv. A JavaScript driver is copied to the directory `scratch`, beside its packages."""
    file = DRIVERS[name].file
    if name in environments.PYTHON_PACKAGES:
        return [str(environments.python(name)), str(FOLDER / file)]
    project = environments.node_project(name, scratch, FOLDER / file, *FOLDER.glob("driver_*.mjs"))
    return [str(environments.node()), str(project / file)]
