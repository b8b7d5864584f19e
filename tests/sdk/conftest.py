"""Real clients, each as a subprocess from its own environment, worked by the driver that we ship."""

import asyncio
from dataclasses import dataclass

import pytest

from simulator import Simulator
from simulator.catalogue.loading import load_profile
from simulator.checks import judge
from simulator.grading import DriverProcess, Target
from simulator.grading.playback import Playback
from simulator.profile.drive import Action
from simulator.runtime.launching import own_command
from tests.harness.drivers import driver_command
from tests.harness.processes import read_journal

# Nothing here should run into it, however busy the machine.
TIMEOUT = 60


@dataclass
class Meeting:
    """What the client reported, and what the server wrote down."""

    actions: list
    results: list
    events: list
    journal: list

    @property
    def outcomes(self):
        return [action.outcome for action in self.actions]

    @property
    def verdicts(self):
        return {each["check"]: each["verdict"] for each in judge(self.journal)}

    def entries(self, kind, **fields):
        wanted = {"kind": kind, **fields}
        return [entry for entry in self.journal if all(entry.get(key) == value for key, value in wanted.items())]


class Recorder:
    def __init__(self, driver):
        self.driver, self.results, self.events = driver, [], []
        self.usable_seconds, self.abandon = driver.usable_seconds, driver.abandon

    async def perform(self, action, emit):
        def record(event):
            self.events.append(event)
            emit(event)

        report = await self.driver.perform(action, record)
        if action["action"] in ("list", "call", "read", "prompt"):
            self.results.append(report.get("result"))
        return report


class Clients:
    """Keeps each driver running from one test to the next, since an SDK is slow to import."""

    def __init__(self, runner, directories):
        self.runner, self.directories, self.running = runner, directories, {}

    def command(self, client):
        """`client` is a ready driver's name, and any options for it."""
        name, *options = client.split()
        return [*driver_command(name, self.directories.mktemp(name)), *options]

    def play(self, client, target, actions, timeout, auth=None):
        if client not in self.running or not self.running[client].is_usable:
            self.running[client] = self.runner.run(DriverProcess(self.command(client)).start(TIMEOUT))
        return self.runner.run(self._play(Recorder(self.running[client]), target, actions, timeout, auth))

    async def _play(self, recorder, target, actions, timeout, auth):
        playback = Playback(recorder, target, timeout, auth=auth)
        try:
            await playback.play([Action.model_validate(action) for action in actions])
        finally:
            print(recorder.driver.take_log())
            if not playback.has_closed:
                await recorder.abandon()
        return playback.outcomes, recorder.results, recorder.events


@pytest.fixture(scope="package")
def clients(tmp_path_factory):
    # With a factory, the loop does not become the thread's own, where other tests would find it.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        clients = Clients(runner, tmp_path_factory)
        yield clients
        for driver in clients.running.values():
            runner.run(driver.stop())


@pytest.fixture
def meet(clients, tmp_path):
    """Takes a client through some actions. On stdio it launches a standalone server, as a host would."""

    def meet(client, transport, profile, actions, *, with_state=False, timeout=TIMEOUT, **params):
        if transport != "stdio":
            with Simulator(profile, params=params) as server:
                target = Target(transport, server.url, ca_file=server.ca_file)
                played = clients.play(client, target, actions, timeout, load_profile(profile, params).auth)
            return Meeting(*played, list(server.journal))
        journal = tmp_path / "journal.jsonl"
        options = [f"--set={name}={value}" for name, value in params.items()]
        options += ["--state", str(tmp_path / "state.json")] if with_state else []
        command = own_command("stdio", "-p", profile, "--journal", str(journal), *options)
        return Meeting(*clients.play(client, Target("stdio", command=command), actions, timeout), read_journal(journal))

    return meet
