"""Why a rule never fired."""

from simulator.engine.rulebook import Rulebook, is_triggered
from simulator.names import closest
from simulator.profile.profile import Profile
from simulator.profile.rule import Rule
from simulator.profile.values import format_duration
from simulator.protocol.methods import QUESTIONS
from simulator.protocol.revisions import of_era

_HANDSHAKE_METHODS = {
    *("initialize", "notifications/initialized", "ping", "logging/setLevel"),
    *("resources/subscribe", "resources/unsubscribe"),
}
_STATELESS_METHODS = {"server/discover", "subscriptions/listen"}


def unfired_rules(profile: Profile, book: Rulebook, *, is_clock_manual: bool, has_session_ids: bool) -> dict[str, str]:
    """Return the reason for each rule that should have fired and did not.

    A profile may write one failure once for each transport or era. So a rule that does not suit the
    client is excused, provided that the profile has another that does.
    """
    required = [rule for rule in book.rules.values() if not rule.optional]
    suitable = {rule.name for rule in required if _suits_a_client(rule, book)}
    excused = {
        rule.name
        for part in profile.parts
        if part.has_alternative_rules and any(each.name in suitable for each in part.rules)
        for rule in part.rules
        if rule.name not in suitable
    }
    effective = book.effective_rules()
    return {
        rule.name: _wrong_client(rule, book, has_session_ids) or _missed_trigger(rule, book, is_clock_manual)
        for rule in required
        if rule.name not in effective and rule.name not in excused
    }


def _suits_a_client(rule: Rule, book: Rulebook) -> bool:
    transports, eras = {each for each, _ in book.clients_seen}, {each for _, each in book.clients_seen}
    return transports <= {None} or (bool(rule.transports & transports) and rule.when.era in (None, *eras))


def _wrong_client(rule: Rule, book: Rulebook, has_session_ids: bool) -> str | None:
    """Return why the rule could have no effect on the clients that came, if that is so."""
    when = rule.when
    transports = sorted({transport for transport, _ in book.clients_seen if transport})
    eras = {era for _, era in book.clients_seen if era}
    if rule.name in book.fired_without_effect:
        return f"it matched, but to no effect: {book.fired_without_effect[rule.name][1]}"
    if not book.clients_seen and (not when.is_timer or when.per == "session"):
        return "no client sent anything"
    if transports and not rule.transports.intersection(transports):
        return f"the client used {' and '.join(transports)}; this rule needs {' or '.join(sorted(rule.transports))}"
    methods = set(when.method or ())
    needs_session = when.session not in (None, "none") or when.per == "session" or when.era == "handshake"
    if eras == {"stateless"} and (needs_session or (methods and methods <= _HANDSHAKE_METHODS)):
        return f"the client chose {of_era('stateless')[0]}; this rule needs a session"
    if eras == {"stateless"} and when.sending and set(when.sending) <= set(QUESTIONS.values()):
        return (
            f"the client chose {of_era('stateless')[0]}, where the server sends no requests; this rule needs a session"
        )
    if eras == {"handshake"} and (when.era == "stateless" or (methods and methods <= _STATELESS_METHODS)):
        return f"the client chose a handshake revision; this rule needs {of_era('stateless')[0]}"
    if transports == ["http"] and not has_session_ids and rule.needs_kept_session:
        return "the server issues no session ids; this rule needs a session"
    return None


def _missed_trigger(rule: Rule, book: Rulebook, is_clock_manual: bool) -> str:
    """Return what the rule was waiting for, and what came nearest to it."""
    when = rule.when
    if rule.name in book.nearest_misses:
        return book.nearest_misses[rule.name][1]
    if when.is_timer:
        duration = format_duration(when.after or when.every or when.idle or 0)
        hint = "; the manual clock moves only on `advance`" if is_clock_manual else ""
        return f"{duration} never passed{' without a message' if when.idle else ''}{hint}"
    names = sorted({trigger.name for trigger in book.triggers_seen if trigger.name and is_triggered(when, trigger)})
    if names and when.name:
        return f"it waits for {' or '.join(when.name)}, and saw only {', '.join(names[:5])}"
    if book.clients_seen == {(None, None)} and not when.endpoint:
        return "no client got past signing in"
    if when.sending:
        others = sorted({each.what for each in book.triggers_seen if each.kind == "sending" and each.what})
        only = f", only {', '.join(others[:5])}" if others else ""
        return f"the server had no {' or '.join(when.sending)} to send{only}"
    awaited = " or ".join(when.method or when.sent or when.http or when.endpoint or [when.event or ""])
    alike = closest(awaited, {each.what for each in book.triggers_seen if each.what}, 0.85) if when.method else None
    return f"{'the server never sent' if when.sent else 'there was no'} {awaited}{f', only {alike}' if alike else ''}"
