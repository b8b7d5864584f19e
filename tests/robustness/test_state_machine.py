"""Sessions, faults and clock moves in any order keep sessions apart and the bytes the same."""

from dataclasses import dataclass

from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, invariant, rule

from tests.harness.memory import HANDSHAKE_REVISIONS, TRANSPORTS, Bench
from tests.robustness.strategies import examples

PROFILE = {
    "server": {"replies": "sse"},
    "rules": [
        {"when": {"method": "tools/call", "nth": 3, "per": "session"}, "do": ["answer", "expire_sessions"]},
        {"when": {"idle": "10s", "per": "session"}, "do": "expire_sessions"},
        {"when": {"sent": "*/updated", "nth": 2, "per": "subscription"}, "do": "drop_subscriptions"},
        {"when": {"method": "tools/call", "chance": 0.5}, "do": {"log": "${fake.word}"}},
    ],
}


@dataclass
class Model:
    """What one session must be like, given only what was done to it. It has a client on each of two servers."""

    twins: list
    revision: str
    last_message: int
    is_alive: bool = True
    calls: int = 0
    updates_left: int = 0
    updates: int = 0


class Sessions(RuleBasedStateMachine):
    sessions = Bundle("sessions")

    def __init__(self):
        super().__init__()
        self.benches, self.models, self.now = [Bench(PROFILE, seed=5), Bench(PROFILE, seed=5)], [], 0
        # Traffic to another server, between the two twins' turns, must change nothing.
        self.stranger = Bench().connect()

    def ask(self, model, method, params):
        calls = []
        for client in model.twins:
            calls.append(client.request(method, params))
            self.stranger.call("list_customers")
        model.last_message = self.now
        assert ("result" in calls[0].response) == model.is_alive
        return calls[0]

    @rule(target=sessions, transport=st.sampled_from(TRANSPORTS), revision=st.sampled_from(HANDSHAKE_REVISIONS))
    def connect(self, transport, revision):
        self.models.append(Model([bench.connect(transport, revision) for bench in self.benches], revision, self.now))
        return self.models[-1]

    @rule(model=sessions)
    def call(self, model):
        call = self.ask(model, "tools/call", {"name": "list_customers"})
        if model.is_alive:
            assert ("structuredContent" in call.result) == (model.revision >= "2025-06-18")
        model.calls += 1
        model.is_alive &= model.calls < 3

    @rule(model=sessions)
    def subscribe(self, model):
        self.ask(model, "resources/subscribe", {"uri": "sim://status"})
        model.updates_left = 2

    @rule()
    def change(self):
        for bench in self.benches:
            bench.do({"change": {"resources": {"sim://status": {"text": "${fake.word}"}}}})
        for model in self.models:
            if model.is_alive and model.updates_left:
                model.updates, model.updates_left = model.updates + 1, model.updates_left - 1

    @rule(seconds=st.integers(0, 11))
    def advance(self, seconds):
        self.now += seconds
        for bench in self.benches:
            bench.advance(f"{seconds}s")
        for model in self.models:
            model.is_alive &= self.now - model.last_message < 10

    @rule(step=st.sampled_from(["expire_sessions", "drop_subscriptions"]))
    def forget(self, step):
        for bench in self.benches:
            bench.do(step)
        for model in self.models:
            model.updates_left = 0
            model.is_alive &= step != "expire_sessions"

    @invariant()
    def each_session_heard_only_its_own_updates(self):
        for model in self.models:
            assert len(model.twins[0].received("notifications/resources/updated")) == model.updates

    @invariant()
    def the_twins_got_the_same_bytes(self):
        for model in self.models:
            first, second = ([(wire.status, wire.headers, wire.body) for wire in each.wires] for each in model.twins)
            assert first == second


TestSessions = Sessions.TestCase
TestSessions.settings = examples(25, stateful_step_count=25)
