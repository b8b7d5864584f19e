"""Faker data that fits a JSON Schema.

A first value is built from the common keywords. Each part that the validator objects to is then made again, with more
left to chance, and if that keeps failing so is the part that holds it. That is how `not`, `if` and `oneOf` are met.
"""

import math
import sys
from collections import Counter, OrderedDict
from fractions import Fraction
from typing import Any, TypeAlias
from urllib.parse import unquote

import jsonschema_rs
from faker import Faker

from simulator import limits
from simulator.backend.builtin.pattern_text import in_standard_dialect
from simulator.backend.builtin.sampled_text import sample_text
from simulator.profile import fake, paths
from simulator.protocol.jsonrpc import Json, decode, encode

_ROUNDS = 120
_TRIES_BEFORE_WIDENING = 20
# Below this depth, or after so many values, only what is required is made, so that a recursive schema ends.
_FULL_DEPTH = 5
_FULL_VALUES = limits.MADE_UP_VALUES // 2
# Samples of at least so many values are kept, so that one which is made ahead on another thread is found ready.
_MANY_VALUES = 20
_MOST_KEPT, _MOST_KEPT_BYTES = 8, 8 * limits.MIB
_DEEPEST = 8 * _FULL_DEPTH
_USUAL_RANGE = 1000
# A bound beyond this only says that the number is a double.
_HUGE = 1e30
_CHARACTERS_PER_VALUE = 20
_TYPES = ("string", "integer", "number", "boolean", "null", "object", "array")
_TYPE_HINTS = {
    **dict.fromkeys(("properties", "required", "patternProperties", "minProperties"), "object"),
    **dict.fromkeys(("items", "prefixItems", "contains"), "array"),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), "number"),
}
_STRICTER = {
    **dict.fromkeys(("minimum", "minLength", "minItems"), max),
    **dict.fromkeys(("maximum", "maxLength", "maxItems"), min),
}

_Place: TypeAlias = tuple[str | int, ...]
_latest: OrderedDict[tuple[int, bytes], bytes] = OrderedDict()


class NothingFits(Exception):
    """No data could be made for the schema, for the reason given."""


def sample(schema: Json, seed: int) -> Any:
    """Return data that fits, or raise NothingFits. Patterns in the schema may be rewritten."""
    if (kept := _latest.get(key := (seed, encode(schema)))) is not None:
        return decode(kept)
    if (validator := _compile(schema)) is None:
        # A schema that is broken on purpose describes nothing.
        return {}
    with fake.seeded(seed) as faker:
        data = (sampler := _Sampler(schema, faker)).search(validator)
    if sampler.made >= _MANY_VALUES and len(encoded := encode(data)) <= _MOST_KEPT_BYTES:
        _latest[key] = encoded
        if len(_latest) > _MOST_KEPT:
            _latest.popitem(last=False)
    return data


def _compile(schema: Json) -> Any:
    while True:
        try:
            # Some clients check formats.
            return jsonschema_rs.validator_for(schema, offline=True, validate_formats=True)
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            # Older releases of the validator give a pattern's place only as `schema_path`.
            place = tuple(map(str, getattr(error, "instance_path", ()) or getattr(error, "schema_path", ())))
        written = paths.get(schema, place)
        if place[-1:] != ("pattern",) or not isinstance(written, str) or in_standard_dialect(written) == written:
            return None
        paths.put(schema, place, in_standard_dialect(written))


