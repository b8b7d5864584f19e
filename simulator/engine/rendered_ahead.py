"""The Faker values of large results, made on another thread before their requests are served."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from simulator.engine.lookups import made_up
from simulator.keyed import Keyed
from simulator.profile import paths
from simulator.profile.lookups import Lookup, render

_FEW_FAKES = 20
_MOST_KEPT = 8


@dataclass(eq=False, repr=False)
class _Rendering:
    written: Any
    fakes: list[Any]
    # The whole result, if it has no other look-up. It is given out once, since a rule may then edit it.
    results: list[Any]


class RenderedAhead:
    def __init__(self, keyed: Keyed) -> None:
        self._keyed = keyed
        self._by_key: OrderedDict[tuple[Any, ...], _Rendering] = OrderedDict()

    def prepare(self, written: Any, key: tuple[Any, ...]) -> Any:
        """Keep the `${fake...}` values of a rendering, and return it with null for every other look-up."""
        known = self._find(written, key)
        fakes: list[Any] = []
        sources = set()

        def find(path: paths.Path) -> Any:
            sources.add(path[0])
            if path[0] != "fake":
                return None
            fakes.append(known.fakes[len(fakes)] if known else made_up(self._keyed, key, len(fakes) + 1, path[1]))
            return fakes[-1]

        result = render(written, find)
        if len(fakes) > _FEW_FAKES:
            self._by_key[key] = _Rendering(written, fakes, [result] if sources == {"fake"} else [])
            if len(self._by_key) > _MOST_KEPT:
                self._by_key.popitem(last=False)
        return result

    def render(self, written: Any, key: tuple[Any, ...], lookup: Lookup) -> Any:
        """Render it, with whatever has been made ready."""
        if not self._by_key or (known := self._find(written, key)) is None:
            return render(written, lookup)
        if known.results:
            return known.results.pop()
        fakes = iter(known.fakes)
        return render(written, lambda path: next(fakes) if path[0] == "fake" else lookup(path))

    def _find(self, written: Any, key: tuple[Any, ...]) -> _Rendering | None:
        known = self._by_key.get(key)
        return known if known is not None and known.written is written else None
