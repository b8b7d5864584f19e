"""Takes a real server's lists out of whatever they were saved in: a reply, a result, an SDK's dump or a bare list."""

import re
from typing import Any

from simulator.profile.located import LocatedDict, LocatedList, ProfileError, place_of
from simulator.profile.values import show

# By each key of a list's result, the section that its entries go in. The Python SDK writes its keys in snake case.
_SECTION_OF = {"tools": "tools", "prompts": "prompts"} | dict.fromkeys(
    ("resources", "resourceTemplates", "resource_templates"), "resources"
)
_CURSORS = ("nextCursor", "next_cursor")
_PYTHON_ENVELOPE = {"meta", "next_cursor", "result_type", "ttl_ms", "cache_scope"}
_ENVELOPE = {"nextCursor", "_meta", "resultType", "ttlMs", "cacheScope", *_PYTHON_ENVELOPE}
_PYTHON_FIELDS = {"meta", "input_schema", "output_schema", "uri_template", "mime_type"}
# The fields of a definition that the Python SDK has models for. The rest, schemas above all, are plain data to it.
_MODELLED_FIELDS = ("annotations", "execution", "icons", "arguments")
_TELLING_FIELDS = {
    "tools": {"inputSchema", "input_schema"},
    "resources": {"uri", "uriTemplate", "uri_template"},
    "prompts": {"arguments"},
}


def is_wrapped(value: Any) -> bool:
    """Return whether a whole document has to be unwrapped before it is a profile."""
    if isinstance(value, LocatedList):
        return bool(value) and all(isinstance(each, dict) for each in value)
    if not isinstance(value, LocatedDict):
        return False
    has_extras = any(key in _ENVELOPE or _SECTION_OF.get(key, key) != key for key in value)
    return _is_message(value) or _is_definition(value) or (has_extras and _has_list(value))


def unwrap(values: list[Any], where: str, notes: list[str]) -> LocatedDict:
    """Return the profile that saved values amount to, or raise ProfileError if they hold no list.

    Its `tools`, `resources` and `prompts` are lists. It has `server` if a handshake was saved too, and any keys that
    were written beside a list. `notes` gains a line if a list is incomplete.
    """
    collector = _Collector(where)
    for value in values:
        collector.add(value)
    if not collector.document.keys() & _TELLING_FIELDS.keys():
        raise collector.failure or ProfileError(where, "this holds no list of tools, resources or prompts")
    for place in filter(None, collector.cursors.values()):
        notes.append(f"{place}: note: the server had more pages, so the list is not whole")
    return collector.document


def unwrap_section(section: str, written: Any, notes: list[str]) -> Any:
    """Return the list in a reply or result that was pasted under a section's key. Return anything else unchanged."""
    if not isinstance(written, LocatedDict):
        return written
    # A definition may be called `result` or `tools`, but it is never a list or text.
    is_reply = written.get("jsonrpc") == "2.0" or (written.keys() == {"result"} and _is_result(written["result"]))
    if not (is_reply or _has_list(written) or _is_definition(written)):
        return written
    document = unwrap([written], written.where, notes)
    for key in document.keys() - {section}:
        found = f"a list of {key}" if key in _TELLING_FIELDS else f"`{key}` beside the list"
        raise ProfileError(document.places[key], f"`{section}` cannot hold {found}")
    return document[section]


def _has_list(mapping: LocatedDict) -> bool:
    return any(isinstance(mapping.get(key), list) for key in _SECTION_OF)


def _is_result(value: Any) -> bool:
    return isinstance(value, LocatedDict) and _has_list(value) and value.keys() <= _ENVELOPE | _SECTION_OF.keys()


def _is_message(mapping: LocatedDict) -> bool:
    return "jsonrpc" in mapping or (isinstance(result := mapping.get("result"), LocatedDict) and _has_list(result))


def _is_definition(mapping: LocatedDict) -> bool:
    name = mapping.get("name")
    return isinstance(name, str) and "${" not in name and _section_shown_by(mapping) is not None


def _section_shown_by(entry: Any) -> str | None:
    fields = entry.keys() if isinstance(entry, dict) else set()
    return next((section for section, telling in _TELLING_FIELDS.items() if telling & fields), None)


