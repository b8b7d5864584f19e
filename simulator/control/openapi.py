"""The OpenAPI document's types for journal entries and verdicts.

They are added to the finished document, and are no route's response model. So they are built only when the document
is asked for, and a response is neither validated nor stripped of a field.
"""

from types import NoneType
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel, Field, TypeAdapter

from simulator.checks.check import Level
from simulator.checks.check import Verdict as Outcome
from simulator.journal.entries import ENTRY_TYPES, Entry
from simulator.protocol.jsonrpc import Json

# Attributes of an entry's class that are not fields of its JSON, or that each kind states for itself.
_NOT_SHARED = ("encoded", "kind")


class Verdict(BaseModel):
    """What the journal shows of the client, for one check."""

    check: str = Field(description="The check's id. Later releases add checks.")
    verdict: Outcome
    message: str
    evidence: list[int] = Field(description="The `seq` of each entry that shows it.")
    group: str
    level: Level = Field(description="The strongest wording behind it. Only a MUST can fail.")
    revisions: list[str]
    spec: str = Field(description="The URL of that wording.")
    fix: str
    incomplete: str = Field("", description="Why part of the server's past was not judged. Absent if all was.")
    explanation: str = Field("", description="With `explain`, for a `fail` or `warn`: all of this, as text for people.")


def add_types(document: Json) -> Json:
    """Give the responses that hold entries or verdicts their schemas, and return the document."""
    document["components"]["schemas"] |= record_schemas()
    entry = _reference("JournalEntry")
    for verb, call, schema in (
        ("post", "do", {"type": "array", "items": entry}),
        ("post", "wait", entry),
        ("get", "journal", {"type": "array", "items": entry}),
        ("get", "verdicts", {"type": "array", "items": _reference("Verdict")}),
    ):
        operation = document["paths"][f"/control/servers/{{server}}/{call}"][verb]
        operation["responses"]["200"]["content"]["application/json"]["schema"] = schema
    return document


def record_schemas() -> Json:
    """Return, by name, the schemas of a verdict and of journal entries."""
    verdict = Verdict.model_json_schema()
    # A generator would take a field with a default to be always there.
    for optional in ("incomplete", "explanation"):
        del verdict["properties"][optional]["default"]
    return {"Verdict": verdict, **_entry_schemas()}


def _entry_schemas() -> Json:
    """Return `JournalEntry`, the union; a schema for each kind; and `EntryFields`, which those share."""
    shared = {name: hint for name, hint in get_type_hints(Entry).items() if name not in _NOT_SHARED}
    names = {kind: f"{kind.title().replace('_', '')}Entry" for kind in ENTRY_TYPES}
    schemas = {
        "JournalEntry": {
            "description": "One event on a server. Later releases add kinds and fields, which a reader should ignore.",
            "oneOf": [_reference(name) for name in names.values()],
            "discriminator": {
                "propertyName": "kind",
                "mapping": {kind: _reference(name)["$ref"] for kind, name in names.items()},
            },
        },
        "EntryFields": {"description": "The fields that an entry of any kind can have.", **_object(shared)},
    }
    for kind, entry_type in ENTRY_TYPES.items():
        hints = get_type_hints(entry_type)
        own = _object({name: hint for name, hint in hints.items() if name not in (*shared, *_NOT_SHARED)})
        own["properties"] = {"kind": {"type": "string", "enum": [kind]}, **own["properties"]}
        own["required"] = ["kind", *own["required"]]
        schemas[names[kind]] = {"description": entry_type.__doc__, "allOf": [_reference("EntryFields"), own]}
    return schemas


def _object(hints: dict[str, Any]) -> Json:
    """Describe fields of an entry. One that may be None is optional and never null, as an entry leaves it out."""
    properties = {}
    for name, hint in hints.items():
        schema = TypeAdapter(hint).json_schema()
        choices = [each for each in schema.get("anyOf", [schema]) if each != {"type": "null"}]
        properties[name] = choices[0] if len(choices) == 1 else {"anyOf": choices}
    required = [name for name, hint in hints.items() if hint is not Any and NoneType not in get_args(hint)]
    return {"type": "object", "properties": properties, "required": required}


def _reference(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}
