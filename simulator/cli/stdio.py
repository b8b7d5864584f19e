"""Serves a profile on stdin and stdout, as a host's child process."""

import argparse
import gc
import os
from pathlib import Path

from simulator.cli.options import UsageError, add_profile_options, chosen_profile, require_transport
from simulator.runtime.stdio.descriptors import why_unusable


def configure(parser: argparse.ArgumentParser) -> None:
    add_profile_options(parser)
    parser.add_argument("--state", type=Path, metavar="FILE", help="carry the script's position across launches")
    parser.add_argument("--attach", metavar="URL", help="relay to the server with this MCP URL in a running `serve`")


def run(arguments: argparse.Namespace) -> int:
    if arguments.attach is None:
        return _serve(arguments)
    if any((arguments.profile, arguments.set, arguments.seed, arguments.journal, arguments.redact, arguments.state)):
        raise UsageError("--attach takes no other option: the profile, seed and journal are those of `serve`")
    from simulator.runtime.stdio.relay import relay

    return relay(arguments.attach)


def _serve(arguments: argparse.Namespace) -> int:
    """Serve the profile in this process, and end the process with the launch's status."""
    if cause := why_unusable():
        raise UsageError(cause)
    # Imports make many objects and no garbage, so collecting during them is wasted start-up time.
    gc.disable()
    # pydantic's search for plugins is wasted time too.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    from simulator.engine.engine import Engine
    from simulator.runtime.journal_file import JournalFile, JournalFileError, installation_key
    from simulator.runtime.state_file import StateFile, StateFileError
    from simulator.runtime.stdio.server import StdioServer
    from simulator.runtime.time_limit import run_within
    from simulator.scheduling.executors import Executors

    profile = chosen_profile(arguments)
    gc.freeze()
    gc.enable()
    require_transport(profile, "stdio")
    for part in profile.parts:
        if part.spans_launches and arguments.state is None:
            raise UsageError(
                f"{part.name} needs one launch to know of the last: add `--state FILE`, or `--attach` to a `serve`"
            )
    server = StdioServer()
    engine = Engine(profile, server, seed=arguments.seed, executors=Executors(run_within=run_within))
    engine.journal.is_on = arguments.journal is not None
    engine.on_error = lambda text: server.write_stderr(f"mcp-simulator: internal error, not a scripted fault:\n{text}")

    def journal_failed(cause: str) -> None:
        server.write_stderr(f"mcp-simulator: {cause}\n")
        server.exit(1)

    try:
        state = StateFile(arguments.state, engine) if arguments.state else None
        if arguments.journal is not None:
            engine.journal.redactor.add_names(arguments.redact)
            # Launches are judged together, so each must give a secret the same number.
            engine.journal.redactor.share_numbers(installation_key())
            engine.journal.listeners.append(JournalFile(arguments.journal, journal_failed).write)
        status = server.serve(engine, state.transaction if state else None)
    except (StateFileError, JournalFileError) as error:
        server.write_stderr(f"mcp-simulator: {error}\n")
        status = 2
    else:
        from simulator.reports.timeline import unfired_lines

        server.write_stderr("".join(f"mcp-simulator: {line}\n" for line in unfired_lines(engine.unfired())))
        engine.stop()
    is_all_written = server.finish_writing()
    # Threads are still blocked on the pipes, and nothing is left to clean up.
    os._exit(status or (1 if engine.errors or not is_all_written else 0))
