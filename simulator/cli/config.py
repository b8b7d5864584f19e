"""Prints the `mcpServers` entry that points a host at a profile, ready to paste."""

import argparse
import json
import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from simulator.cli.options import (
    DEFAULT_PORT,
    UsageError,
    add_profile_options,
    chosen_profile,
    chosen_transport,
    port_number,
)
from simulator.cli.upstream_options import add_upstream_options, chosen_target
from simulator.profile.profile import Profile
from simulator.profile.values import TRANSPORT_ORDER
from simulator.runtime.launching import config_key, own_command
from simulator.runtime.shell import shell_command


def configure(parser: argparse.ArgumentParser) -> None:
    add_profile_options(parser)
    add_upstream_options(parser)
    parser.add_argument("--transport", choices=TRANSPORT_ORDER, help="default: stdio, if the profile can fire there")
    parser.add_argument("--port", type=port_number, default=DEFAULT_PORT, help=f"of `serve` (default: {DEFAULT_PORT})")
    parser.add_argument("--tls", action="store_true", help="an https entry, for `serve --tls`")
    parser.add_argument("--state", type=Path, metavar="FILE", help="on stdio; one is chosen if the profile needs it")


def run(arguments: argparse.Namespace) -> int:
    profile = chosen_profile(arguments)
    transport = chosen_transport(profile, arguments.transport, ("http", "sse") if arguments.tls else TRANSPORT_ORDER)
    key, options = config_key(profile.name), _profile_options(arguments, profile) + _upstream_options(arguments)
    if transport == "stdio":
        if arguments.port != DEFAULT_PORT:
            raise UsageError("--port is for `--transport http` or `sse`; this entry would be for stdio")
        if arguments.tls:
            raise UsageError("--tls is for `--transport http` or `sse`; this entry would be for stdio")
        state = arguments.state
        if state is None and any(part.spans_launches for part in profile.parts):
            state = Path(tempfile.gettempdir()) / f"mcp-simulator-{key}.state.json"
            print(f"The server's state is kept between launches in {state}; delete it to start over.", file=sys.stderr)
        command = own_command("stdio", *options, *(["--state", str(state.absolute())] if state else []))
        entry: dict[str, object] = {"command": command[0], "args": command[1:]}
    elif arguments.port == 0:
        raise UsageError("--port cannot be 0 here: the entry needs the port that the server will really use")
    elif arguments.state is not None:
        raise UsageError("--state is for stdio; an HTTP server keeps running, so it needs no state file")
    else:
        port = ["--port", str(arguments.port)] if arguments.port != DEFAULT_PORT else []
        tls = ["--control-port", "0"] if profile.settings.tls else ["--tls"] if arguments.tls else []
        options += tls
        print(f"Start the server with: {shell_command(['mcp-simulator', 'serve', *options, *port])}", file=sys.stderr)
        origin = f"{'https' if tls else 'http'}://127.0.0.1:{arguments.port}"
        entry = {"type": transport, "url": f"{origin}/{'sse' if transport == 'sse' else 'mcp'}"}
    print(json.dumps({"mcpServers": {key: entry}}, indent=2))
    return 0


def _upstream_options(arguments: argparse.Namespace) -> list[str]:
    """Rebuild the upstream's options with absolute paths, since a host has its own directory and its own PATH."""
    if (target := chosen_target(arguments)) is None:
        return []
    if target.url is not None:
        return ["--upstream", arguments.upstream, *(f"--upstream-header={each}" for each in arguments.upstream_header)]
    program, *words = target.argv
    if (found := shutil.which(program)) is None:
        raise UsageError(f"cannot find the upstream `{program}`")
    # A bare word, such as a subcommand, may share its name with a folder by chance.
    paths = [os.path.abspath(each) if os.path.exists(each) and set(each) & {".", os.sep} else each for each in words]
    return ["--upstream", shlex.join([os.path.abspath(found), *paths])]


def _profile_options(arguments: argparse.Namespace, profile: Profile) -> list[str]:
    """Rebuild the profile options with absolute paths, since a host starts its servers in its own directory."""
    options = []
    for part in profile.parts:
        variant = part.name.removeprefix(part.source.name)
        options += ["-p", part.name if part.source.is_bundled else f"{part.source.path}{variant}"]
    for name, value in arguments.set:
        options += ["--set", f"{name}={value}"]
    options += [f"--seed={arguments.seed}"] if arguments.seed else []
    options += [f"--redact={name}" for name in arguments.redact]
    return options + (["--journal", str(arguments.journal.absolute())] if arguments.journal else [])
