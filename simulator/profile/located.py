"""Dicts and lists that remember where each value was written, so that a ProfileError can point there."""

import math
from collections.abc import Mapping
from typing import Any

from simulator import limits


class ProfileError(Exception):
    """An invalid profile, step or parameter. The message starts with its location, if it has one."""

    def __init__(self, where: str, cause: str) -> None:
        super().__init__(f"{where}: {cause}" if where else cause)
        self.where = where
        self.cause = cause


class LocatedDict(dict[str, Any]):
    """A dict with its own location in `where`, and that of each key in `places`."""

    __slots__ = ("places", "where")

    def __init__(self, where: str) -> None:
        self.where = where
        self.places: dict[Any, str] = {}

    def put(self, key: str, value: Any, where: str) -> None:
        self[key] = value
        self.places[key] = where

    def without(self, *keys: str) -> "LocatedDict":
        rest = LocatedDict(self.where)
        for key, value in self.items():
            if key not in keys:
                rest.put(key, value, self.places[key])
        return rest


class LocatedList(list[Any]):
    """A list with its own location in `where`, and that of each item in `places`."""

    __slots__ = ("places", "where")

    def __init__(self, where: str) -> None:
        self.where = where
        self.places: dict[Any, str] = {}

    def put(self, value: Any, where: str) -> None:
        self.places[len(self)] = where
        self.append(value)


def place_of(node: Any, key: Any, default: str = "") -> str:
    """Return the location of `node[key]`, or else of `node`, or `default` if `node` has no locations."""
    if isinstance(node, LocatedDict | LocatedList):
        return node.places.get(key, node.where)
    return default


def locate(value: Any, where: str, depth: int = 0) -> Any:
    """Copy inline data, giving each value a path such as `profile.rules.0.when` as its location.

    Raise ProfileError for anything that is not JSON data, except a function as a tool's `result`.
    """
    if depth > limits.PROFILE_NESTING:
        raise ProfileError(where[:80], f"nested more than {limits.PROFILE_NESTING} deep")
    if isinstance(value, Mapping):
        mapping = LocatedDict(where)
        for key, child in value.items():
            mapping.put(str(key), locate(child, f"{where}.{key}", depth + 1), f"{where}.{key}")
        return mapping
    if isinstance(value, list | tuple):
        items = LocatedList(where)
        for index, child in enumerate(value):
            items.put(locate(child, f"{where}.{index}", depth + 1), f"{where}.{index}")
        return items
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ProfileError(where, "the text is not valid Unicode") from None
    elif isinstance(value, float) and not math.isfinite(value):
        raise ProfileError(where, f"{value} is not a number that JSON can hold")
    elif callable(value) and not where.endswith(".result"):
        raise ProfileError(where, "only a tool's `result` may be a callable")
    elif not (value is None or isinstance(value, int | float) or callable(value)):
        raise ProfileError(where, f"a {type(value).__name__} is not JSON data")
    return value
