"""Made-up text for a JSON Schema's string: by its format, its key, its pattern and its length."""

import base64
import re
from collections.abc import Callable, Iterator
from functools import lru_cache

import jsonschema_rs
from faker import Faker

from simulator.backend.builtin.pattern_text import text_for
from simulator.profile import fake
from simulator.protocol.jsonrpc import Json, decode, encode

_ATTEMPTS = 200
_LONGEST = 10**6
# By format: a Faker provider, and the text that its value is put in.
_FORMATS = {
    **dict.fromkeys(("email", "idn-email"), ("safe_email", "{}")),
    **dict.fromkeys(("uri", "uri-reference", "uri-template", "iri", "iri-reference", "url"), ("url", "{}")),
    **dict.fromkeys(("uuid", "uuid4", "guid"), ("uuid4", "{}")),
    **dict.fromkeys(("hostname", "idn-hostname"), ("hostname", "{}")),
    **{name: (name.replace("-", "_"), "{}") for name in ("date", "date-time", "ipv4", "ipv6")},
    "time": ("time", "{}Z"),
    "duration": ("random_int", "PT{}S"),
    "json-pointer": ("word", "/{}"),
    "relative-json-pointer": ("word", "0/{}"),
}
_KEYS = {"id": "uuid4", "email": "safe_email", "title": "catch_phrase", "description": "sentence"}
_TEXT_PROVIDERS = {"name", "first_name", "last_name", "company", "city", "country", "address", "phone_number", "url"}


def sample_text(schema: Json, key: str, faker: Faker, spend: Callable[[int], None]) -> str:
    """Return the first candidate that fits, or else the last. `spend` is told the length of each one that does not."""
    constraints = {name: schema[name] for name in ("pattern", "format", "minLength", "maxLength") if name in schema}
    natural = _natural(schema, key, faker)
    if "pattern" not in schema:
        return _sized(natural, schema)
    fits = _validator(encode(constraints))
    for candidate in _candidates(schema, natural, faker):
        if fits(text := _sized(candidate, schema)):
            break
        spend(len(text))
    return text


def _natural(schema: Json, key: str, faker: Faker) -> str:
    key = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", key).lower()
    by_key = _KEYS.get(key, key if key in _TEXT_PROVIDERS else "word")
    provider, form = _FORMATS.get(schema.get("format", ""), (by_key, "{}"))
    text = form.format(fake.provide(faker, provider))
    if schema.get("contentMediaType") == "application/json":
        text = encode(text).decode()
    is_base64 = schema.get("contentEncoding") == "base64" or schema.get("format") in ("byte", "base64")
    return base64.b64encode(text.encode()).decode() if is_base64 else text


def _candidates(schema: Json, natural: str, faker: Faker) -> Iterator[str]:
    pattern = schema["pattern"]
    # An intricate pattern mostly spells out a format, for which Faker's text reads better than random characters.
    if "(" not in pattern:
        yield text_for(pattern, faker)
    yield natural
    yield text_for(pattern, faker)
    shortest = min(int(schema.get("minLength", 0)), _LONGEST)
    for _ in range(_ATTEMPTS):
        yield text_for(pattern, faker, faker.random.choice((0, 2, 8, 24, 2 * shortest)))


def _sized(text: str, schema: Json) -> str:
    return text.ljust(min(int(schema.get("minLength", 0)), _LONGEST), "x")[: int(schema.get("maxLength", _LONGEST))]


@lru_cache(maxsize=256)
def _validator(constraints: bytes) -> Callable[[str], bool]:
    return jsonschema_rs.validator_for(decode(constraints), validate_formats=True).is_valid
