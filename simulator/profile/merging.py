"""Layers to a profile. Within one `-p` a later layer wins; between two, a disagreement is an error."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from simulator.names import suggest
from simulator.profile.auth import Auth
from simulator.profile.definitions import SECTIONS, Definition, Edits, apply_edits, parse_section
from simulator.profile.layers import Layer
from simulator.profile.located import LocatedDict, ProfileError, locate, place_of
from simulator.profile.lookups import ParamFiller, has_lookups
from simulator.profile.model import validate
from simulator.profile.profile import About, Part, Profile
from simulator.profile.reading import scalar
from simulator.profile.rule import Rule, parse_rule
from simulator.profile.settings import Settings
from simulator.profile.step import StepParser, Trait
from simulator.profile.values import show


class _Claim(NamedTuple):
    """A value, with the layer that set it and the `-p` that brought that layer."""

    value: Any
    layer: str
    part: str
    where: str


def merge(
    chains: Sequence[list[Layer]],
    overrides: Mapping[str, Any],
    parser: StepParser,
    *,
    for_drive: bool = False,
    has_upstream: bool = False,
) -> Profile:
    """With `for_drive`, `healthy`'s definitions stay even beside a user's own server, if the drive may call them."""
    params = [_params(chain, overrides) for chain in chains]
    known = {name: value for each in params for name, value in each.items()}
    for name in overrides:
        if name not in known:
            hint = suggest(name, known) or "; the profile has no parameters"
            raise ProfileError(f"--set {name}", f"unknown parameter {show(name)}{hint}")
    hides_healthy = _replaces_healthy(chains) and not (for_drive and _drives_healthy(chains))
    merger = _Merger(parser, hides_healthy=hides_healthy, has_upstream=has_upstream)
    sources = [layer.source for chain in chains for layer in chain if not layer.source.is_bundled]
    texts = {source.document.where.rpartition(":")[0]: source.text for source in sources}
    for chain, values in zip(chains, params, strict=True):
        merger.add(chain, ParamFiller(values, texts))
    digest = hashlib.sha256("\0".join(each.text for each in sources).encode()).hexdigest()[:16] if sources else ""
    return merger.finish(known, digest, tuple(dict.fromkeys(note for each in sources for note in each.notes)))


def has_auth(chains: Sequence[list[Layer]]) -> bool:
    return any("auth" in layer.document for chain in chains for layer in chain)


def _is_healthy(layer: Layer) -> bool:
    return layer.source.is_bundled and layer.name == "healthy"


def _replaces_healthy(chains: Sequence[list[Layer]]) -> bool:
    """Return whether one of the user's profiles is a server of its own, and none asks for `healthy` by name."""
    own = [layer for chain in chains for layer in chain if not layer.source.is_bundled]
    parents = [each if isinstance(each := layer.document.get("extends"), list) else [each] for layer in own]
    if any(_is_healthy(chain[-1]) for chain in chains) or any("healthy" in each for each in parents):
        return False
    return any(
        not layer.source.is_bundled and any(layer.document.get(section) for section in SECTIONS)
        for chain in chains
        if not any(map(_is_healthy, chain))
        for layer in chain
    )


def _drives_healthy(chains: Sequence[list[Layer]]) -> bool:
    """Return whether the drive, which is the last one given, was written for a server with `healthy` in it."""
    driven = [chain for chain in chains if any(not _is_healthy(each) and each.document.get("drive") for each in chain)]
    return not driven or any(map(_is_healthy, driven[-1]))


def _params(chain: list[Layer], overrides: Mapping[str, Any]) -> LocatedDict:
    params = LocatedDict("")
    for layer in chain:
        written = layer.document.get("params") or LocatedDict("")
        if not isinstance(written, LocatedDict):
            raise ProfileError(layer.document.places["params"], "`params` maps names to default values")
        for name, value in written.items():
            params.put(name, *ParamFiller(LocatedDict("")).fill(value, written.places[name]))
    for name, value in overrides.items():
        if name in params:
            is_typed = isinstance(value, str) and not isinstance(params[name], str)
            params.put(name, scalar(value) if is_typed else locate(value, f"--set {name}"), f"--set {name}")
    return params