class _Collector:
    """Gathers the pages of every list into one document."""

    def __init__(self, where: str) -> None:
        self.document = LocatedDict(where)
        # By list, where its latest page has a cursor, if it has one.
        self.cursors: dict[str, str | None] = {}
        # The first error reply, which explains a file with no list in it.
        self.failure: ProfileError | None = None

    def add(self, value: Any) -> None:
        if isinstance(value, LocatedList):
            self._add_list(value)
        elif not isinstance(value, LocatedDict) or "method" in value:
            return
        elif _is_message(value):
            self._add_reply(value)
        elif _is_definition(value):
            (alone := LocatedList(value.where)).put(value, value.where)
            self._add_list(alone)
        else:
            self._add_result(value, is_from_wire=False)

    def _add_list(self, items: LocatedList) -> None:
        if any(isinstance(each, LocatedDict) and (_is_message(each) or _is_result(each)) for each in items):
            for each in items:
                self.add(each)
            return
        shown = [_section_shown_by(each) for each in items]
        known = set(filter(None, shown))
        is_dump = _is_python_dump(items)
        for index, entry in enumerate(items):
            if shown[index] is None and len(known) != 1:
                is_rule = isinstance(entry, dict) and "when" in entry
                keys = "`rules:`" if is_rule else "`tools:`, `resources:` or `prompts:`"
                raise ProfileError(items.places[index], f"a profile is a mapping; put {keys} before this list")
            section = self._section(shown[index] or next(iter(known)), items.where)
            section.put(_as_on_wire(entry) if is_dump else entry, items.places[index])

    def _add_reply(self, reply: LocatedDict) -> None:
        result, error = reply.get("result"), reply.get("error")
        if isinstance(result, LocatedDict) and (_has_list(result) or "serverInfo" in result):
            # On the wire a result may have any other field, and a null in a definition is the server's own doing.
            others = result.keys() - _ENVELOPE - _SECTION_OF.keys()
            self._add_result(result if "serverInfo" in result else result.without(*others), is_from_wire=True)
        elif error is not None and self.failure is None:
            said = show(error.get("message") if isinstance(error, dict) else error)
            self.failure = ProfileError(reply.places["error"], f"this reply is an error, not a list: {said}")
        self._keep(reply.without("jsonrpc", "id", "result", "error"))

    def _add_result(self, result: LocatedDict, *, is_from_wire: bool) -> None:
        if isinstance(identity := result.get("serverInfo", result.get("server_info")), dict):
            self._add_identity(identity, result)
            return
        is_dump = bool(_PYTHON_ENVELOPE & result.keys()) or result.get("_meta", {}) is None
        lists = [key for key in _SECTION_OF if isinstance(result.get(key), LocatedList)]
        for key in lists:
            section, entries = self._section(_SECTION_OF[key], result.places[key]), result[key]
            for index, entry in enumerate(entries):
                section.put(_as_on_wire(entry) if is_dump and not is_from_wire else entry, entries.places[index])
            cursors = (result.places[each] for each in _CURSORS if result.get(each) is not None)
            self.cursors[key] = next(cursors, None)
        self._keep(result.without(*lists, *_ENVELOPE))

    def _add_identity(self, identity: dict[str, Any], result: LocatedDict) -> None:
        server = LocatedDict(result.where)
        for key, holder in (("name", identity), ("version", identity), ("instructions", result)):
            if isinstance(text := holder.get(key), str):
                server.put(key, text.replace("${", "$${"), place_of(holder, key))
        self.document.put("server", server, result.where)

    def _section(self, name: str, where: str) -> LocatedList:
        if name not in self.document:
            self.document.put(name, LocatedList(where), where)
        if not isinstance(section := self.document[name], LocatedList):
            raise ProfileError(where, f"this list cannot be added to the mapping at {self.document.places[name]}")
        return section

    def _keep(self, others: LocatedDict) -> None:
        for key, value in others.items():
            if key in self.document:
                raise ProfileError(others.places[key], f"`{key}` is also given at {self.document.places[key]}")
            self.document.put(key, value, others.places[key])


def _is_python_dump(entries: LocatedList) -> bool:
    return any(
        isinstance(each, dict) and (_PYTHON_FIELDS & each.keys() or each.get("_meta", {}) is None) for each in entries
    )


def _as_on_wire(dumped: Any) -> Any:
    """Undo what the Python SDK's `model_dump` does: it renames fields, and writes a null for each that is absent."""
    if isinstance(dumped, LocatedList):
        items = LocatedList(dumped.where)
        for index, each in enumerate(dumped):
            items.put(_as_on_wire(each), dumped.places[index])
        return items
    if not isinstance(dumped, LocatedDict):
        return dumped
    fields = LocatedDict(dumped.where)
    for key, value in dumped.items():
        name = "_meta" if key == "meta" else re.sub(r"(?<=[a-z])_([a-z])", lambda match: match[1].upper(), key)
        if value is not None:
            fields.put(name, _as_on_wire(value) if key in _MODELLED_FIELDS else value, dumped.places[key])
    return fields
