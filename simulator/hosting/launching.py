"""The argv that starts this same installation."""

import sys


def own_command(*arguments: str) -> list[str]:
    # A host gives its child no PATH worth trusting. -P, or a `simulator` folder in its directory would shadow us.
    return [sys.executable, "-P", "-m", "simulator", *arguments]


def attach_command(url: str) -> list[str]:
    return own_command("stdio", "--attach", url)
