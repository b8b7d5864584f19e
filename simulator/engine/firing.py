"""One run of some steps, and all that a step can reach."""

from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from simulator.engine.lookups import Lookups
from simulator.engine.occasion import Occasion
from simulator.engine.peers import Peer, Process
from simulator.engine.scheduler import Work
from simulator.profile.located import ProfileError
from simulator.profile.lookups import Lookup
from simulator.profile.step import Instruction, Script, Step, Trait
from simulator.protocol.jsonrpc import Json

if TYPE_CHECKING:
    from simulator.engine.engine import Engine
    from simulator.engine.exchange import Exchange


class Skip(Exception):
    """The step cannot apply here, for the reason given. The steps after it still run."""


class Abandon(Exception):
    """Nothing more is ever to be done about this occasion."""


class Firing:
    # The step that is running, and its place among the outermost steps.
    keyword = ""
    position = 0
    is_resumed = False
    _depth = 0

    def __init__(
        self, engine: "Engine", occasion: Occasion, rule: str | None, occurrence: int, variables: Json | None = None
    ) -> None:
        """Without a rule, these are a definition's own steps: the correct server at work, not a fault."""
        self.engine = engine
        self.occasion = occasion
        self.rule = rule
        self.occurrence = occurrence
        self.answers: Json = {}
        self._variables = variables or {}
        self._renderings = 0

    @property
    def exchange(self) -> "Exchange | None":
        return self.occasion if self.occasion.exchange_number is not None else None  # type: ignore[return-value]

    @property
    def request(self) -> "Exchange":
        if (exchange := self.exchange) is None:
            raise Skip("there is no request to act on")
        return exchange

    @property
    def owner(self) -> str:
        return self.rule or ""

    @property
    def cause(self) -> str:
        """Whom to blame for a fault, even when a definition's own steps cause it."""
        return self.rule or f"{self.occasion.name}.do"

    def peers(self) -> list[Peer]:
        """The peer that this is about; else those of its process; else everyone."""
        peer, pipe = self.occasion.peer, self.occasion.pipe
        if peer is not None:
            return [peer]
        return [each for each in self.engine.peers.live if pipe is None or each.pipe is pipe]

    def processes(self) -> list[Process]:
        pipe, is_general = self.occasion.pipe, self.occasion.transport is None
        candidates = self.engine.pipes if is_general else [pipe]
        if found := [each for each in candidates if isinstance(each, Process)]:
            return found
        raise Skip("no stdio process is running" if is_general else "this needs stdio")

    def note(self, effect: str, **detail: Any) -> None:
        self.engine.journal.add("step", self.occasion, self.rule, {"step": self.keyword, "effect": effect} | detail)

    def skip(self, reason: str, *, step: str | None = None) -> None:
        self.engine.journal.add("skipped", self.occasion, self.cause, {"step": step or self.keyword, "reason": reason})

    def lookup(self) -> Lookup:
        self._renderings += 1
        key = ("steps", self.cause, self.occasion.session_number, self._renderings, self.occurrence)
        return Lookups(self.engine, self.occasion, key, self._variables, self.answers).find

    def run(self, script: Script) -> Work[None]:
        """A stateless call that comes back with answers goes on from the step that asked."""
        exchange, start = self.exchange, 0
        if exchange is not None and self._depth == 0:
            start = exchange.resume(self, script)
        self._depth += 1
        try:
            for position, instruction in enumerate(script[start:], start):
                self.keyword = instruction.step.keyword
                if self._depth == 1:
                    self.position = position
                try:
                    step = instruction.resolve(self.lookup()) if instruction.unexpanded else instruction.step
                    yield from self._run_step(step)
                except Skip as reason:
                    self.skip(str(reason))
                except ProfileError as error:
                    self.skip(f"a look-up gave an unusable value: {error.cause}")
                self.is_resumed = False
        finally:
            self._depth -= 1

    def run_apart(self, step: Step) -> Work[None]:
        """One step, as a task of its own."""
        with suppress(Abandon):
            yield from self.run((Instruction(step, "", None),))

    def _run_step(self, step: Step) -> Work[None]:
        transport, exchange = self.occasion.transport, self.exchange
        if transport is not None and transport not in step.transports():
            raise Skip(f"this needs {' or '.join(sorted(step.transports()))}, and the client uses {transport}")
        if exchange is not None and self.rule is not None and Trait.HANDS_ON not in step.traits():
            exchange.blame(self.rule)
        if isinstance(waiting := step.run(self), Generator):
            yield from waiting
