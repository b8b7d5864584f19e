"""Carries what an upstream does wrong to its clients as it would have reached them, under the upstream's name."""

from collections.abc import Callable
from dataclasses import dataclass

from simulator.backend.interface import Inbound
from simulator.engine.backend_calls import BackendCalls
from simulator.engine.context import RuleContext
from simulator.engine.messenger import Messenger
from simulator.engine.peers import Process, Session
from simulator.engine.pipes import Pipes
from simulator.journal.entries import UPSTREAM, UpstreamEvent, UpstreamEventName
from simulator.journal.store import Journal
from simulator.output.outgoing import Outgoing
from simulator.scheduling.scheduler import Pause, Scheduler, Work

_LONGEST_DETAIL = 2000


@dataclass(eq=False, repr=False)
class MishapDependencies:
    journal: Journal
    scheduler: Scheduler
    calls: BackendCalls
    pipes: Pipes
    messenger: Messenger


class ConversationMishaps:
    """Implements `Mishaps` for one session, or for the traffic that has none."""

    def __init__(self, parts: MishapDependencies, session: Session | None, lose: Callable[[str], None]) -> None:
        self._parts = parts
        self._session = session
        self._lose = lose

    def note(self, event: UpstreamEventName, detail: str, related: Inbound | None = None) -> None:
        origin = RuleContext.of(self._session)
        if related is not None:
            origin.transport, origin.exchange_number, origin.method = related.transport, related.number, related.method
        self._parts.journal.write(UpstreamEvent(event=event, detail=detail[:_LONGEST_DETAIL]), origin, UPSTREAM)

    def sent_rubbish(self, data: bytes, related: Inbound | None) -> None:
        parts, session = self._parts, self._session
        call = None if related is None else parts.calls.by_number.get(related.number)
        if call is not None and not call.exchange.plan.is_withheld:
            call.exchange.responder.acknowledge_before_waiting(None)
            call.exchange.responder.channel.send(Outgoing(data, call.exchange, UPSTREAM))
        elif call is None and session is not None and not session.is_over:
            parts.messenger.send_to(session, Outgoing(data, RuleContext.of(session), UPSTREAM))
        elif call is None and (processes := self._processes()):
            for process in processes:
                process.channel.send(Outgoing(data, RuleContext.of(None, process), UPSTREAM))
        else:
            parts.messenger.record_unsent(Outgoing(data, RuleContext.of(session), UPSTREAM), "no client could take it")

    def wrote_stderr(self, line: bytes) -> None:
        if not (processes := self._processes()):
            self.note("stderr", line.decode(errors="replace"))
        for process in processes:
            process.stderr.send(Outgoing(line, RuleContext.of(self._session, process), UPSTREAM))

    def exited(self, status: int | None) -> None:
        cause = "it closed its stdout" if status is None else f"it exited with status {status}"
        if status is not None and status < 0:
            cause, status = f"it was ended by signal {-status}", 128 - status
        self.note("exited", cause)
        for process in self._processes():
            self._parts.pipes.exit(process, 1 if status is None else status, UPSTREAM)
        self._close_event_streams(is_clean=False)
        self._lose(cause)

    def cut_event_stream(self, *, is_clean: bool) -> None:
        self.note("cut", "it ended its event stream")
        self._close_event_streams(is_clean=is_clean)

    def later(self, delay: int, action: Callable[[], None]) -> None:
        def work() -> Work[None]:
            yield Pause(duration=delay)
            action()

        self._parts.scheduler.spawn(work())

    def _close_event_streams(self, *, is_clean: bool) -> None:
        session = self._session
        for stream in session.streams if session is not None and session.pipe is None else ():
            stream.is_closed_cleanly = is_clean
            stream.close("clean", UPSTREAM, connection=not is_clean)

    def _processes(self) -> list[Process]:
        """Return the stdio launches whose server this conversation's process stands for."""
        if (session := self._session) is not None:
            return [session.pipe] if isinstance(session.pipe, Process) and not session.is_over else []
        launches = (each for each in self._parts.pipes if isinstance(each, Process))
        return [each for each in launches if each.session is None and each.opening is None]
