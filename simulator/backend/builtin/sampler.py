"""Faker data that fits a JSON Schema.

It builds candidates from the common keywords and keeps the first that validates. Nothing here is
sure to satisfy `not`, `if` or a `pattern` that has no `examples`; the last candidate then goes out.
"""

import math
import re
from collections import OrderedDict
from typing import Any

import jsonschema_rs
from faker import Faker

from simulator.profile import fake, paths
from simulator.protocol.jsonrpc import Json, decode, encode

_ATTEMPTS = 20
# Below this depth only what is required is made, so that a recursive schema ends.
_FULL_DEPTH = 5
_MOST_VALUES = 200_000
# No further attempt begins after so many values in all.
_MOST_VALUES_TRIED = 400_000
# Samples of at least so many values are kept, so that one which is made ahead on another thread is found ready.
_MANY_VALUES = 20
_MOST_KEPT, _MOST_KEPT_BYTES = 8, 8 * 1024 * 1024
_FORMATS = {
    "email": "safe_email",
    "uri": "url",
    "uri-reference": "url",
    "uuid": "uuid4",
    "date": "date",
    "date-time": "date_time",
    "hostname": "hostname",
    "ipv4": "ipv4",
    "ipv6": "ipv6",
}
_KEYS = {"id": "uuid4", "email": "safe_email", "title": "catch_phrase", "description": "sentence"}
_TEXT_PROVIDERS = {"name", "first_name", "last_name", "company", "city", "country", "address", "phone_number", "url"}
_latest: OrderedDict[tuple[int, bytes], bytes] = OrderedDict()


def sample(schema: Json, seed: int) -> Any:
    if (kept := _latest.get(key := (seed, encode(schema)))) is not None:
        return decode(kept)
    try:
        fits = jsonschema_rs.validator_for(schema, offline=True).is_valid
    except (ValueError, jsonschema_rs.ReferencingError):
        # A schema that is broken on purpose describes nothing.
        return {}
    made = 0
    with fake.seeded(seed) as faker:
        for _ in range(_ATTEMPTS):
            candidate = (sampler := _Sampler(schema, faker)).value(schema, "", 0)
            if (made := made + sampler.made) > _MOST_VALUES_TRIED or fits(candidate):
                break
    if made >= _MANY_VALUES and len(encoded := encode(candidate)) <= _MOST_KEPT_BYTES:
        _latest[key] = encoded
        if len(_latest) > _MOST_KEPT:
            _latest.popitem(last=False)
    return candidate


