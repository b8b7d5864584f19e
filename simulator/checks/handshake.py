"""Checks on how a client begins."""

from collections.abc import Iterator
from itertools import islice

from simulator.checks.check import STATELESS, WITH_SESSIONS, Finding, check, left_to
from simulator.checks.missing_ids import missing_ids
from simulator.checks.siblings import Siblings
from simulator.journal.entries import TurnedAway
from simulator.journal.index import (
    ClientKey,
    ExchangeRecord,
    JournalIndex,
    as_object,
    as_strings,
    first_after,
)
from simulator.protocol.jsonrpc import HEADER_MISMATCH, MISSING_CLIENT_CAPABILITY, UNSUPPORTED_VERSION

_INITIALIZATION = "2025-11-25/basic/lifecycle#initialization"
_STDIO_FALLBACK = "2026-07-28/basic/transports/stdio#backward-compatibility"
_HTTP_FALLBACK = "2026-07-28/basic/transports/streamable-http#backward-compatibility"
_STATELESS_ERRORS = (HEADER_MISMATCH, MISSING_CLIENT_CAPABILITY, UNSUPPORTED_VERSION)


@check(
    "waits-for-initialize",
    "handshake",
    "MUST",
    WITH_SESSIONS,
    _INITIALIZATION,
    fix="Hold every request but ping until initialize has been answered, on each new session and connection.",
    unmet="no session had a request after its initialize",
)
def waits_for_initialize(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Begins with `initialize` (MUST), and sends no request but `ping` until it is answered (SHOULD)."""
    for session in index.sessions:
        if (initialize := session.initialize) is None or not session.work:
            continue
        first, answer = session.work[0], initialize.answer
        if answer is None or first.seq < answer.seq:
            yield _warn_too_early(first, initialize)
        elif initialize.refusal is not None:
            message = f"sent {first} after initialize was refused, though it had no session to send it in"
            yield Finding("warn", message, (initialize, answer, first))
        else:
            yield Finding("pass", "sent its first request after initialize was answered", (initialize, answer, first))
    # With the start of the journal gone, any of these may have had an initialize before it.
    if not index.is_truncated:
        yield from _judge_requests_outside_sessions(index)
    for exchange in index.exchanges if index.is_server_sessionless else ():
        if exchange.is_work and exchange.senders is not None and exchange.conversation is None:
            yield Finding("not-observable", f"with no session ids, nothing ties {exchange} to a handshake", (exchange,))


def _judge_requests_outside_sessions(index: JournalIndex) -> Iterator[Finding]:
    for exchange, cause, session in missing_ids(index):
        # One may be turned away before the server has shown that it needs no session.
        if not exchange.is_work or (index.is_server_sessionless and isinstance(exchange.entry, TurnedAway)):
            continue
        if cause == "too early":
            yield _warn_too_early(exchange, session.initialize if session else None)
        elif cause == "no session":
            # Two POSTs that are sent together may arrive in either order.
            initialize = first_after(index.initializes_by_client[exchange.client], exchange.seq)
            yield _warn_too_early(exchange, initialize) if initialize else _fail_uninitialized(exchange)
    for pipe in index.pipes:
        for exchange in pipe.exchanges if pipe.exists else ():
            if exchange.is_work and exchange.conversation is None and not exchange.is_challenged:
                is_racing = exchange.transport == "sse" and pipe.session is not None
                yield _warn_too_early(exchange, None) if is_racing else _fail_uninitialized(exchange)


def _warn_too_early(request: ExchangeRecord, initialize: ExchangeRecord | None) -> Finding:
    evidence = (initialize, request, initialize and initialize.answer)
    return Finding(
        "warn",
        f"sent {request} before initialize was answered, though it should wait for that",
        evidence,
        level="SHOULD",
    )


def _fail_uninitialized(request: ExchangeRecord) -> Finding:
    message = f"sent {request} outside any session, though it must begin one with initialize first"
    return Finding("fail", message, (request, request.answer))


@check(
    "sends-initialized",
    "handshake",
    "MUST",
    WITH_SESSIONS,
    _INITIALIZATION,
    fix="Send notifications/initialized as soon as initialize is answered, on every new session.",
    unmet="no initialize succeeded",
)
def sends_initialized(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Sends `notifications/initialized` after a successful `initialize`."""
    without_id = {
        each.session: each.exchange
        for each in missing_ids(index)
        if each.exchange.method == "notifications/initialized"
    }
    sessionless = [each for each in index.exchanges if each.senders and each.method == "notifications/initialized"]
    sent_any = {each.senders for each in sessionless}
    sent_unmatched = {each.senders for each in sessionless if each.conversation is None}
    for session in index.sessions:
        if (
            session.initialize is None
            or session.handshake_result is None
            or (reply := session.initialize.reply) is None
        ):
            continue
        request, senders = first_after(session.work, reply.seq), session.initialize.senders
        later = (each for each in session.exchanges if each.seq > reply.seq and not each.is_challenged)
        first = session.initialized or without_id.get(session)
        if timely := next((each for each in later if each.method == "notifications/initialized"), None):
            yield Finding("pass", "sent notifications/initialized after initialize was answered", (reply, timely))
        elif first is not None and first.seq < reply.seq:
            message = (
                "sent notifications/initialized before the result of initialize, though it must follow that result"
            )
            yield Finding("fail", message, (session.initialize, first, reply))
        elif first is not None and first.is_challenged:
            message = "its notifications/initialized was told to sign in, so the server never had it"
            yield Finding("not-observable", message, (first, first.head))
        elif first is not None:
            yield left_to("sends-session-id", "sent notifications/initialized with no session id", reply, first)
        elif request is None:
            yield Finding("not-observable", f"the client did not go on to use {session}", (reply,))
        elif index.outages and index.outages[-1].seq > reply.seq:
            yield Finding("not-observable", "the server was down, and may have missed the notification", (reply,))
        elif senders in sent_unmatched:
            yield Finding("not-observable", "a notifications/initialized fits more than one handshake", (reply,))
        else:
            message = f"sent {request} in {session}, and never the notifications/initialized that must begin it"
            is_proved = senders not in sent_any or _is_before_second_handshake(request)
            yield Finding("fail", message, (reply, request), holds_for_any_sender=is_proved)


def _is_before_second_handshake(request: ExchangeRecord) -> bool:
    """Return whether a request without a session id came while only one client could have sent it."""
    return request.senders is not None and all(
        request.seq < each.exchanges[0].seq for each in request.senders.handshakes[1:2]
    )


@check(
    "rejects-unknown-version",
    "handshake",
    "SHOULD",
    WITH_SESSIONS,
    "2025-11-25/basic/lifecycle#version-negotiation",
    fix="Compare the protocolVersion in the result with those you support, and disconnect if it is not one.",
    unmet="the server named no unknown revision",
)
def rejects_unknown_version(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Disconnects when `initialize` is answered with a revision that does not exist."""
    for session in index.sessions:
        initialize, version = session.initialize, session.version
        if initialize is None or initialize.reply is None or session.revision is not None:
            continue
        if version is None or version == initialize.params.get("protocolVersion"):
            continue
        if request := first_after(session.work, initialize.reply.seq):
            message = f"sent {request} in the unknown revision {version[:40]}, though it should have disconnected"
            yield Finding("warn", message, (initialize.reply, request))
        else:
            yield Finding("pass", f"made no request in the unknown revision {version[:40]}", (initialize.reply,))


@check(
    "falls-back-from-probe",
    "handshake",
    "MUST",
    STATELESS,
    _STDIO_FALLBACK,
    fix="On silence, or any error that the stateless revision does not define, send initialize or stop.",
    unmet="no server/discover was refused as an older server would refuse it",
)
def falls_back_from_probe(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Falls back to `initialize`, or stops, when an older server refuses `server/discover`: on any error (MUST)."""
    probes = list(_refused_probes(index))
    fallbacks = {probe: initialize for probe in probes if (initialize := _fallback_after(index, probe))}
    # By client, the refusals that it has shown that it falls back on.
    heeded = {(probe.client, _refusal_kind(probe)): probe for probe in fallbacks if probe.answer}
    for probe in probes:
        refusal, section = probe.answer, _HTTP_FALLBACK if probe.transport == "http" else None
        work = [each for each in probe.conversation.work if each.repeat is None] if probe.conversation else []
        request = first_after(work, refusal.seq) if refusal else None
        if probe in fallbacks:
            message = "fell back to initialize after its probe was refused"
            yield Finding("pass", message, (probe, refusal, fallbacks[probe]), section)
        # A server that wants credentials for every request has not shown its era.
        elif request is None or request.refusal is None or request.status in (401, 403):
            message = "the client did not fall back, and nothing shows that it took the server for a stateless one"
            yield Finding("not-observable", message, (probe, refusal), section)
        elif other := _other_heeded_refusal(probe, heeded):
            message = (
                f"fell back to initialize after the error {_refusal_kind(other)} but not after "
                f"{_refusal_kind(probe)}, though the fallback must not depend on the code"
            )
            yield Finding("fail", message, (other.answer, fallbacks[other], refusal, request))
        else:
            message = f"sent a stateless {request} after its probe was refused, instead of falling back or stopping"
            yield Finding("warn", message, (probe, refusal, request, request.refusal), section)


def _refused_probes(index: JournalIndex) -> Iterator[ExchangeRecord]:
    for conversation in index.conversations:
        if probes := conversation.requests_by_method.get("server/discover"):
            # Only what follows its last success shows a server that will not speak statelessly.
            served = max((each.seq for each in conversation.requests if each.result is not None), default=0)
            yield from islice((each for each in probes if each.seq > served and _is_refused_probe(each)), 1)


def _fallback_after(index: JournalIndex, probe: ExchangeRecord) -> ExchangeRecord | None:
    # A probe need not name its client.
    candidates = index.initializes_by_client[probe.client] if probe.client.name else index.initializes
    initialize = first_after(candidates, probe.seq)
    return None if initialize is None or index.drive.has_reconnected(probe.seq, initialize.seq) else initialize


def _refusal_kind(probe: ExchangeRecord) -> str:
    return f"{probe.error.get('code')!s:.20}"


def _other_heeded_refusal(
    probe: ExchangeRecord, heeded: dict[tuple[ClientKey, str], ExchangeRecord]
) -> ExchangeRecord | None:
    """Return a probe on stdio that the same client fell back from, if it never did on this probe's error."""
    if probe.transport != "stdio" or not probe.client.name or (probe.client, _refusal_kind(probe)) in heeded:
        return None
    return next((each for each in heeded.values() if each.client == probe.client), None)


def _is_refused_probe(request: ExchangeRecord) -> bool:
    """Return whether it is a `server/discover` that was refused, or ignored, as an older server would."""
    status = request.status or 0
    if request.method != "server/discover" or request.cut or request.is_challenged or status >= 500 or status == 429:
        return False
    if request.error.get("code") not in _STATELESS_ERRORS:
        return True
    supported = as_strings(as_object(request.error.get("data")).get("supported"))
    return bool(supported) and set(supported) <= set(WITH_SESSIONS)
