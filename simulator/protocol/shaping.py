"""Fits a definition or a result to the revision in use."""

from typing import Any

from simulator.protocol.jsonrpc import Json
from simulator.protocol.revisions import Revision
from simulator.protocol.stateless import SERVER_INFO, meta_of


def without_unknown(place: str, fields: Json, revision: Revision) -> Json:
    """Leave out the fields that the revision does not have in that place."""
    return {key: value for key, value in fields.items() if f"{place}.{key}" not in revision.lacks}


def content_block(block: Any, revision: Revision) -> Any:
    """Make a content block of text, and replace a block that the revision lacks with text that says what it was."""
    if isinstance(block, str):
        return {"type": "text", "text": block}
    if isinstance(block, dict) and f"content.{block.get('type')}" in revision.lacks:
        return {"type": "text", "text": f"[{block['type']}: {block.get('uri') or block.get('mimeType')}]"}
    return block


def stateless_result(result: Json, identity: Json) -> Json:
    """Add what every result of the stateless revision carries: its type, and the server's identity."""
    return {"resultType": "complete"} | result | {"_meta": {SERVER_INFO: identity} | meta_of(result)}
