"""Runs the subcommand that argv names, and turns its errors into one line on stderr and an exit status."""

import argparse
import io
import os
import sys
from importlib import import_module

from simulator.cli.options import UsageError
from simulator.names import suggest
from simulator.profile.located import ProfileError
from simulator.reports.terminal import escape_controls
from simulator.runtime.stdio.descriptors import fill_closed
from simulator.runtime.tls.errors import TlsError
from simulator.version import __version__


def dispatch(argv: list[str], commands: dict[str, str]) -> int:
    _prepare_streams()
    if not argv or argv[0] not in commands:
        return _handle_missing_command(argv, commands)
    module = import_module(f"simulator.cli.{argv[0]}")
    parser = argparse.ArgumentParser(f"mcp-simulator {argv[0]}", description=module.__doc__, allow_abbrev=False)
    module.configure(parser)
    try:
        status: int = module.run(parser.parse_args(argv[1:]))
        sys.stdout.flush()
    except (ProfileError, TlsError, UsageError) as error:
        is_located = isinstance(error, ProfileError) and error.where
        print(f"{'' if is_located else 'mcp-simulator: '}{escape_controls(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as with `| head`. Discard stdout, or Python reports the error again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    return status


def _prepare_streams() -> None:
    """Let any text be printed, even to a stream that the process was started without."""
    fill_closed()
    for descriptor, name in enumerate(("stdout", "stderr"), start=1):
        if getattr(sys, name) is None:
            setattr(sys, name, open(descriptor, "w", closefd=False))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _handle_missing_command(argv: list[str], commands: dict[str, str]) -> int:
    parser = argparse.ArgumentParser(
        "mcp-simulator",
        description="A fake MCP server whose profiles reproduce production failures, the same way every time.",
        epilog="Start with `mcp-simulator serve -p session-expiry`. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"mcp-simulator {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in commands.items():
        subparsers.add_parser(name, help=summary)
    if argv and not argv[0].startswith("-"):
        parser.error(f"unknown command `{escape_controls(argv[0])}`{suggest(argv[0], commands)}")
    parser.parse_args(argv)
    parser.print_help(sys.stderr)
    return 2
