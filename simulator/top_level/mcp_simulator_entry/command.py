"""The `mcp-simulator` command."""

import sys

from mcp_simulator_entry import name_clash


def main() -> int:
    if clash := name_clash():
        print(
            f"mcp-simulator: {clash}.\n"
            "Take its folder out of PYTHONPATH for this command, or install mcp-simulator in an environment of its "
            "own, as pipx does.",
            file=sys.stderr,
        )
        return 2
    from simulator import cli

    return cli.main()
