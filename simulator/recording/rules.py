"""Gathers what should happen to particular requests into as few named rules as will say it."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from simulator.protocol.jsonrpc import Json, encode
from simulator.recording.capture import Capture, Request


@dataclass
class _Draft:
    name: str
    when: Json
    steps: list[Any]
    is_optional: bool
    occurrences: list[int] = field(default_factory=list)


class Rules:
    def __init__(self, capture: Capture) -> None:
        self._drafts: dict[bytes, _Draft] = {}
        # For each request, which one it is among those of its method and name.
        self._occurrence: dict[Request, int] = {}
        self._counts = Counter[tuple[str, str | None]]()
        for request in capture.requests:
            self._counts[request.method, request.name] += 1
            self._occurrence[request] = self._counts[request.method, request.name]
        self._asking = {each.label for each in capture.requests if each.is_stateless and _has_question(each)}

    def __len__(self) -> int:
        return len(self._drafts)

    def trigger_of(self, request: Request) -> Json:
        """Return the conditions that every request of this method and name meets."""
        if request.verb != "POST":
            return {"http": request.verb} | (
                {"headers": {"last-event-id": {"absent": True}}} if request.verb == "GET" else {}
            )
        when: Json = {"method": request.method}
        match: Json = {"params.requestState": {"absent": True}} if request.label in self._asking else {}
        if request.name is not None and "*" in request.name:
            match["params.uri" if "uri" in request.params else "params.name"] = request.name
        elif request.name is not None:
            when["name"] = request.name
        return when | ({"match": match} if match else {})

    def add_for(self, request: Request, name: str, steps: list[Any], *, is_optional: bool = False) -> None:
        """Have the steps run on this request, and on no other like it."""
        self.add(name, self.trigger_of(request), steps, self._occurrence[request], is_optional=is_optional)

    def add(self, name: str, when: Json, steps: list[Any], nth: int | None = None, *, is_optional: bool) -> None:
        draft = self._drafts.setdefault(encode([when, steps]), _Draft(name, when, steps, is_optional))
        if nth is not None:
            draft.occurrences.append(nth)

    def written(self) -> list[Json]:
        rules, names = [], Counter[str]()
        for draft in self._drafts.values():
            name = re.sub(r"[^\w.]+", "-", draft.name)[:60].strip("-")
            names[name] += 1
            when = draft.when | ({"nth": spans(draft.occurrences)} if draft.occurrences else {})
            rule = {"name": name if names[name] == 1 else f"{name}~{names[name]}", "when": when}
            rule["do"] = draft.steps[0] if len(draft.steps) == 1 else draft.steps
            rules.append(rule | ({"optional": True} if draft.is_optional else {}))
        return rules


def spans(numbers: list[int], *, is_open_ended: bool = False) -> Any:
    """Write rising numbers as occurrences: `2`, `2..4` or a list of those."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    written = [first if first == last else f"{first}..{last}" for first, last in runs]
    if is_open_ended:
        written[-1] = f"{runs[-1][0]}.."
    return written[0] if len(written) == 1 else written


def subject(request: Request) -> str:
    """Return the word for a request in a rule's name."""
    if request.method == "initialize":
        return "handshake"
    return request.name if request.method == "tools/call" and request.name else request.method.lower()


def _has_question(request: Request) -> bool:
    return any(isinstance(each, dict) and "id" in each for each in request.response.before)