class _Sampler:
    def __init__(self, root: Json, faker: Faker) -> None:
        self._root = root
        self._faker = faker
        self._random = faker.random
        self.made = 0
        # For each place that was filled, its schema and the key that hints at its meaning.
        self._recipes: dict[_Place, tuple[Any, str]] = {}
        self._is_repairing = False

    def search(self, validator: Any) -> Any:
        whole = self._value(self._root, "", ())
        failures: Counter[_Place] = Counter()
        self._is_repairing = True
        for _ in range(_ROUNDS):
            if not (errors := {tuple(each.instance_path): each for each in validator.iter_errors(whole)}):
                return whole
            failures.update(errors.keys())
            places = {place[: max(0, len(place) - failures[place] // _TRIES_BEFORE_WIDENING)]: None for place in errors}
            # The deepest go first, while their places still exist.
            for place in sorted(places, key=len, reverse=True):
                whole = self._remade(whole, place)
        place, error = next(iter(errors.items()))
        raise NothingFits(f"at `{'.'.join(map(str, place))}`, {error.message:.200}" if place else error.message[:200])

    def _remade(self, whole: Any, place: _Place) -> Any:
        # The inside of a `const` or an example has no recipe, and is the schema's own data.
        made = next(size for size in range(len(place), -1, -1) if place[:size] in self._recipes)
        value = self._value(*self._recipes[place[:made]], place[:made])
        if made == 0:
            return value
        paths.put(whole, tuple(map(str, place[:made])), value)
        return whole

    def _spend(self, characters: int = 0) -> None:
        self.made += 1 + characters // _CHARACTERS_PER_VALUE
        self._check_room(0)

    def _check_room(self, values: int) -> None:
        if self.made + values > limits.MADE_UP_VALUES:
            raise NothingFits(f"it takes more than {limits.MADE_UP_VALUES:,} values or tries")

    def _varies(self) -> bool:
        """Return whether to depart from the obvious choice, which a first attempt never does."""
        return self._is_repairing and self._random.random() < 0.5

    def _is_lean(self, depth: int) -> bool:
        return depth >= _FULL_DEPTH or self.made > _FULL_VALUES

    def _value(self, schema: Any, key: str, place: _Place) -> Any:
        self._spend()
        self._recipes[place] = schema, key
        if len(place) > _DEEPEST:
            return None
        schema = self._flattened(schema, len(place))
        if "const" in schema:
            return decode(encode(schema["const"]))
        examples = "pattern" in schema and not self._varies() and schema.get("examples")
        if choices := schema.get("enum") or examples:
            return decode(encode(self._random.choice(choices)))
        match self._type(schema, len(place)):
            case "object":
                return self._object(schema, place)
            case "array":
                return self._array(schema, key, place)
            case "integer" | "number" as kind:
                return self._number(schema, whole=kind == "integer")
            case "boolean":
                return self._random.random() < 0.5
            case "null":
                return None
        return sample_text(schema, key, self._faker, self._spend)

    def _flattened(self, schema: Any, depth: int) -> Json:
        """Return the schema with its `$ref`, its `allOf` and one of its alternatives folded in."""
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return {}
        parts = list(schema.get("allOf", ()))
        if isinstance(reference := schema.get("$ref"), str):
            parts.append(self._resolved(reference))
        parts += [self._random.choice(schema[key]) for key in ("anyOf", "oneOf") if schema.get(key)]
        if "if" in schema and self._is_repairing:
            parts += [schema["if"], schema.get("then")] if self._varies() else [schema.get("else")]
        flat = dict(schema)
        for part in parts:
            self._spend()
            flat = _merged(flat, self._flattened(part, depth + 4))
        return flat

    def _resolved(self, reference: str) -> Any:
        if reference == "#" or reference.startswith("#/"):
            pointer = [step.replace("~1", "/").replace("~0", "~") for step in unquote(reference).split("/")[1:]]
            return paths.get(self._root, tuple(pointer))
        shared = [each for key in ("$defs", "definitions") for each in _as_object(self._root.get(key)).values()]
        return next((each for each in map(_as_object, shared) if reference in _names_of(each)), None)

    def _type(self, schema: Json, depth: int) -> Any:
        written = schema.get("type")
        if isinstance(written, list):
            if self._varies():
                return self._random.choice(written)
            is_deep = self._is_lean(depth) and "null" in written
            return "null" if is_deep else next((each for each in written if each != "null"), "null")
        hinted = written or next((kind for keyword, kind in _TYPE_HINTS.items() if keyword in schema), None)
        return hinted or (self._random.choice(_TYPES) if self._varies() else "string")

    def _object(self, schema: Json, place: _Place) -> Json:
        properties, required = dict(schema.get("properties", {})), schema.get("required", [])
        optional = [key for key in properties if not self._is_lean(len(place)) and properties[key] is not False]
        if self._varies():
            optional = self._random.sample(optional, self._random.randint(0, len(optional)))
        keys = dict.fromkeys([*(key for key in properties if key in required or key in optional), *required])
        for key in list(keys):
            needed = _as_object(schema.get("dependentRequired", schema.get("dependencies"))).get(key)
            keys |= dict.fromkeys(needed if isinstance(needed, list) else ())
        by_pattern = schema.get("patternProperties", {})
        for index in range(len(keys), int(schema.get("minProperties", 0))):
            self._spend()
            names = {"pattern": next(iter(by_pattern))} if by_pattern else schema.get("propertyNames")
            key = str(self._value(names, "", (*place, index))) if isinstance(names, dict) else f"key{index}"
            keys[key] = None
            if by_pattern:
                properties.setdefault(key, next(iter(by_pattern.values())))
        other = schema.get("additionalProperties")
        return {key: self._value(properties.get(key, other), key, (*place, key)) for key in keys}

    def _array(self, schema: Json, key: str, place: _Place) -> list[Any]:
        rest = schema.get("items")
        leading = rest if isinstance(rest, list) else schema.get("prefixItems", [])
        if "contains" in schema:
            containing = min(int(schema.get("minContains", 1)), limits.MADE_UP_VALUES)
            leading = [*leading, *[{"allOf": [rest, schema["contains"]]}] * containing]
        wanted = len(leading) or (0 if self._is_lean(len(place)) else self._random.randint(2, 4))
        wanted = self._random.randint(0, wanted) if self._varies() else wanted
        fewest, is_unique = int(schema.get("minItems", 0)), schema.get("uniqueItems")
        self._check_room(fewest)
        count = min(max(wanted, fewest), schema.get("maxItems", math.inf))
        items: dict[Any, Any] = {}
        tries = 0
        while tries < count or (len(items) < fewest and tries < _ROUNDS * count):
            each = leading[len(items)] if len(items) < len(leading) else rest
            item = self._value(each, key.removesuffix("s"), (*place, len(items)))
            items.setdefault(encode(item) if is_unique else tries, item)
            tries += 1
        return list(items.values())

    def _number(self, schema: Json, *, whole: bool) -> float:
        low, is_low_open = _bound(schema, "minimum", "exclusiveMinimum", 1)
        high, is_high_open = _bound(schema, "maximum", "exclusiveMaximum", -1)
        step: float | None = schema.get("multipleOf", 1 if whole else None)
        span = 10 * step if step is not None and step > _USUAL_RANGE else _USUAL_RANGE
        low = (0 if high is None or high > 0 else high - max(span, abs(high) / 1e6)) if low is None else low
        high = min(low + max(span, abs(low) / 1e6), sys.float_info.max) if high is None else high
        if step is None:
            exact = self._random.uniform(low, high)
            return float(round(exact, 2) if low < round(exact, 2) < high else exact)
        # In decimal fractions, 0.3 is a multiple of 0.1. The integers among the multiples of 3/2 are those of 3.
        unit = Fraction(Fraction(str(step)).numerator) if whole else Fraction(str(step))
        lowest, highest = Fraction(str(low)) / unit, Fraction(str(high)) / unit
        first = math.floor(lowest) + 1 if is_low_open else math.ceil(lowest)
        last = math.ceil(highest) - 1 if is_high_open else math.floor(highest)
        number = self._random.randint(first, max(first, last)) * unit
        return int(number) if whole or isinstance(step, int) else float(number)


def _bound(schema: Json, inclusive: str, exclusive: str, sign: int) -> tuple[float | None, bool]:
    """Return the stricter of a lower (`sign` 1) or upper (-1) bound's two forms, and whether it is exclusive."""
    # In draft 4 the exclusive keyword is a flag on the other.
    given = [(schema.get(inclusive), schema.get(exclusive) is True), (schema.get(exclusive), True)]
    bounds = [(sign * bound, is_open) for bound, is_open in given if bound is not None and not isinstance(bound, bool)]
    bound, is_open = max(bounds, default=(-math.inf, False))
    return (None, False) if bound < -_HUGE else (sign * bound, is_open)


def _merged(schema: Json, part: Json) -> Json:
    """Return one schema that asks for both, as far as the common keywords go. Otherwise the first prevails."""
    merged = part | schema
    merged |= {key: pick(schema[key], part[key]) for key, pick in _STRICTER.items() if key in schema and key in part}
    own, others = schema.get("properties", {}), part.get("properties", {})
    if own or others:
        shared = {key: {"allOf": [own[key], others[key]]} for key in own if key in others}
        merged["properties"] = others | own | shared
    if "required" in merged:
        merged["required"] = [*schema.get("required", ()), *part.get("required", ())]
    return merged


def _names_of(schema: Json) -> tuple[Any, ...]:
    return schema.get("$id"), f"#{schema.get('$anchor')}"


def _as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
