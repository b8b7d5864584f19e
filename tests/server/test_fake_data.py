"""Faker data fits its schema, and depends on nothing but its key."""

import re

import jsonschema
import pytest

from simulator.backend.builtin.arguments import plain
from simulator.backend.builtin.sampler import sample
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
    "any double": {"type": "number", "minimum": -1.797e308, "maximum": 1.797e308},
    "huge": {"type": "number", "exclusiveMinimum": 1e300},
    "64 bits": {"type": "integer", "minimum": -(2**63), "maximum": 2**63 - 1},
    "both bounds": {"type": "integer", "minimum": 0, "exclusiveMinimum": 5, "maximum": 6},
    "whole multiple": {"type": "integer", "multipleOf": 1.5},
    "large step": {"type": "integer", "multipleOf": 5000, "minimum": 1},
    "more formats": {"prefixItems": [{"format": each} for each in ("duration", "iri", "json-pointer")]},
    "format and pattern": {"type": "string", "format": "email", "pattern": r"^\S+@\S+$"},
    "pattern and length": {"type": "string", "pattern": "^[0-9]+$", "minLength": 12, "maxLength": 14},
    "stale example": {"type": "string", "pattern": "^[0-9]+$", "examples": ["none"]},
    "all unique": {"type": "array", "items": {"enum": list(range(12))}, "uniqueItems": True, "minItems": 12},
    "contains": {"type": "array", "items": {"type": "integer"}, "contains": {"const": 7}},
    "not": {"type": "array", "minItems": 50, "items": {"enum": [1, 2], "not": {"const": 1}}},
    "either key": {"properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
    "few keys": {"properties": {"a": {}, "b": {}, "c": {}}, "maxProperties": 1},
    "named keys": {
        "patternProperties": {"^x-": {"type": "integer"}},
        "additionalProperties": False,
        "minProperties": 1,
    },
    "dependent": {"properties": {"a": {}}, "required": ["a"], "dependentRequired": {"a": ["b"]}},
    "conditional": {
        "properties": {"kind": {"const": "a"}},
        "required": ["kind"],
        "if": {"properties": {"kind": {"const": "a"}}},
        "then": {"properties": {"code": {"pattern": "^A[0-9]$"}}, "required": ["code"]},
    },
}
PATTERNS = [
    r"^(open|closed)-[0-9]+$",
    r"^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-((?:0|[1-9]\d*|\d*[a-zA-Z-][0-9a-zA-Z-]*)))?$",
    r"^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$",
    r"^(?!^[-+.]*$)[+-]?0*(?:\d{0,3}|(?=[\d.]{1,6}0*$)\d{0,3}\.\d{0,2}0*$)",
    r"^(?=.*[a-z])(?=.*[A-Z])(?=.*\d).{8,}$",
    r"^((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)$",
    r"^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$",
    r"""^(["'])[^\x00-\x1f"']+?\1$""",
    r"^[\u4e00-\u9fa5]{2,4}\n[é-ü]$",
    r"^(?P<a>[xy])-(?P=a){,2}\Z",
    r"\bid\b",
]
FIELDS |= {pattern: {"type": "string", "pattern": pattern} for pattern in PATTERNS}


def serve_output(field, **more):
    schema = {"type": "object", "properties": {"x": field}, "required": ["x"]}
    return Bench({"tools": {"t": {"inputSchema": {"type": "object"}, "outputSchema": schema}}, **more})


@pytest.mark.parametrize(
    ("pattern", "in_python"),
    [(r"^\p{Lu}{3}$", "[A-Z]{3}"), (r"^[\w-.]+$", r"[\w.-]+"), (r"^(\d)(?<a>[a-z]{3})\k<a>0$", r"\d([a-z]{3})(\1)0")],
)
def test_a_pattern_that_only_javascript_has_is_followed(pattern, in_python):
    result = serve_output({"type": "string", "pattern": pattern}).connect().call("t").result
    assert re.fullmatch(in_python, result["structuredContent"]["x"])


@pytest.mark.parametrize(
    ("field", "said"),
    [
        ({"type": "integer", "minimum": 2, "maximum": 1}, "at `x`, 2 is greater than the maximum"),
        ({"type": "string", "pattern": "^(a|b)$", "minLength": 2}, "at `x`, "),
        ({"type": "array", "items": {"const": 1}, "minItems": 10**9}, "it takes more than 400,000 values"),
    ],
)
def test_where_nothing_fits_the_error_is_loud_and_says_what_to_do(field, said):
    bench = serve_output(field)
    bench.errors_expected = True
    message = bench.connect().call("t").error["message"]
    assert "not a scripted fault" in message
    assert f"the outputSchema of t, so give it a `result`: {said}" in message
    assert len(bench.journal(kind="error")) == 1


def test_a_result_that_a_rule_displaces_need_not_be_possible():
    bench = serve_output(False, rules=[{"when": {"method": "tools/call"}, "do": {"reply": {"result": {"a": 1}}}}])
    assert (bench.connect().call("t").result, bench.journal(kind="error")) == ({"a": 1}, [])


@pytest.mark.parametrize("field", FIELDS.values(), ids=FIELDS)
def test_a_made_up_result_fits_the_output_schema(field):
    schema = {"type": "object", "properties": {"x": field}, "required": ["x"], "$defs": {"tree": TREE}}
    client = Bench({"tools": {"t": {"inputSchema": {"type": "object"}, "outputSchema": schema}}}).connect()
    for _ in range(10):
        result = client.call("t").result["structuredContent"]
        validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
        assert [error.message for error in validator.iter_errors(result)] == []


def test_a_large_result_that_was_made_ahead_is_not_made_again(monkeypatch):
    schema = {"items": {"pattern": r"^[\w-.]+$"}, "minItems": 30}
    first = sample(plain(schema), 1)
    monkeypatch.delattr(fake, "seeded")
    assert sample(plain(schema), 1) == first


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
