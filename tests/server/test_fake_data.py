"""Faker data fits its schema, and depends on nothing but its key."""

import jsonschema
import pytest

from simulator.profile import fake
from tests.harness.memory import Bench

TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#/$defs/tree"}}}}
FIELDS = {
    "formats": {"type": "array", "prefixItems": [{"format": each} for each in ("email", "uuid", "date", "ipv4")]},
    "bounded text": {"type": "string", "minLength": 30, "maxLength": 31},
    "pattern": {"type": "string", "pattern": r"^[A-Z]{3}-\d+$"},
    "open interval": {"type": "integer", "exclusiveMinimum": 4, "exclusiveMaximum": 6},
    "negative": {"type": "number", "maximum": -5},
    "multiple": {"type": "integer", "multipleOf": 7, "minimum": 8, "maximum": 30},
    "unique": {"type": "array", "items": {"enum": [1, 2, 3, 4]}, "uniqueItems": True, "minItems": 2},
    "nullable": {"type": ["null", "boolean"]},
    "choice": {"oneOf": [{"const": "a"}, {"type": "integer"}]},
    "merged": {"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]}, {"required": ["b"]}]},
    "recursive": {"$ref": "#/$defs/tree"},
    "anything": True,
}


@pytest.mark.parametrize("field", FIELDS.values(), ids=FIELDS)
def test_a_made_up_result_fits_the_output_schema(field):
    schema = {"type": "object", "properties": {"x": field}, "required": ["x"], "$defs": {"tree": TREE}}
    client = Bench({"tools": {"t": {"inputSchema": {"type": "object"}, "outputSchema": schema}}}).connect()
    for _ in range(10):
        result = client.call("t").result["structuredContent"]
        validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
        assert [error.message for error in validator.iter_errors(result)] == []


def customers(client):
    return client.call("list_customers").text


def test_data_follows_the_seed_the_name_and_the_occurrence_and_nothing_else():
    client = Bench().connect()
    first, second = customers(client), customers(client)
    others = [customers(Bench(seed=1).connect()), customers(Bench(name="other").connect())]
    assert len({first, second, *others}) == 4
    busy = Bench({"tools": {"echo": {"result": "${fake.name}"}}}).connect()
    busy.call("echo", text="")
    assert customers(busy) == first


def test_fake_text_in_a_resource_holds_still_until_it_changes():
    bench = Bench({"resources": {"sim://status": {"text": "${fake.uuid4} ${fake.uuid4}"}}})
    client = bench.connect()
    reads = [client.request("resources/read", {"uri": "sim://status"}).text for _ in range(2)]
    assert reads[0] == reads[1]
    assert len(set(reads[0].split())) == 2


def test_this_faker_has_every_provider_that_is_offered():
    result = {name: f"${{fake.{name}}}" for name in fake.providers()}
    client = Bench({"tools": {"t": {"result": result}}}).connect()
    assert client.call("t").result["structuredContent"].keys() == result.keys()
