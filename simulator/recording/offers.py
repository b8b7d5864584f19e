"""Works out a profile's tools, resources and prompts, and the rules by which they changed."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import pairwise

from simulator.profile.lookups import SIMULATOR_KEYS
from simulator.protocol.jsonrpc import Json, same
from simulator.recording.calls import RecordedCalls
from simulator.recording.capture import LISTS, Capture, Request, as_list, as_object
from simulator.recording.rules import Rules

_NAME_FIELDS = {"tools": "name", "prompts": "name", "resources": "uri", "resourceTemplates": "uriTemplate"}


@dataclass
class _Listing:
    """One whole list, as a client read it."""

    first_page: Request
    # By name, each definition without its name.
    definitions: dict[str, Json]


class Offers:
    def __init__(self, capture: Capture, calls: dict[tuple[str, str], RecordedCalls], *, has_results: bool) -> None:
        """Without `has_results`, definitions are written with no `results`."""
        self._capture = capture
        self._has_results = has_results
        own, others = _listings(capture.requests), _listings(capture.other_lists)
        self._listings = {method: own.get(method) or others.get(method, []) for method in LISTS}
        self._results: dict[tuple[str, str], list[Json]] = {}
        # Stand-ins for what was called, where the capture lacks its list.
        self._unlisted: dict[str, dict[str, Json]] = {section: {} for section in SIMULATOR_KEYS}
        names = {method: {n for each in self._listings[method] for n in each.definitions} for method in LISTS}
        for (section, name), recorded in calls.items():
            templates = names["resources/templates/list"] if section == "resources" else ()
            if name in names[f"{section}/list"]:
                self._results[section, name] = recorded.entries
            elif (template := _template_for(name, templates)) is not None:
                self._results.setdefault((section, template), []).extend({"uri": name} | e for e in recorded.entries)
            elif not self._listings[f"{section}/list"] and recorded.may_exist and "{" not in name:
                self._results[section, name] = recorded.entries
                self._unlisted[section][name] = _stand_in(section, name, recorded)

    def sections(self) -> dict[str, Json]:
        """Return the definitions as they were first listed."""
        sections = {section: dict(definitions) for section, definitions in self._unlisted.items()}
        for method, listings in self._listings.items():
            sections[LISTS[method][0]] |= listings[0].definitions if listings else {}
        return {
            section: {name: self._written(section, name, fields) for name, fields in sections[section].items()}
            for section in sections
            if sections[section]
        }

    def add_change_rules(self, rules: Rules) -> None:
        positions = {request: position for position, request in enumerate(self._capture.requests)}
        for method, listings in self._listings.items():
            section = LISTS[method][0]
            was_announced = f"notifications/{section}/list_changed" in self._capture.unprompted
            for earlier, later in pairwise(listings):
                edits: Json = dict.fromkeys(name for name in earlier.definitions if name not in later.definitions)
                for name, fields in later.definitions.items():
                    if not same(fields, earlier.definitions.get(name)):
                        edits[name] = self._written(section, name, fields)
                if edits and later.first_page in positions:
                    between = self._capture.requests[positions[earlier.first_page] + 1 : positions[later.first_page]]
                    _add_change(rules, section, edits, between, later.first_page, was_announced=was_announced)
                    self._capture.unprompted.pop(f"notifications/{section}/list_changed", None)

    def _written(self, section: str, name: str, fields: Json) -> Json:
        return fields | ({"results": self._results.get((section, name), [])} if self._has_results else {})


def _add_change(
    rules: Rules, section: str, edits: Json, between: list[Request], listing: Request, *, was_announced: bool
) -> None:
    """Add the rule for a change that came somewhere between two readings of a list, at its likeliest cause."""
    name, quietly = f"{section}-change", {"change": {section: edits, "announce": False}}
    handshake = next(
        (each for each in between if each.method == "initialize" and each.session == listing.session), None
    )
    # A call of something that the change adds must have come after it.
    calls = [each for each in between if each.is_call and each.is_answered]
    last_call = next((each for each in reversed(calls) if edits.get(str(each.name)) is None), None)
    if handshake is not None:
        rules.add_for(handshake, name, [quietly])
    elif last_call is not None and not (last_call.name in edits and last_call.result is None):
        rules.add_for(last_call, name, ["answer", {"change": {section: edits}} if was_announced else quietly])
    else:
        rules.add_for(last_call or listing, name, [quietly], is_optional=True)


def _listings(requests: list[Request]) -> dict[str, list[_Listing]]:
    """Return each reading of each list, with its pages joined."""
    listings: dict[str, list[_Listing]] = {}
    unfinished: dict[tuple[str, Hashable], _Listing] = {}
    for request in requests:
        if request.method not in LISTS or (result := request.result) is None:
            continue
        section, key = LISTS[request.method]
        reader = (request.method, request.session)
        listing = unfinished.pop(reader, None)
        if request.params.get("cursor") is None:
            listing = _Listing(request, {})
        if listing is None:
            continue
        # A real server's `do` or `result` must never be taken for the profile's own.
        reserved = {_NAME_FIELDS[key], "results", *SIMULATOR_KEYS[section]}
        for entry in map(as_object, as_list(result.get(key))):
            if isinstance(name := entry.get(_NAME_FIELDS[key]), str):
                listing.definitions.setdefault(name, {k: v for k, v in entry.items() if k not in reserved})
        if result.get("nextCursor") is None:
            listings.setdefault(request.method, []).append(listing)
        else:
            unfinished[reader] = listing
    # A list whose later pages always failed is still worth having.
    return {method: [listing] for (method, _), listing in unfinished.items()} | listings


def _template_for(uri: str, templates: Iterable[str]) -> str | None:
    fitting = [each for each in sorted(templates) if "{" in each and uri.startswith(each.partition("{")[0])]
    return max(fitting, key=lambda each: (each.index("{"), uri.endswith(each.rpartition("}")[2])), default=None)


def _stand_in(section: str, name: str, recorded: RecordedCalls) -> Json:
    if section == "tools":
        # Some clients fail on a schema with no `properties`, which the real one may well have had.
        return {"inputSchema": {"type": "object", "properties": {}}}
    if section == "resources":
        return {"name": name}
    arguments = dict.fromkeys(key for each in recorded.entries for key in each.get("arguments", {}))
    return {"arguments": [{"name": key} for key in arguments]}
