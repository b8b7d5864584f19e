"""An upstream with no I/O: each of its processes is a stdio launch of a second, in-memory simulator."""

import json
from functools import partial

from simulator.backend.upstream.overlaid import OverlaidServer
from simulator.catalogue.loading import load_profile
from tests.harness.memory import Bench


class MemoryProcess:
    unread_bytes = 0

    def __init__(self, listener, launch):
        self.listener, self._launch = listener, launch
        self.lines, self.is_ended = [], False
        self._lines_read = self._writes_heard = 0

    @property
    def received(self):
        return [json.loads(line) for line in self.lines]

    @property
    def methods(self):
        return [message.get("method") for message in self.received]

    def write(self, data):
        self.lines.append(data)

    def end(self):
        self.is_ended = True

    def say(self, *messages):
        """Writes to its stdout, past the second simulator. Each is bytes, or a message without `jsonrpc`."""
        for each in messages:
            line = each if isinstance(each, bytes) else json.dumps({"jsonrpc": "2.0", **each}).encode()
            self.listener.stdout(line + b"\n")

    def step(self):
        """Lets the second simulator read, and passes on what it has written. Returns whether there was anything."""
        unread, self._lines_read = self.lines[self._lines_read :], len(self.lines)
        for line in unread:
            self._launch.send(line.removesuffix(b"\n"))
        written = self._launch.stdout.writes[self._writes_heard :]
        self._writes_heard += len(written)
        for data in written:
            if not self.is_ended:
                self.listener.stdout(data)
        return bool(unread or written)


class MemoryNetwork:
    url = None

    def __init__(self, profile="healthy"):
        self.behind, self.headers, self.processes = Bench(profile, over_http=False), {}, []

    def launch(self, listener):
        self.processes.append(process := MemoryProcess(listener, self.behind.client("stdio")))
        return process

    def step(self):
        return sum(process.step() for process in list(self.processes)) > 0

    def catch_up(self):
        while self.step():
            pass


class UpstreamBench(Bench):
    """While `is_paused`, the upstream reads nothing, and says only what the test has it `say`."""

    def __init__(self, profile="healthy", params=None, *, behind="healthy"):
        self.network, self.is_paused = MemoryNetwork(behind), False
        self.behind, self.processes = self.network.behind, self.network.processes
        loaded = load_profile(profile, params, has_upstream=True)
        super().__init__(loaded, backend=partial(OverlaidServer, self.network))

    def settle(self):
        super().settle()
        while not self.is_paused and self.network.step():
            super().settle()

    def say(self, *messages):
        """Has the newest process write these."""
        self.processes[-1].say(*messages)
        self.settle()
