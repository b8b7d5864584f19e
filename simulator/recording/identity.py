"""Works out a profile's `server`, and the rules for later handshakes that said something else."""

from collections import Counter
from typing import Any

from simulator.protocol.jsonrpc import Json, encode, same
from simulator.protocol.methods import CAPABILITY, advertises
from simulator.protocol.revisions import of_era
from simulator.protocol.stateless import SERVER_INFO, meta_of
from simulator.recording.capture import LISTS, OPENING_METHODS, Capture, Request, as_object
from simulator.recording.faults import is_fault
from simulator.recording.rules import Rules, spans


def server_settings(capture: Capture) -> Json:
    answered = [each for each in (*capture.requests, *capture.other_lists) if each.result is not None]
    opening = next((each for each in answered if each.method in OPENING_METHODS), None)
    # A stateless client need never discover, since each result names the server.
    source = opening or next((each for each in answered if SERVER_INFO in meta_of(each.result or {})), None)
    settings = _said_in(source.result or {}) if source else {}
    return settings | _versions(capture) | _delivery(capture, answered) | {"recorded": True}


def _said_in(result: Json) -> Json:
    info = as_object(result.get("serverInfo", meta_of(result).get(SERVER_INFO)))
    settings: Json = {key: info[key] for key in ("name", "version") if isinstance(info.get(key), str)}
    if others := {key: value for key, value in info.items() if key not in settings}:
        settings["info"] = others
    for key, kind in (("instructions", str), ("capabilities", dict)):
        if isinstance(result.get(key), kind):
            settings[key] = result[key]
    return settings


def _versions(capture: Capture) -> Json:
    """Offer no era and no revision newer than the capture shows. An older one is likely to work as well."""
    if capture.refuses_handshake:
        return {"versions": "stateless"}
    if not capture.requests or any(each.is_stateless and each.result is not None for each in capture.requests):
        return {}
    handshakes = [each for each in capture.requests if each.method == "initialize"]
    agreed = {str((each.result or each.params).get("protocolVersion")) for each in handshakes if not each.has_failed}
    known = of_era("handshake")
    newest = next((position for position, name in enumerate(known) if name in agreed), 0)
    if not handshakes and any(each.is_stateless for each in capture.requests):
        return {}
    return {"versions": list(known[newest:]) if newest else "handshake"}


def _delivery(capture: Capture, answered: list[Request]) -> Json:
    settings: Json = {}
    over_http = [each for each in capture.requests if each.transport == "http"]
    plain = [each.response for each in over_http if each.is_answered and not each.response.before]
    if sum(each.is_stream for each in plain) * 2 > len(plain):
        settings["replies"] = "sse"
    opened = [each for each in over_http if each.method == "initialize" and not each.has_failed]
    if opened and all(each.session is None for each in opened):
        settings["session_ids"] = False
    cut = [each.response for each in over_http if each.expects_reply and each.response.ending in ("closed", "reset")]
    if any(each.before for each in cut) and not any(each.was_resumed for each in cut):
        settings["resumable"] = False
    pages = [(each.result or {}, LISTS[each.method][1]) for each in answered if each.method in LISTS]
    sizes = [len(page[key]) for page, key in pages if page.get("nextCursor") and isinstance(page.get(key), list)]
    if max(sizes, default=0):
        settings["page_size"] = max(sizes)
    lifetimes = Counter(page["ttlMs"] for page, _ in pages if type(page.get("ttlMs")) is int)
    if lifetimes and 0 < (lifetime := lifetimes.most_common(1)[0][0]) < 10**12:
        settings["ttl"] = f"{lifetime}ms"
    return settings


def add_handshake_rules(capture: Capture, rules: Rules) -> None:
    """Add a rule for the sessions whose handshake differed from the first. The last goes for all that follow it."""
    handshakes = [each for each in capture.requests if each.method == "initialize"]
    said = {number: _said_in(each.result) for number, each in enumerate(handshakes, 1) if each.result is not None}
    first = next(iter(said.values()), {})
    groups: dict[bytes, tuple[Json, list[int]]] = {}
    for number, settings in said.items():
        if changed := {key: value for key, value in settings.items() if not same(value, first.get(key))}:
            groups.setdefault(encode(changed), (changed, []))[1].append(number)
    for changed, numbers in groups.values():
        when = {"method": "initialize", "session": spans(numbers, is_open_ended=numbers[-1] == max(said))}
        name = "other-identity"
        change: Json = {"scope": "session"}
        if "capabilities" in changed:
            change["capabilities"] = capabilities = changed.pop("capabilities")
            is_fewer = _features(capabilities) < _features(first.get("capabilities"))
            name = "fewer-capabilities" if is_fewer else "other-capabilities"
        rules.add(name, when, [{"change": change | ({"server": changed} if changed else {})}], is_optional=False)


def _features(capabilities: Any) -> set[tuple[str, str | None]]:
    named = as_object(capabilities)
    flags = {(name, flag) for name in named for flag in as_object(named[name]) if advertises(named, name, flag)}
    return {*flags, *((name, None) for name in named)}


def lists_never_seen(capture: Capture) -> list[str]:
    """Return the methods of the lists that the server advertised, and that the capture lacks."""
    requests = [*capture.requests, *capture.other_lists]
    advertised = [as_object(each.result.get("capabilities")) for each in requests if each.result is not None]
    called = {each.method.partition("/")[0] for each in requests if each.is_call}
    seen = {each.method for each in requests if each.is_answered and not is_fault(each)}
    return [
        method
        for method, (section, _) in LISTS.items()
        if method not in seen
        and (section in called or any(advertises(each, *CAPABILITY[method]) for each in advertised))
    ]
