"""The values of the `${...}` look-ups in one rendering."""

from dataclasses import dataclass
from typing import Any

from simulator.engine.context import RuleContext
from simulator.journal.redaction import Redactor
from simulator.keyed import Keyed
from simulator.profile import paths
from simulator.protocol.jsonrpc import Json


@dataclass(slots=True, eq=False, repr=False)
class Lookups:
    keyed: Keyed
    redactor: Redactor
    context: RuleContext
    # Decides what is random. It ends with the occurrence.
    key: tuple[Any, ...]
    # Those of a resource's URI template.
    variables: Json
    answers: Json | None
    fakes_made: int = 0

    def find(self, path: paths.Path) -> Any:
        """Return the value at the path, or None if there is none."""
        source = path[0]
        if source == "fake":
            self.fakes_made += 1
            return made_up(self.keyed, self.key, self.fakes_made, path[1])
        value = paths.get(self.context.message.body if source == "request" else self._source(source), path[1:])
        return None if value is paths.ABSENT else value

    def _source(self, name: str) -> Any:
        if name == "http":
            http = self.context.http
            return {"verb": http.verb, "path": http.path, "headers": self.redactor.headers(http.headers or {})}
        if name == "auth":
            return self.context.sign_in_urls
        if name == "session":
            session = self.context.session
            return session and {"id": session.id, "number": session.number}
        return {"answer": self.answers, "uri": self.variables, "occurrence": self.key[-1]}[name]


def made_up(keyed: Keyed, key: tuple[Any, ...], position: int, provider: str) -> Any:
    """Return the value of the `${fake.X}` at that position in a rendering. Each position has a value of its own."""
    from simulator.profile import fake

    with fake.seeded(keyed.number(*key, position)) as faker:
        return fake.provide(faker, provider)
