"""The `after`, `every` and `idle` triggers. Each is one task, so a rule's firings never pile up.

While the server rests, an `every` task that falls due waits for it to wake, and so fires once for all that it missed.
"""

from collections.abc import Iterable

from simulator.engine.context import RuleContext
from simulator.engine.peers import Peer, Session
from simulator.engine.rulebook import Match, Rulebook
from simulator.engine.runner import RuleRunner
from simulator.profile.rule import Rule
from simulator.scheduling.presence import Presence
from simulator.scheduling.scheduler import Pause, Scheduler, Signal, Task, Work


class Timers:
    def __init__(self, scheduler: Scheduler, rulebook: Rulebook, runner: RuleRunner, presence: Presence) -> None:
        # What a server-wide `idle` watches. Each peer has the same pair.
        self.last_message = 0
        self.activity: Signal | None = None
        # True once there has been an `idle` rule. Messages from before a rule is added do not matter to it.
        self.watches_idleness = False
        self._scheduler = scheduler
        self._rulebook = rulebook
        self._runner = runner
        self._presence = presence
        self._awake = Signal()
        self._per_session: dict[str, Rule] = {}
        self._tasks: dict[str, Task] = {}

    def add(self, rule: Rule, live: Iterable[Peer]) -> None:
        """Start the rule's timer from now, if it has one, in place of that of any earlier rule of its name."""
        self.remove(rule.name)
        self.watches_idleness |= rule.when.idle is not None
        if rule.when.is_timer and rule.when.per == "session":
            self._per_session[rule.name] = rule
            for session in [each for each in live if isinstance(each, Session)]:
                self._start(rule, session)
        elif rule.when.is_timer:
            self._tasks[rule.name] = self._scheduler.spawn(self._run(rule, None))

    def remove(self, name: str) -> None:
        """Stop the rule's timer. Those in sessions end by themselves, on finding that the rule has gone."""
        self._per_session.pop(name, None)
        if task := self._tasks.pop(name, None):
            self._scheduler.cancel(task)

    def start_for(self, session: Session) -> None:
        for rule in self._per_session.values():
            self._start(rule, session)

    def stop_for(self, session: Session) -> None:
        timers, session.timers = session.timers, ()
        for timer in timers:
            self._scheduler.cancel(timer)

    def note_message(self, peer: Peer | None) -> None:
        self.last_message = now = self._scheduler.now()
        if self.activity is not None:
            self._scheduler.wake(self.activity)
        if peer is not None:
            peer.last_message = now
            if peer.activity is not None:
                self._scheduler.wake(peer.activity)

    def _start(self, rule: Rule, session: Session) -> None:
        session.timers += (self._scheduler.spawn(self._run(rule, session)),)

    def _run(self, rule: Rule, session: Session | None) -> Work[None]:
        now, when = self._scheduler.now, rule.when
        began = now()
        if when.after is not None:
            yield Pause(duration=when.after)
            yield from self._fire(rule, session)
        while when.every is not None and self._is_current(rule):
            yield Pause(duration=when.every - (now() - began) % when.every)
            if self._presence.is_resting:
                self._presence.on_wake = lambda: self._scheduler.wake(self._awake)
                yield Pause(self._awake)
            yield from self._fire(rule, session)
        watched = session or self
        while when.idle is not None and self._is_current(rule):
            while (left := max(began, watched.last_message) + when.idle - now()) > 0:
                yield Pause(duration=left)
            quiet_since = watched.last_message
            yield from self._fire(rule, session)
            if watched.last_message == quiet_since:
                watched.activity = watched.activity or Signal()
                yield Pause(watched.activity)

    def _is_current(self, rule: Rule) -> bool:
        return self._rulebook.rules.get(rule.name) is rule

    def _fire(self, rule: Rule, session: Session | None) -> Work[None]:
        context = RuleContext.of(session)
        if self._is_current(rule) and (occurrence := self._rulebook.occurrence(rule, context)):
            yield from self._runner.run_to_end(Match(rule, occurrence), context)
