"""The check on answering the server's pings."""

from collections.abc import Iterator

from simulator.checks.check import NO_REAL_CLOCK, WITH_SESSIONS, Finding, check
from simulator.checks.questions import ServerRequest, may_be_unread, seconds_stayed, server_requests
from simulator.checks.shapes import shown
from simulator.checks.siblings import Siblings
from simulator.journal.entries import Sent
from simulator.journal.index import ExchangeRecord, JournalIndex

# Any result may have these, and still be empty.
_ENVELOPE_FIELDS = {"_meta", "resultType"}


@check(
    "answers-pings",
    "running",
    "MUST",
    WITH_SESSIONS,
    "2025-11-25/basic/utilities/ping#behavior-requirements",
    fix="Answer every ping with an empty result. The server's request ids are its own, and may equal yours.",
    unmet="the server sent no ping",
)
def answers_pings(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Answers each `ping` with an empty result."""
    for ping in server_requests(index):
        if ping.entry.method != "ping":
            continue
        if ping.is_in_doubt:
            yield Finding("not-observable", "no well-formed response can be tied to a ping", (ping.entry,))
        elif ping.response is not None:
            yield _judge_answer(ping.entry, ping.response)
        else:
            yield _judge_silence(index, ping)


def _judge_answer(ping: Sent, response: ExchangeRecord) -> Finding:
    result = response.message.get("result")
    if isinstance(result, dict) and result.keys() <= _ENVELOPE_FIELDS:
        return Finding("pass", "answered the server's pings", (ping, response))
    if ping.patched and "result" not in response.message:
        return Finding("not-observable", "refused a ping that a rule had edited", (ping, response))
    given = shown(result) if "result" in response.message else "an error"
    return Finding("fail", f"answered a ping with {given}, though the answer must be an empty result", (ping, response))


def _judge_silence(index: JournalIndex, ping: ServerRequest) -> Finding:
    seconds, channel_end = seconds_stayed(index, ping)
    if may_be_unread(index, ping):
        return Finding("not-observable", "a ping, or the answer to it, may not have arrived", (ping.entry,))
    if index.is_later(seconds, 0) and ping.session.initialize is not None:
        message = f"left a ping unanswered for {seconds:.1f}s, though it must be answered promptly"
        return Finding("fail", message, (ping.entry, channel_end))
    message = "the connection ended too soon after a ping to expect an answer" if index.is_timed else NO_REAL_CLOCK
    return Finding("not-observable", message, (ping.entry,))