class _Merger:
    def __init__(self, parser: StepParser, *, hides_healthy: bool, has_upstream: bool) -> None:
        self._has_upstream = has_upstream
        self._hides_healthy = hides_healthy
        # The definitions of `healthy`, if they are hidden. One is used only where a failure edits it.
        self._hidden: dict[str, Edits] = {section: {} for section in SECTIONS}
        self._left_out_tools: list[str] = []
        self._parser = parser
        self._applied: dict[str, LocatedDict] = {}
        self._claims: dict[tuple[str, str], _Claim] = {}
        self._sections: dict[str, dict[str, Definition]] = {section: {} for section in SECTIONS}
        self._settings = Settings()
        self._auth: Auth | None = None
        self._rules: dict[str, _Claim] = {}
        self._parts: list[Part] = []
        self._drive: tuple[Any, str] | None = None
        self._part = ""
        self._own_layers: set[str] = set()

    def add(self, chain: list[Layer], filler: ParamFiller) -> None:
        top = chain[-1]
        self._part, self._own_layers = top.name, set()
        about, settings, own_rules = LocatedDict(top.document.where), Settings(), set[str]()
        for layer in chain:
            document, _ = filler.fill(layer.document.without("variants", "params", "extends"), "", under="profile")
            # The same file under other parameters is another layer.
            is_shared = self._applied.get(layer.identity, document) == document
            identity = layer.identity if is_shared else f"{layer.identity} in {top.name}"
            self._own_layers.add(identity)
            if has_lookups(document.get("server")):
                raise ProfileError(document.places["server"], "only parameters can be looked up in `server`")
            written = validate(Settings, document.get("server") or {}, place_of(document, "server"))
            settings = settings.with_changes(written)
            if identity not in self._applied:
                self._applied[identity] = document
                self._add_settings(written, identity, document.get("server"))
                if "auth" in document:
                    self._add_auth(document, identity)
                if not (_is_healthy(layer) and (self._hides_healthy or self._has_upstream)):
                    self._add_sections(document, identity, inherits_hidden=any(map(_is_healthy, chain)))
                elif self._has_upstream:
                    self._left_out_tools = list(document["tools"])
                else:
                    self._hidden = {each: parse_section(each, document[each], "", self._parser) for each in SECTIONS}
                self._add_rules(document, layer, identity, own_rules)
            own_rules.update(name for name, claim in self._rules.items() if claim.layer == identity)
            if layer.source.identity == top.source.identity:
                for key in document.keys() & About.keys_of_language():
                    if document[key] is not None:
                        about.put(key, document[key], document.places[key])
            if document.get("drive") is not None:
                self._drive = (document["drive"], document.places["drive"])
        rules = tuple(claim.value for claim in self._rules.values() if claim.layer in self._own_layers)
        described = validate(About, about, about.where)
        offers_handshake, has_tls = bool(settings.by_era["handshake"]), settings.tls is not None
        self._parts.append(
            Part(
                top.name, top.source, described, rules, settings.versions, offers_handshake, has_auth([chain]), has_tls
            )
        )

    def _claim(self, key: tuple[str, str], value: Any, layer: str, where: str) -> None:
        earlier = self._claims.get(key)
        if earlier and earlier.layer not in self._own_layers and earlier.value != value:
            raise self._contradiction(earlier, where, f"each sets `{'.'.join(key)}` its own way")
        self._claims[key] = _Claim(value, layer, self._part, where)

    def _contradiction(self, earlier: _Claim, where: str, how: str) -> ProfileError:
        return ProfileError(where, f"{self._part} contradicts {earlier.part} ({earlier.where}): {how}")

    def _add_settings(self, settings: Settings, layer: str, written: Any) -> None:
        for name in sorted(settings.model_fields_set - {"versions"}):
            self._claim(("server", name), getattr(settings, name), layer, place_of(written, name))
        self._settings = self._settings.with_changes(settings)

    def _add_auth(self, document: LocatedDict, layer: str) -> None:
        written, where = document["auth"], document.places["auth"]
        if has_lookups(written):
            raise ProfileError(where, "only parameters can be looked up in `auth`")
        auth = validate(Auth, {} if written is None else written, where)
        for name in sorted(auth.model_fields_set):
            self._claim(("auth", name), getattr(auth, name), layer, place_of(written, name))
        self._auth = auth if self._auth is None else self._auth.with_changes(auth)

    def _add_sections(self, document: LocatedDict, layer: str, *, inherits_hidden: bool) -> None:
        for section in SECTIONS:
            written, where = document.get(section), place_of(document, section)
            edits: Edits = parse_section(section, written, where, self._parser)
            for key, definition in edits.items():
                if inherits_hidden:
                    self._reveal(section, key)
                is_known = key in self._sections[section] or (section, key) in self._claims
                if definition is None and not (is_known or self._has_upstream):
                    hint = suggest(key, self._sections[section])
                    raise ProfileError(place_of(written, key), f"no inherited {show(key)} to remove{hint}")
                self._claim((section, key), definition, layer, place_of(written, key, where))
            self._sections[section] = apply_edits(self._sections[section], edits)

    def _reveal(self, section: str, key: str) -> None:
        if (hidden := self._hidden[section].get(key)) is not None and (section, key) not in self._claims:
            self._sections[section][key] = hidden

    def _add_rules(self, document: LocatedDict, layer: Layer, identity: str, inherited: set[str]) -> None:
        written = document.get("rules") or []
        if not isinstance(written, list):
            raise ProfileError(document.places["rules"], "`rules` is a list; start each rule with `- `")
        for index, each in enumerate(written):
            where = place_of(written, index)
            if isinstance(each, dict) and each.get("do", ...) is None and "when" not in each:
                if (name := str(each.get("name"))) not in self._rules:
                    raise ProfileError(where, f"no inherited rule `{name}` to remove{suggest(name, self._rules)}")
                del self._rules[name]
                continue
            # Two files may share a stem, and a name that we make up must never replace a rule.
            made_up = (f"{layer.name}#{number}" for number in count(index + 1))
            rule = parse_rule(each, where, next(name for name in made_up if name not in self._rules), self._parser)
            earlier = self._rules.get(rule.name)
            if earlier and earlier.layer == identity:
                raise ProfileError(where, f"duplicate rule name `{rule.name}`, first at {earlier.where}")
            if earlier and earlier.layer not in self._own_layers:
                if rule.name in inherited or self._shares_file(earlier.layer, layer):
                    raise self._contradiction(earlier, where, f"each has its own rule `{rule.name}`")
                rule = rule.model_copy(update={"name": f"{layer.name}/{rule.name}"})
            self._rules[rule.name] = _Claim(rule, identity, self._part, where)

    @staticmethod
    def _shares_file(other_layer: str, layer: Layer) -> bool:
        return other_layer.startswith(layer.source.identity)

    def finish(self, params: dict[str, Any], file_digest: str, notes: tuple[str, ...]) -> Profile:
        for step in self._parser.parsed if self._hides_healthy else ():
            for section in SECTIONS:
                for key in step.names_defined(section):
                    self._reveal(section, key)
        self._check_parts()
        self._check_shadows()
        versions = tuple(v for v in self._parts[0].versions if all(v in p.versions for p in self._parts))
        settings = self._settings.with_changes(Settings.model_construct(versions=versions))
        rules = tuple(claim.value for claim in self._rules.values())
        steps = tuple(self._parser.parsed)
        removed = {
            section: frozenset(key for each, key in self._claims if each == section) - definitions.keys()
            for section, definitions in self._sections.items()
        }
        return Profile(
            parts=tuple(self._parts),
            params=params,
            settings=settings,
            sections=self._sections,
            rules=rules,
            steps=steps,
            written_drive=self._drive,
            digest=file_digest,
            reading_notes=(*notes, *self._notes_on_left_out_tools(rules, params)),
            has_upstream=self._has_upstream,
            removed=removed,
            auth=self._auth,
        )

    def _notes_on_left_out_tools(self, rules: Sequence[Rule], params: Mapping[str, Any]) -> Iterator[str]:
        """Only the upstream's list could show that a profile cannot work, and that is not ours to ask for."""
        named = {name for rule in rules for name in rule.when.name or ()}
        named |= {name for step in self._parser.parsed for name in step.names_defined("tools")}
        for tool in self._left_out_tools:
            if tool in named and tool not in self._sections["tools"]:
                hints = (f"; name one of its own with --set {key}=NAME" for key in params if params[key] == tool)
                yield f"note: the profile acts on the tool `{tool}`, which the upstream may not have{next(hints, '')}"

    def _check_parts(self) -> None:
        versions, transports = set(self._parts[0].versions), set(self._parts[0].transports)
        for index, part in enumerate(self._parts[1:], 1):
            versions &= set(part.versions)
            transports &= part.transports
            if not versions or not transports:
                earlier = " + ".join(each.name for each in self._parts[:index])
                what = "transport" if versions else "revision"
                cause = f"{part.name} contradicts {earlier}: they have no {what} in common"
                raise ProfileError(part.source.document.where, cause)

    def _check_shadows(self) -> None:
        """Refuse two profiles that both settle the very same request, since the second could never fire."""
        if len(self._parts) == 1:
            return
        final: dict[str, _Claim] = {}
        for claim in self._rules.values():
            rule: Rule = claim.value
            earlier = final.get(key := repr(rule.when))
            if earlier and earlier.part != claim.part:
                self._part = claim.part
                how = f"`{earlier.value.name}` settles every request that `{rule.name}` is waiting for"
                raise self._contradiction(earlier, claim.where, how)
            if rule.when.is_request and rule.traits & (Trait.SETTLES | Trait.HANDS_ON) == Trait.SETTLES:
                final[key] = claim
