"""Checks a call's arguments against its tool's `inputSchema`."""

import re
from typing import Any

from simulator.profile.definitions import Definition
from simulator.profile.patterns import seconds_to_match
from simulator.protocol.jsonrpc import Json, decode, encode
from simulator.scheduling.executors import RunWithin

# In a schema's JSON: a look-around, a back-reference or a word boundary. The validator matches all else in linear time.
_NEEDS_BACKTRACKING = re.compile(rb"\(\?[=!<]|\\\\[1-9kbB]")
# It limits backtracking, but not how much text each look-around reads, so its time grows with the square of this.
_MOST_BYTES_IN_PLACE = 4000


def argument_problem(name: str, tool: Definition, arguments: Json, run_within: RunWithin) -> str | None:
    """Return what is wrong with the arguments, if anything. Raise TimeoutError if a `pattern` was cut short."""
    derived, schema = tool.derived, tool.listed.get("inputSchema")
    if "validator" not in derived:
        derived["backtracks"] = _NEEDS_BACKTRACKING.search(encode(schema)) is not None
        derived["validator"] = _compile(schema)
    if derived["validator"] is None:
        return None
    try:
        if derived["backtracks"] and (size := len(encode(arguments))) > _MOST_BYTES_IN_PLACE:
            return run_within(seconds_to_match(size), _compile_and_check, plain(schema), arguments)
        return _first_problem(derived["validator"], arguments)
    except TimeoutError:
        # To call the arguments invalid would be a fault that nobody scripted.
        raise TimeoutError(f"a `pattern` in the inputSchema of {name} took too long, and was cut short") from None


def plain(schema: Any) -> Json:
    """Copy a schema into plain dicts and lists, since the validator refuses the profile's subclasses of them."""
    copy: Json = decode(encode(schema))
    return copy


def _compile(schema: Any) -> Any:
    """Return a validator, or None for a schema that is broken on purpose, whose tool then takes anything."""
    import jsonschema_rs

    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return None
    try:
        return jsonschema_rs.validator_for(plain(schema), offline=True)
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _compile_and_check(schema: Json, arguments: Json) -> str | None:
    return _first_problem(_compile(schema), arguments)


def _first_problem(validator: Any, arguments: Json) -> str | None:
    if validator.is_valid(arguments):
        return None
    import jsonschema_rs

    error = next(validator.iter_errors(arguments))
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded):
        raise TimeoutError
    path = ".".join(map(str, error.instance_path))
    return f"{path}{': ' if path else ''}{error.message}"[:500]
