"""Making the slow parts of a large reply before its request is served, so that the servers' thread finds them ready.

A rehearsal has no effect but on caches of values that depend only on their keys. If it guesses wrongly, as when a rule
answers in the server's place, that costs time and changes no byte.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from simulator.backend.builtin import features
from simulator.backend.builtin.call import AfterSteps, Call, NotPreviewable
from simulator.backend.builtin.definition_set import cached_sources
from simulator.backend.builtin.lists import LISTS
from simulator.backend.builtin.offer import Offer
from simulator.backend.interface import Inbound, Interpreter
from simulator.keyed import Keyed
from simulator.profile.definitions import Definition
from simulator.profile.lookups import Template
from simulator.protocol.jsonrpc import Json, RpcError, decode
from simulator.protocol.methods import subject_of
from simulator.protocol.revisions import REVISIONS

# Each of these takes about 10 ms.
_LONG_LIST = 100
_MANY_FAKES = 100
_MANY_ITEMS = 20
# Rules may hold several calls of a tool before the first is executed. So many are made ready.
_MOST_CALLS_AHEAD = 8
_SECTIONS = {"tools/call": "tools", "resources/read": "resources", "prompts/get": "prompts"}


class RehearsalPlanner:
    def __init__(self, offer: Offer, keyed: Keyed, interpreter: Interpreter) -> None:
        self._keyed = keyed
        self._interpreter = interpreter
        self._slow: dict[str, set[str]] = {section: set() for section in offer.sections}
        self._long: set[str] = set()
        self._marks: list[bytes] = []
        self._latest_occurrences: dict[str, int] = {}
        for definitions in offer.sections.values():
            # While the profile is being loaded, rather than at the first request.
            for definition in definitions.by_key.values():
                cached_sources(definition)
        self.take_in(offer, {section: each.by_key for section, each in offer.sections.items()})

    def take_in(self, offer: Offer, new_keys: Mapping[str, Iterable[str]]) -> None:
        """Learn what is slow among those definitions of the offer, by section."""
        for section, keys in new_keys.items():
            definitions = offer.sections[section].by_key
            self._slow[section] |= {key for key in keys if key in definitions and _is_slow_to_fill(definitions[key])}
            if len(definitions) > _LONG_LIST:
                self._long.add(section)
        # Cheaper to look for than a message is to parse. Escapes in a request only cost it its rehearsal.
        self._marks = [b'list"'] * bool(self._long)
        self._marks += [method[-4:].encode() + b'"' for method, section in _SECTIONS.items() if self._slow[section]]

    @property
    def is_needed(self) -> bool:
        return bool(self._marks)

    def plan(self, offer: Offer, raw: bytes, version: str | None) -> Callable[[], None] | None:
        """Return the rehearsal of a message, to run on another thread, or None if its reply is quick to make."""
        if not any(map(raw.__contains__, self._marks)):
            return None
        try:
            message = decode(raw)
            method, params = str(message["method"]), {**message.get("params", {})}
        except (ValueError, TypeError, KeyError):
            return None
        name, slow = subject_of(method, params), self._slow.get(_SECTIONS.get(method, ""), ())
        # Which template a URI fits takes longer to tell than to try.
        is_slow = name in slow or (method == "resources/read" and bool(slow))
        if not is_slow and not (method in LISTS and LISTS[method][0] in self._long):
            return None
        inbound = Inbound(0, message, True, method, params, "http", "handshake", None, None)
        occurrence = self._next_occurrence(name or "") if method == "tools/call" else 0
        call = _RehearsedCall(inbound, self._interpreter, self._keyed, occurrence)
        return partial(_rehearse, call, offer, [version] if version in REVISIONS else offer.settings.versions)

    def _next_occurrence(self, tool: str) -> int:
        done = self._interpreter.executions(tool)
        latest = max(done, self._latest_occurrences.get(tool, 0))
        occurrence = self._latest_occurrences[tool] = min(latest + 1, done + _MOST_CALLS_AHEAD)
        return occurrence


class _RehearsedCall(Call):
    def __init__(self, inbound: Inbound, interpreter: Interpreter, keyed: Keyed, occurrence: int) -> None:
        super().__init__(inbound, interpreter, keyed, None)
        self._occurrence = occurrence

    def render(self, value: Any, key: tuple[Any, ...], variables: Json) -> Any:
        return self._interpreter.render_ahead(value, key)

    def count_execution(self, name: str, tool: Definition) -> int:
        super().count_execution(name, tool)
        return self._occurrence


def _rehearse(call: Call, offer: Offer, versions: Any) -> None:
    # Only a list differs by revision, and a session's request need not name its own.
    for version in versions if call.method in LISTS else versions[:1]:
        with suppress(RpcError, NotPreviewable):
            if isinstance(outcome := features.serve(call, offer, REVISIONS[version]), AfterSteps):
                outcome.finish(None)


def _is_slow_to_fill(definition: Definition) -> bool:
    if "is_slow" not in definition.derived:
        fakes = sum(1 for _ in islice(_fakes_in(definition.behaviour), _MANY_FAKES))
        schema = None if "result" in definition.behaviour else definition.listed.get("outputSchema")
        definition.derived["is_slow"] = fakes == _MANY_FAKES or _asks_for_many(schema)
    return bool(definition.derived["is_slow"])


def _fakes_in(value: Any) -> Iterator[object]:
    if isinstance(value, Template):
        yield from (part for part in value.parts if isinstance(part, tuple) and part[0] == "fake")
    for child in _children(value):
        yield from _fakes_in(child)


def _asks_for_many(schema: Any) -> bool:
    counts = (schema.get("minItems"), schema.get("minProperties")) if isinstance(schema, dict) else ()
    is_many = any(isinstance(each, int) and each >= _MANY_ITEMS for each in counts)
    return is_many or any(map(_asks_for_many, _children(schema)))


def _children(value: Any) -> Any:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
