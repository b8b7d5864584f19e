"""Which Faker this process would make its values up with."""

import re
from functools import cache
from importlib.machinery import PathFinder


@cache
def faker_release() -> str | None:
    """Read it from Faker's source. Importing Faker, or `importlib.metadata`, would slow every launch."""
    spec = PathFinder.find_spec("faker")
    if spec is None or spec.origin is None:
        return None
    with open(spec.origin, "rb") as source:
        found = re.search(rb"""^VERSION\b.*?["']([\w.+!-]+)["']""", source.read(), re.MULTILINE)
    return found[1].decode() if found else None
