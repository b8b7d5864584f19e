"""The reference host as a driver.

    mcp-simulator grade -- python examples/drivers/reference.py
    mcp-simulator grade -- python examples/drivers/reference.py --without recovery
    mcp-simulator grade -- python examples/drivers/reference.py --naive

It ships in the package, so `python -m simulator.host.driver` is the same program.
"""

from simulator.host.driver import main

if __name__ == "__main__":
    main()
