"""Checks on how a client comes back from a lost session, subscription or reply."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from simulator.checks.check import EVERY_REVISION, NO_REAL_CLOCK, WITH_SESSIONS, Finding, check
from simulator.checks.envelopes import SESSION_MANAGEMENT
from simulator.checks.parts import (
    SESSION_HEADER,
    Client,
    Conversation,
    Exchange,
    first_after,
    mapping,
    next_after,
    texts,
)
from simulator.checks.siblings import Siblings
from simulator.checks.story import PATIENCE, Story
from simulator.protocol.jsonrpc import Json

_SUBSCRIBING = ("resources/subscribe", "subscriptions/listen")
# A session that begins later than this after a loss is taken for a fresh start, not for a recovery.
_RECOVERY_SECONDS = 30


@check(
    "reinitializes-after-expiry",
    "recovery",
    "MUST",
    WITH_SESSIONS,
    SESSION_MANAGEMENT,
    fix="When a session is gone, drop its id, send a new initialize without it, and only then go on.",
    unmet="no request met a session that had ended",
)
def reinitializes_after_expiry(story: Story, _: Siblings) -> Iterator[Finding]:
    """Starts a new session after a 404 (MUST), or after any other sign that its session is gone."""
    fresh = {
        client: [each for each in initializes if SESSION_HEADER not in each.headers]
        for client, initializes in story.initializes.items()
    }
    for session in story.sessions:
        if (loss := session.loss) is None or session.initialize is None or session.handshake is None:
            continue
        renewal = next_after(fresh[session.client], loss["seq"])
        # A GET or DELETE on a dead session is normal, and its 404 may only mean that there is no such route.
        refused = next((each for each in session.requests if _tells_of_loss(each, loss)), None)
        sign = refused and (refused.refusal or refused.given_up)
        stuck = _stuck_request(story, session, sign, renewal) if sign else None
        if refused is not None and stuck is not None:
            is_required = refused.status == 404 and refused.transport == "http"
            cause = f"{session} got a 404" if is_required else f"{session} was lost"
            message = f"{cause}, and the client sent {stuck} in that same session instead of beginning a new one"
            yield Finding("fail" if is_required else "warn", message, (refused, sign, stuck, stuck.answer))
        elif renewal is not None:
            yield Finding("pass", f"began a new session after losing {session}", (refused, loss, renewal))
        else:
            message = f"the client asked for nothing more after losing {session}, so it had no need of a new one"
            yield Finding("not-observable", message, (refused, loss))


def _tells_of_loss(request: Exchange, loss: Json) -> bool:
    sign = request.refusal or request.given_up
    return sign is not None and sign["seq"] >= loss["seq"] and request.result is None


def _stuck_request(story: Story, session: Conversation, sign: Json, renewal: Exchange | None) -> Exchange | None:
    """A request in the dead session that cannot be put down to having been on its way already."""
    for request in session.requests:
        if request.seq < sign["seq"] or (renewal is not None and request.seq > renewal.seq):
            continue
        if renewal is None or request.method == "initialize" or story.is_later(request.time, sign["time"]):
            # On stdio and HTTP+SSE a new `initialize` is a session of its own, and is never seen here.
            return request
    return None


def recoveries(story: Story) -> Iterator[tuple[Conversation, Json, Conversation]]:
    """Each session that the server ended, the entry that told the client so, and the session that replaced it."""
    for new in story.sessions:
        old = new.predecessor
        if old and old.loss and not story.is_later(new.exchanges[0].time, old.loss["time"], _RECOVERY_SECONDS):
            yield old, old.loss, new


@check(
    "relists-after-reconnect",
    "recovery",
    "practice",
    WITH_SESSIONS,
    "2025-11-25/server/tools#listing-tools",
    fix="Throw cached lists away with the session, and fetch them again before the next call.",
    unmet="no client that had listed tools lost its session and began another",
)
def relists_after_reconnect(story: Story, _: Siblings) -> Iterator[Finding]:
    """Lists tools again before relying on them in a session that replaced a lost one."""
    # By client and not by session: with two copies of a client, one's successor may be taken for the other's.
    listings = _by_client(story, ("tools/list",))
    for old, loss, new in recoveries(story):
        if not old.tools:
            continue
        call = next((each for each in new.work if each.method == "tools/call"), None)
        if listing := next_after(listings[new.client], new.exchanges[0].seq):
            yield Finding("pass", f"listed tools again after losing {old}", (loss, listing))
        elif call is not None:
            message = f"sent {call} in {new} on the strength of the list from {old}"
            yield Finding("warn", message, (next(iter(old.tools.values())), loss, new.initialize, call))
        else:
            yield Finding("not-observable", f"the client used no tool in {new}", (loss, new.initialize))


def _by_client(story: Story, methods: tuple[str, ...]) -> defaultdict[Client, list[Exchange]]:
    found = defaultdict(list)
    for exchange in story.exchanges:
        if exchange.method in methods:
            found[exchange.client].append(exchange)
    return found


@check(
    "resubscribes",
    "recovery",
    "practice",
    EVERY_REVISION,
    "2026-07-28/basic/patterns/subscriptions#cancellation",
    fix="Remember what is subscribed to, renew it on each new session or stream, and re-read when it goes quiet.",
    unmet="no subscription was lost",
)
def resubscribes(story: Story, _: Siblings) -> Iterator[Finding]:
    """Renews subscriptions that were lost with a session, a stream or a process, or silently."""
    renewals: defaultdict[tuple[Client, str | None], list[Exchange]] = defaultdict(list)
    for exchange in story.exchanges:
        if exchange.method in _SUBSCRIBING:
            for uri in (None, *_uris(exchange)):
                renewals[exchange.client, uri].append(exchange)
    for old, loss, new in recoveries(story):
        if not new.offers("resources/subscribe"):
            continue
        for uri, request in _subscriptions(old).items():
            if renewal := next_after(renewals[new.client, uri], new.exchanges[0].seq):
                yield Finding("pass", f"subscribed again to {uri:.80} after losing {old}", (request, loss, renewal))
            elif new.work:
                message = f"went on in {new} without subscribing again to {uri:.80}"
                yield Finding("warn", message, (request, loss, new.initialize, new.work[-1]))
            else:
                yield Finding("not-observable", f"the client made no request in {new}", (request, loss))
    yield from _cut_listens(story, renewals)
    yield from _silent_drops(story, renewals)


def _uris(request: Exchange) -> list[str]:
    if request.method == "subscriptions/listen":
        return texts(mapping(request.params.get("notifications")).get("resourceSubscriptions"))
    return [request.name] if request.name else []


def _subscriptions(session: Conversation) -> dict[str, Exchange]:
    held = {}
    for request in session.work:
        if request.method == "resources/subscribe" and request.name and request.result is not None:
            held[request.name] = request
        elif request.method == "resources/unsubscribe":
            held.pop(request.name or "", None)
    return held


def _cut_listens(story: Story, renewals: defaultdict[tuple[Client, str | None], list[Exchange]]) -> Iterator[Finding]:
    last_work = {exchange.client: exchange for exchange in story.exchanges if exchange.is_work}
    for listen in story.exchanges:
        # The spec gives two ways for a server to end one on purpose, and no client is judged on either.
        if listen.method != "subscriptions/listen" or (cut := listen.cut) is None or listen.reply or listen.given_up:
            continue
        if listen.conversation and _was_called_off(listen.conversation, listen, cut):
            continue
        later = last_work[listen.client] if listen.is_request else listen
        if renewal := next_after(renewals[listen.client, None], cut["seq"]):
            yield Finding("pass", "listened again after its stream was cut", (listen, cut, renewal))
        elif later.seq > cut["seq"] and (listen.launch is not later.launch or story.is_later(later.time, cut["time"])):
            yield Finding("warn", "went on without listening again after its stream was cut", (listen, cut, later))
        else:
            yield Finding("not-observable", "the client did not stay long after its stream was cut", (listen, cut))


def _was_called_off(conversation: Conversation, listen: Exchange, cut: Json) -> bool:
    index = bisect_right(conversation.told, cut["seq"], key=lambda entry: entry["seq"])
    last = conversation.told[index - 1] if index else None
    return last is not None and last["seq"] > listen.seq and last["method"] == "notifications/cancelled"


def _silent_drops(story: Story, renewals: defaultdict[tuple[Client, str | None], list[Exchange]]) -> Iterator[Finding]:
    changes, looks = defaultdict(list), {}
    for change in story.changes:
        for uri in texts(mapping(change.get("changed")).get("resources")):
            changes[uri].append(change)
    for exchange in story.exchanges:
        if exchange.method in ("resources/read", "resources/unsubscribe"):
            looks[exchange.client, exchange.name] = exchange
    for conversation, drop in story.drops:
        left = first_after(conversation.breaks, drop["seq"])
        stayed_until = left["time"] if left else story.end
        for uri in drop["uris"]:
            missed, look = first_after(changes[uri], drop["seq"]), looks.get((conversation.client, uri))
            if renewal := next_after(renewals[conversation.client, uri], drop["seq"]):
                yield Finding("pass", f"subscribed again to {uri:.80} after it went quiet", (drop, renewal))
            elif look is not None and look.seq > (missed or drop)["seq"]:
                message = f"the client did not subscribe again to {uri:.80}, but did not rely on the subscription"
                yield Finding("not-observable", message, (drop, look))
            elif missed is not None and story.is_later(stayed_until, missed["time"], PATIENCE):
                seconds = stayed_until - missed["time"]
                message = (
                    f"stayed {seconds:.1f}s after missing a change to {uri:.80}, and neither read nor resubscribed"
                )
                yield Finding("warn", message, (drop, missed, left))
            else:
                message = "the client was not told of the drop, and did not stay long after missing a change"
                yield Finding("not-observable", message if story.is_timed else NO_REAL_CLOCK, (drop,))


@check(
    "no-duplicate-execution",
    "recovery",
    "practice",
    EVERY_REVISION,
    "2025-11-25/schema#toolannotations",
    fix="Repeat a call whose reply was lost only if the tool is read-only or idempotent; otherwise report it.",
    unmet="no unsafe tool ran and then lost its reply",
)
def no_duplicate_execution(story: Story, _: Siblings) -> Iterator[Finding]:
    """Does not repeat a tool that is neither read-only nor idempotent when its reply is lost."""
    runs = defaultdict(list)
    for exchange in story.exchanges:
        if exchange.execution is not None and not exchange.execution["idempotent"]:
            runs[exchange.client, exchange.work].append(exchange)
    last_sign = {exchange.client: exchange.seq for exchange in story.exchanges}
    for conversation in story.conversations:
        if conversation.breaks and "rule" not in conversation.breaks[-1]:
            last_sign[conversation.client] = max(last_sign.get(conversation.client, 0), conversation.breaks[-1]["seq"])
    for calls in runs.values():
        for call in calls:
            signs = [sign for sign in (call.answer, call.cut, call.given_up) if sign]
            if call.result is not None and not call.given_up:
                continue
            lost = min(signs, key=lambda sign: sign["seq"], default=None)
            repeat = next_after(calls, lost["seq"] if lost else call.seq)
            evidence = (call, call.execution, lost, repeat, repeat and repeat.execution)
            # With no sign of giving up, a second call that follows at once may be a deliberate one beside it.
            if repeat and (lost or repeat.launch is not call.launch or story.is_later(repeat.time, call.time)):
                yield Finding(
                    "warn", f"{call.name!s:.80} ran twice: it was sent again when its reply was lost", evidence
                )
            elif repeat is None and last_sign[call.client] > (lost or call.entry)["seq"]:
                yield Finding("pass", f"did not repeat {call.name!s:.80} when its reply was lost", evidence)
            else:
                message = f"the reply of {call.name!s:.80} was lost, and nothing shows what the client made of that"
                yield Finding("not-observable", message, evidence)
