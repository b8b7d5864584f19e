"""Runs the reference host against a profile, once naive and once careful, and shows the two conversations."""

import argparse
import shutil
import sys

from simulator.catalogue.loading import load_for_drive
from simulator.cli.options import UsageError, add_params_option, chosen_transport
from simulator.profile.values import DEMO_TRANSPORT_ORDER
from simulator.reports.demo import render_demo, render_opening
from simulator.reports.demo_layout import Screen
from simulator.reports.terminal import wants_colour
from simulator.runtime.tls.authority import authority

_WIDTH_IN_A_PIPE = 140
_MIN_WIDTH = 30


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "profile",
        nargs="?",
        default="session-expiry",
        metavar="PROFILE",
        help="a bundled name, name:variant or a file with a `drive` (default: session-expiry)",
    )
    parser.add_argument(
        "--transport", choices=DEMO_TRANSPORT_ORDER, help="default: the first of these that the profile has"
    )
    add_params_option(parser)


def run(arguments: argparse.Namespace) -> int:
    profile = load_for_drive(arguments.profile, dict(arguments.set))
    if not profile.drive.actions:
        raise UsageError(f"{profile.name} has no `drive`, so there is nothing for the clients to do")
    transport = chosen_transport(profile, arguments.transport, DEMO_TRANSPORT_ORDER)
    if profile.settings.tls is not None:
        authority(profile.settings.tls)
    screen = Screen(
        width=max(_MIN_WIDTH, shutil.get_terminal_size((_WIDTH_IN_A_PIPE, 0)).columns),
        colour=wants_colour(sys.stdout),
        unicode=sys.stdout.encoding.lower().startswith("utf"),
    )
    print(render_opening(profile, transport, screen), flush=True)

    import asyncio

    from simulator.grading.demo import play_demo

    naive, careful = asyncio.run(play_demo(profile, transport))
    print(render_demo(profile, naive, careful, screen))
    # The naive client is meant to fail. The demo fails if the careful one does, or never meets the fault.
    return 0 if careful.case.status in ("pass", "warn") and not naive.case.error else 1
