"""The check on how a client ends a process or a session."""

from collections.abc import Iterator

from simulator.checks.check import EVERY_REVISION, Finding, check
from simulator.checks.headers import SESSION_MANAGEMENT
from simulator.checks.siblings import Siblings
from simulator.journal.entries import StreamEvent
from simulator.journal.index import PATIENCE_SECONDS, ConversationRecord, JournalIndex, PipeRecord

# How long a client may leave a process running that will not stop.
_SHUTDOWN_SECONDS = 5
_STATELESS_SHUTDOWN = "2026-07-28/basic/transports/stdio#shutdown"
_STDIO_FIX = "Close stdin, wait, then send SIGTERM, and then SIGKILL."
_HTTP_FIX = "On closing, send DELETE with the session's id."


@check(
    "shuts-down-cleanly",
    "running",
    "SHOULD",
    EVERY_REVISION,
    "2025-11-25/basic/lifecycle#shutdown",
    fix="On stdio close stdin, wait, then send SIGTERM, then SIGKILL. On HTTP, DELETE the session.",
    unmet="the client closed no process or session",
)
def shuts_down_cleanly(index: JournalIndex, _: Siblings) -> Iterator[Finding]:
    """Closes stdin before it signals, ends a process that lingers, and deletes its HTTP session."""
    for pipe in index.pipes:
        yield from _judge_end_of_process(index, pipe)
    for session in index.sessions:
        if session.client.transport == "sse" and session.ended and session.ended.cause == "disconnected":
            if session.loss is None:
                yield Finding("pass", "closed its event stream", (session.ended,))
        elif session.session_id and session.work and session.loss is None:
            yield from _judge_end_of_session(index, session)


def _judge_end_of_process(index: JournalIndex, pipe: PipeRecord) -> Iterator[Finding]:
    closed, exited = pipe.events.get("stdin_closed"), pipe.events.get("exited")
    signalled = pipe.events.get("sigterm") or pipe.events.get("killed")
    section = _STATELESS_SHUTDOWN if pipe.stateless and not pipe.session else None
    if signalled is not None and closed is None:
        # A process that was only probed, or never answered, holds nothing that a signal could harm.
        if any(each.result is not None and each.method != "server/discover" for each in pipe.exchanges):
            how = "sent SIGTERM" if signalled.event == "sigterm" else "killed the process"
            message = f"{how} with stdin still open, though it should first close stdin and wait"
            yield Finding("warn", message, (signalled,), section, fix=_STDIO_FIX)
    elif closed is not None:
        last = pipe.events.get("sigterm", closed)
        if exited is not None and index.is_later(exited.time, last.time, _SHUTDOWN_SECONDS):
            message = (
                f"left the process running for {exited.time - last.time:.0f}s, though it should have forced it to end"
            )
            yield Finding("warn", message, (closed, signalled, exited), section, fix=_STDIO_FIX)
        elif exited or signalled:
            yield Finding(
                "pass",
                "closed stdin first, and the process ended",
                (closed, signalled, exited),
                section,
                fix=_STDIO_FIX,
            )
        else:
            yield Finding("not-observable", "the process was still running when the journal ended", (closed,))


def _judge_end_of_session(index: JournalIndex, session: ConversationRecord) -> Iterator[Finding]:
    deletions = (each for each in session.exchanges if each.verb == "DELETE" and not each.is_challenged)
    if session.deletion is not None and (deletion := next(deletions, None)):
        yield Finding("pass", f"deleted {session}", (deletion,), SESSION_MANAGEMENT, fix=_HTTP_FIX)
        return
    if (final := session.deletion or session.exchanges[-1]).is_challenged:
        yield Finding("not-observable", f"the client had no token with which to delete {session}", (final, final.head))
        return
    last = session.channel_ends[-1] if session.channel_ends else None
    if (
        session.ended
        or not isinstance(last, StreamEvent)
        or last.by != "client"
        or last.seq < session.exchanges[-1].seq
    ):
        return
    if index.stop is not None or index.is_later(index.end_time, last.time, PATIENCE_SECONDS):
        message = f"left {session} open on the server, though it should have ended it with a DELETE"
        yield Finding("warn", message, (last,), SESSION_MANAGEMENT, fix=_HTTP_FIX)
    else:
        yield Finding("not-observable", f"the client has closed its stream, and may yet delete {session}", (last,))