class _Sampler:
    def __init__(self, root: Json, faker: Faker) -> None:
        self._root = root
        self._faker = faker
        self._random = faker.random
        self.made = 0

    def value(self, schema: Any, key: str, depth: int) -> Any:
        self.made += 1
        if depth > 8 * _FULL_DEPTH or self.made > _MOST_VALUES:
            return None
        schema = self._flattened(schema, depth)
        if "const" in schema:
            return schema["const"]
        if choices := schema.get("enum") or ("pattern" in schema and schema.get("examples")):
            return self._random.choice(choices)
        match self._type(schema, depth):
            case "object":
                return self._object(schema, depth)
            case "array":
                return self._array(schema, key, depth)
            case "integer" | "number" as kind:
                return self._number(schema, whole=kind == "integer")
            case "boolean":
                return self._random.random() < 0.5
            case "null":
                return None
        return self._text(schema, key)

    def _flattened(self, schema: Any, depth: int) -> Json:
        """Return the schema with its `$ref`, its `allOf` and one of its alternatives folded in."""
        if not isinstance(schema, dict) or depth > 8 * _FULL_DEPTH:
            return {}
        parts = list(schema.get("allOf", ()))
        if str(schema.get("$ref")).startswith("#"):
            pointer = [step.replace("~1", "/").replace("~0", "~") for step in schema["$ref"].split("/")[1:]]
            parts.append(paths.get(self._root, tuple(pointer)))
        parts += [self._random.choice(schema[key]) for key in ("anyOf", "oneOf") if schema.get(key)]
        flat = dict(schema)
        for part in (self._flattened(part, depth + 4) for part in parts):
            properties = part.get("properties", {}) | flat.get("properties", {})
            required = [*flat.get("required", ()), *part.get("required", ())]
            flat = part | flat | ({"properties": properties, "required": required} if properties else {})
        return flat

    def _type(self, schema: Json, depth: int) -> Any:
        written = schema.get("type")
        if isinstance(written, list):
            is_deep = depth >= _FULL_DEPTH and "null" in written
            return "null" if is_deep else next((each for each in written if each != "null"), "null")
        hints = {"properties": "object", "required": "object", "items": "array", "minimum": "number"}
        return written or next((kind for keyword, kind in hints.items() if keyword in schema), "string")

    def _object(self, schema: Json, depth: int) -> Json:
        properties, required = schema.get("properties", {}), schema.get("required", [])
        keys = [key for key in properties if key in required or (depth < _FULL_DEPTH and properties[key] is not False)]
        keys += [key for key in required if key not in properties]
        keys += [f"key{index}" for index in range(len(keys), min(schema.get("minProperties", 0), _MOST_VALUES))]
        other = schema.get("additionalProperties")
        return {key: self.value(properties.get(key, other), key, depth + 1) for key in keys}

    def _array(self, schema: Json, key: str, depth: int) -> list[Any]:
        rest = schema.get("items")
        leading = rest if isinstance(rest, list) else schema.get("prefixItems", [])
        wanted = len(leading) or (self._random.randint(2, 4) if depth < _FULL_DEPTH else 0)
        count = min(max(wanted, schema.get("minItems", 0)), schema.get("maxItems", _MOST_VALUES))
        schemas = [*leading, *[rest] * count][:count]
        items = [self.value(each, key.removesuffix("s"), depth + 1) for each in schemas]
        return list({encode(item): item for item in items}.values()) if schema.get("uniqueItems") else items

    def _number(self, schema: Json, *, whole: bool) -> float:
        low = schema.get("minimum", schema.get("exclusiveMinimum"))
        high = schema.get("maximum", schema.get("exclusiveMaximum"))
        low = (0 if high is None or high > 0 else high - 1000) if low is None else low
        high = low + 1000 if high is None else high
        step = schema.get("multipleOf", 1 if whole else None)
        if step is None:
            exact = self._random.uniform(low, high)
            return float(round(exact, 2) if low < round(exact, 2) < high else exact)
        first = math.floor(low / step) + 1 if "exclusiveMinimum" in schema else math.ceil(low / step)
        last = math.ceil(high / step) - 1 if "exclusiveMaximum" in schema else math.floor(high / step)
        number: float = round(self._random.randint(first, max(first, last)) * step, 10)
        return number

    def _text(self, schema: Json, key: str) -> str:
        if schema.get("format") == "time":
            return f"{fake.provide(self._faker, 'time')}Z"
        key = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()
        provider = _FORMATS.get(schema.get("format", "")) or _KEYS.get(key) or key
        is_known = provider in _TEXT_PROVIDERS or provider != key
        text = str(fake.provide(self._faker, provider if is_known else "word"))
        if "pattern" in schema:
            text = _matching(schema["pattern"], self._random) or text
        return text.ljust(min(schema.get("minLength", 0), 10**6), "x")[: schema.get("maxLength")]


def _matching(pattern: str, random: Any) -> str | None:
    """Make text that fits a plain pattern such as `^[A-Z]{3}-\\d+$`, or return None for any other."""
    atom = r"(\[(?:\\.|[^\]])+\]|\\.|[^\\()|*+?{])(?:\{(\d{1,3})(?:,\d*)?\}|([*+?]))?"
    body = pattern.removeprefix("^").removesuffix("$")
    if re.sub(atom, "", body):
        return None
    pieces = []
    for single, count, mark in re.findall(atom, body):
        try:
            allowed = [char for char in map(chr, range(32, 127)) if re.fullmatch(single, char)]
        except re.error:
            return None
        length = int(count) if count else 4 if mark in ("*", "+") else 1
        pieces += [random.choice(allowed or "?") for _ in range(length)]
    return "".join(pieces)
