"""Makes the entries of a long journal small enough to hold all at once."""

from functools import lru_cache

from simulator.protocol.jsonrpc import Json

_MOST_HEADER_SETS = 4096
# CPython gives the first instances of a class room for this many attributes, and each next one less.
_SPARE_ATTRIBUTES = 30


class Compactor:
    """Gives equal copies of entries that share what repeats. A reader must not change their headers."""

    def __init__(self) -> None:
        self._header_sets: dict[tuple[str, ...], Json] = {}
        self._numbers: dict[int, int] = {}

    def compact(self, fields: Json) -> Json:
        copy = _with_shared_keys(tuple(fields)) | fields
        for name in ("pid", "session"):
            if type(number := fields.get(name)) is int:
                copy[name] = self._numbers.setdefault(number, number)
        if type(headers := fields.get("headers")) is dict:
            copy["headers"] = self._shared(headers)
        return copy

    def _shared(self, headers: Json) -> Json:
        if len(self._header_sets) == _MOST_HEADER_SETS:
            self._header_sets.clear()
        try:
            known = self._header_sets.setdefault(tuple(headers.values()), headers)
        except TypeError:
            # A header that is sent several times has a list of values.
            return headers
        return known if known == headers else headers


@lru_cache(maxsize=256)
def _with_shared_keys(keys: tuple[str, ...]) -> Json:
    """Return a dict of these keys whose copies share them, as instances do (PEP 412), and so are half the size."""
    holder = type("Fields", (), {})
    for _ in range(_SPARE_ATTRIBUTES if len(keys) < _SPARE_ATTRIBUTES else 1):
        template: Json = vars(holder())
        for key in keys:
            template[key] = None
    return template
