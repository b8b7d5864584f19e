"""Loads profiles, rules and steps. It gives the `profile` package the step classes, which that cannot import."""

from collections.abc import Mapping, Sequence
from typing import Any

from simulator.profile.layers import ProfileFinder
from simulator.profile.located import LocatedDict, ProfileError, locate
from simulator.profile.lookups import ParamFiller
from simulator.profile.merging import has_auth, merge
from simulator.profile.profile import Profile
from simulator.profile.rule import Rule, parse_rule
from simulator.profile.step import Script, StepParser, check_sending_steps
from simulator.steps import STEPS


def load_profile(
    references: Any = "healthy",
    params: Mapping[str, Any] | None = None,
    *,
    files_allowed: bool = True,
    sent_files: Mapping[str, str] | None = None,
    for_drive: bool = False,
    has_upstream: bool = False,
) -> Profile:
    """Load a bundled name, a path or an inline profile, or combine a list of them. Raise ProfileError."""
    many: Sequence[Any] = references if isinstance(references, list | tuple) else [references]
    if not many:
        raise ProfileError("profile", "the list of profiles is empty")
    finder = ProfileFinder(files_allowed=files_allowed, sent_files=sent_files or {})
    chains = [finder.layers(reference) for reference in many]
    return merge(
        chains,
        params or {},
        StepParser(STEPS, has_auth=has_auth(chains)),
        for_drive=for_drive,
        has_upstream=has_upstream,
    )


def load_for_drive(references: Any, params: Mapping[str, Any] | None = None, *, has_upstream: bool = False) -> Profile:
    """Load a profile with the parameters that its `drive` sets. `params` overrides those."""
    drive = load_profile(references, params, for_drive=True, has_upstream=has_upstream).drive
    return load_profile(references, drive.params | dict(params or {}), for_drive=True, has_upstream=has_upstream)


def load_rule(written: Any, profile: Profile, default_name: str) -> Rule:
    """Parse a rule that is added to a running server, using its profile's parameters."""
    return parse_rule(_with_params_filled(written, "rule", profile), "rule", default_name, _parser_for(profile))


def load_steps(written: Any, profile: Profile) -> Script:
    """Parse steps that run outside any request, using the profile's parameters."""
    script = _parser_for(profile).script(
        _with_params_filled(written, "steps", profile), "steps", outside_request="`do`"
    )
    check_sending_steps(script, is_before_sending=False)
    return script


def _parser_for(profile: Profile) -> StepParser:
    return StepParser(STEPS, has_auth=profile.auth is not None)


def _with_params_filled(written: Any, where: str, profile: Profile) -> Any:
    params = LocatedDict("")
    for name, value in profile.params.items():
        params.put(name, value, f"params.{name}")
    return ParamFiller(params).fill(locate(written, where), where)[0]
