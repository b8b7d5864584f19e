"""Loads what tool calls need while a stdio server is already answering."""

import threading
from contextlib import suppress

from simulator.profile.profile import Profile
from simulator.runtime.preloading import Needs, Stage, load, short_turns


class Preloader:
    """For the thread that reads stdin. It waits between turns of the engine, so timers and signals go on."""

    def __init__(self, profile: Profile) -> None:
        self._needs = Needs(profile)
        self._loaded = {stage: threading.Event() for stage in (Stage.VALIDATOR, Stage.FAKER)}
        self._worker = threading.Thread(target=self._load, name="mcp-simulator-preload", daemon=True)

    def start(self) -> None:
        """Start loading, unless it has begun."""
        if self._worker.ident is None:
            self._worker.start()

    def wait_for_needs_of(self, data: bytes) -> None:
        """Block until everything is loaded that these bytes of stdin need."""
        if self._loaded[Stage.FAKER].is_set():
            return
        *lines, unfinished = data.split(b"\n")
        # There is no telling what half a line will need.
        needed = Stage.FAKER if unfinished else max(map(self._needs.of, lines))
        if needed is not Stage.NOTHING:
            self.start()
            self._loaded[needed].wait()

    def _load(self) -> None:
        with short_turns():
            for stage, loaded in self._loaded.items():
                # A broken installation fails again in the call that needs it, and is reported there.
                with suppress(Exception):
                    load(stage)
                loaded.set()
