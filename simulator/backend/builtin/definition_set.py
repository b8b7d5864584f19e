"""The definitions of one section: tools, resources or prompts.

A listed field may hold look-ups. One of `${fake...}` gives the same value to everyone, but any other can differ from
request to request, so a definition that has one is rendered afresh each time that it is listed or used.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from simulator.backend.builtin.call import Call
from simulator.profile.definitions import Definition, Edits, apply_edits
from simulator.profile.lookups import Template
from simulator.protocol.jsonrpc import Json
from simulator.protocol.revisions import Revision


class ListPosition(NamedTuple):
    """A definition, in its place in a list."""

    definition: Definition
    # What decides its `${fake...}` values.
    key: tuple[str, int, int]
    # Where the look-ups in its listed fields get their values from.
    sources: frozenset[str]

    @property
    def varies(self) -> bool:
        return bool(self.sources - {"fake"})


@dataclass(frozen=True, eq=False, repr=False)
class DefinitionSet:
    section: str
    by_key: dict[str, Definition]
    # How many times each has been changed.
    edit_counts: dict[str, int] = field(default_factory=dict)
    # By revision and position key, the list entries that are the same for every request.
    list_entries: dict[tuple[Revision, tuple[str, int, int]], Json] = field(default_factory=dict)
    _rendered: dict[tuple[str, int, int], Definition] = field(default_factory=dict)

    @cached_property
    def concrete(self) -> list[ListPosition]:
        return _positions(self.section, [each for each in self.by_key.values() if "uriTemplate" not in each.listed])

    @cached_property
    def templates(self) -> list[ListPosition]:
        return _positions("resourceTemplates", [each for each in self.by_key.values() if "uriTemplate" in each.listed])

    @cached_property
    def by_name(self) -> dict[str, ListPosition]:
        """The positions by the name or URI that a client sees. Of two with one name, the first is kept."""
        names = [(_name(position.definition), position) for position in reversed(self.concrete)]
        return {name: position for name, position in names if isinstance(name, str)}

    @cached_property
    def _named_by_lookup(self) -> list[ListPosition]:
        return [position for position in self.concrete if isinstance(_name(position.definition), Template)]

    def find(self, call: Call, name: str) -> Definition | None:
        """Return the definition that this caller would find listed under that name or URI."""
        if (position := self.by_name.get(name)) is not None:
            return self.as_listed(call, position) if position.sources else position.definition
        candidates = (self.as_listed(call, position) for position in self._named_by_lookup)
        return next((each for each in candidates if _name(each) == name), None)

    def as_listed(self, call: Call, position: ListPosition) -> Definition:
        """Return the position's definition, with the look-ups in its listed fields made for this caller."""
        if not position.sources:
            return position.definition
        if (definition := self._rendered.get(position.key)) is None:
            definition = replace(
                position.definition, listed=call.render(position.definition.listed, position.key, {}), derived={}
            )
            if not position.varies:
                self._rendered[position.key] = definition
        return definition

    def edited(self, edits: Edits) -> "DefinitionSet":
        counts = self.edit_counts | {key: self.edit_counts.get(key, 0) + 1 for key in edits}
        return DefinitionSet(self.section, apply_edits(self.by_key, edits), counts)


def _name(definition: Definition) -> Any:
    return definition.listed.get("uri", definition.listed.get("name"))


def _positions(list_name: str, definitions: list[Definition]) -> list[ListPosition]:
    return [ListPosition(each, (list_name, index, 1), cached_sources(each)) for index, each in enumerate(definitions)]


def cached_sources(definition: Definition) -> frozenset[str]:
    if "sources" not in definition.derived:
        definition.derived["sources"] = _sources(definition.listed)
    sources: frozenset[str] = definition.derived["sources"]
    return sources


def _sources(value: Any) -> frozenset[str]:
    if isinstance(value, Template):
        return frozenset(part[0] for part in value.parts if isinstance(part, tuple))
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return frozenset().union(*map(_sources, children))
