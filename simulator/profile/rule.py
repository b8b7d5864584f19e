"""A rule, and what can be told about it before it runs."""

from functools import cached_property
from typing import Any

from pydantic import Field

from simulator.profile.located import LocatedDict, ProfileError
from simulator.profile.lookups import has_lookups
from simulator.profile.model import Model, reject_unknown_keys, validate
from simulator.profile.step import StepParser, Steps, Trait, traits_of, transports_of
from simulator.profile.values import Text, show
from simulator.profile.when import When


class Rule(Model):
    """When something happens, do these steps."""

    name: Text = Field("", description="Shown in the timeline. It replaces an inherited rule of that name.")
    when: When = Field(description="The trigger and conditions.")
    do: Steps = Field(description="The steps, in order. `null` removes the inherited rule of this name.")
    optional: bool = Field(False, description="Whether a run in which this rule never fires is still fine.")

    @cached_property
    def traits(self) -> Trait:
        return traits_of(self.do)

    @cached_property
    def transports(self) -> frozenset[str]:
        """Where the rule can fire and all its steps mean something."""
        return self.when.transports() & transports_of(self.do)

    @cached_property
    def writes_after_reply(self) -> bool:
        """Whether an HTTP reply has to stay open for a later step."""
        traits = [instruction.step.traits() for instruction in self.do]
        replies = [index for index, each in enumerate(traits) if Trait.SETTLES | Trait.WRITES_REPLY in each]
        return bool(replies) and any(Trait.WRITES_REPLY in each for each in traits[replies[0] + 1 :])

    @cached_property
    def shapes_http(self) -> bool:
        return self.when.http is not None or Trait.SHAPES_HTTP in self.traits


def parse_rule(written: Any, where: str, default_name: str, parser: StepParser) -> Rule:
    if not isinstance(written, LocatedDict):
        raise ProfileError(where, f"a rule is a mapping with `when` and `do`, not {show(written)}")
    reject_unknown_keys(written, Rule.keys_of_language())
    for key in ("when", "do"):
        if written.get(key) is None:
            raise ProfileError(where, f"the rule has no `{key}`")
    if has_lookups(written["when"]):
        raise ProfileError(written.places["when"], "only parameters can be looked up in `when`")
    when = validate(When, written["when"], written.places["when"])
    outside_request = None if when.is_request else "a rule without a `method` or `http` trigger"
    script = parser.script(written["do"], written.places["do"], outside_request=outside_request)
    data = written.without("when", "do")
    data.update(when=when, do=script, name=written.get("name") or default_name)
    rule = validate(Rule, data, where)
    if not rule.transports:
        raise ProfileError(where, "the rule fits no transport: one part of it needs stdio and another HTTP")
    return rule
