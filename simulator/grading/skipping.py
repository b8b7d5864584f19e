"""Decides when a case says nothing about a client, and why."""

import re

from simulator.profile.drive import Action
from simulator.profile.profile import Profile
from simulator.protocol.revisions import of_era
from simulator.reports.case import Case

# The verbs that no later action of a drive builds on, unless a rule waits for them.
_STANDALONE_VERBS = frozenset({"list", "call", "read", "prompt", "ping", "set_level"})
_FEATURES = {"call": "tools", "read": "resources", "prompt": "prompts"}
# The values of `token_state` with which a request gets through. A server without `auth` records none.
_ADMITTED = (None, "valid", "not_needed")


def optional_verbs(profile: Profile) -> frozenset[str]:
    """Return the verbs that a client may lack and still be graded on the rest of the drive.

    Only a tour has any: a drive through several features of a server with no rules, such as that of `healthy`.
    Any other drive leads to one fault, which a client that leaves out a step may never meet.
    """
    features = {_feature_used(action) for action in profile.drive.actions} - {None}
    return _STANDALONE_VERBS if len(features) > 1 and not profile.rules else frozenset()


def _feature_used(action: Action) -> str | None:
    return action.list_ or _FEATURES.get(action.verb)


def _any_rule_fired(case: Case) -> bool:
    return any(entry["kind"] == "rule" for entry in case.entries)


def revision_mismatch(case: Case, profile: Profile) -> str | None:
    """Return a reason to skip the case if the client speaks none of the profile's revisions, else None."""
    received = [entry for entry in case.entries if entry["kind"] == "received" and "method" in entry]
    offered = profile.settings.by_era
    # A client that never got past signing in has not shown which revisions it speaks.
    if all(entry.get("token_state") not in _ADMITTED for entry in received):
        return None
    if not offered["handshake"] and not any(entry.get("era") == "stateless" for entry in received):
        return f"the client does not speak {', '.join(offered['stateless'])}"
    could_connect = any(each.outcome == "ok" for each in case.actions)
    if could_connect or _any_rule_fired(case) or any(each.outcome in ("hang", "crash") for each in case.actions):
        return None
    tried_handshake = any(entry["method"] == "initialize" for entry in received)
    if not offered["stateless"] and (not tried_handshake or offered["handshake"] != of_era("handshake")):
        return f"the client does not speak {', '.join(offered['handshake'])}"
    return None


def why_not_exercised(case: Case, profile: Profile, unfired: dict[str, str]) -> str | None:
    """Return a reason to skip the case if the client never met the fault, else None. A failure is never skipped."""
    if case.status == "fail":
        return None
    if unsupported := next((each for each in case.actions if each.outcome == "unsupported"), None):
        done = {each.action.partition(" ")[0] for each in case.actions if each.outcome != "unsupported"}
        if done & optional_verbs(profile):
            return None
        is_blameless = case.status == "pass" or not _any_rule_fired(case)
        lacked = _connection(case, profile) if unsupported.action == "connect" else f"`{unsupported.action}`"
        return f"the client does not support {lacked}" if is_blameless or unfired else None
    # A later rule often waits for the client to recover. If it does not, that deserves a warning, not a skip.
    went_wrong = case.counts["warn"] or any(not each.is_ok and each.outcome != "ok" for each in case.actions)
    if not unfired or (went_wrong and _any_rule_fired(case)):
        return None
    return "; ".join(f"rule `{rule}` never fired: {reason}" for rule, reason in unfired.items())


def _connection(case: Case, profile: Profile) -> str:
    transport = f"the {case.transport} transport"
    return transport if profile.auth is None else f"{transport}, or this way of signing in on it"


def shared_reason(skipped: str) -> str:
    """Return the reason for a skip without the names of rules, so that the cases of many profiles can share it."""
    reasons = re.split(r"(?:^|; )rule `[^`]*` never fired: ", skipped)
    return f"a rule never fired: {reasons[1]}" if len(reasons) > 1 else skipped
