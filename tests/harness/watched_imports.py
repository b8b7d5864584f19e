"""Runs the command, or a Python file, and watches what it loads: `watched_imports.py FOLDER ARGUMENT...`.

FOLDER/late gets a line for each import or model build on a thread that is running a server. While there is a file
FOLDER/hold-MODULE, the import of that module waits, and FOLDER/held-MODULE tells that it has begun to.
"""

import runpy
import sys
import threading
import time
from pathlib import Path

FOLDER = Path(sys.argv.pop(1))
thread = threading.local()


def note(what):
    if getattr(thread, "is_serving", False):
        with (FOLDER / "late").open("a") as late:
            late.write(f"{what}\n")


class Watcher:
    @staticmethod
    def find_spec(name, path, target=None):
        # httpcore looks for an optional module at every request, which loads nothing.
        if any(finder.find_spec(name, path, target) for finder in sys.meta_path if finder is not Watcher):
            note(f"import {name}")


def hold(event, details):
    """Not in `Watcher`, since a finder runs under the lock that every import takes."""
    while event == "import" and (FOLDER / f"hold-{details[0]}").exists():
        (FOLDER / f"held-{details[0]}").touch()
        time.sleep(0.005)


def surround(owner, name, before=lambda *_: None, after=lambda: None):
    original = getattr(owner, name)

    def surrounded(*arguments, **options):
        before(*arguments)
        try:
            return original(*arguments, **options)
        finally:
            after()

    setattr(owner, name, surrounded)


def watch():
    import asyncio

    from pydantic._internal._generate_schema import GenerateSchema

    from simulator.engine.engine import Engine
    from simulator.runtime.stdio.server import StdioServer
    from simulator.transports.stdio import Launch

    def begin(*_):
        thread.is_serving = True

    def end():
        thread.is_serving = False

    surround(Engine, "start", before=begin)
    surround(Launch, "feed", before=begin)
    surround(StdioServer, "serve", after=end)
    surround(asyncio.Runner, "run", after=end)
    surround(GenerateSchema, "generate_schema", before=lambda _, kind: note(f"build {kind}"))
    sys.meta_path.insert(0, Watcher)
    sys.addaudithook(hold)


watch()
if sys.argv[1].endswith(".py"):
    runpy.run_path(sys.argv.pop(1), run_name="__main__")
else:
    runpy.run_module("simulator", run_name="__main__")
