"""One HTTP response. Its status, headers and form stay undecided until its first byte."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, Protocol

from simulator import limits
from simulator.journal.entries import Sent
from simulator.journal.origin import NO_CLIENT, Origin
from simulator.output.channel import Channel, How, Output, Piece, Watched
from simulator.output.framing import Framing, over_several_lines
from simulator.output.outgoing import Outgoing
from simulator.output.replay import ReplayLog, Stream
from simulator.output.wire import HeaderList, HttpWire
from simulator.profile.values import MILLISECOND, RepeatedHeader
from simulator.protocol import sse

_EVENT_STREAM = {"content-type": "text/event-stream", "cache-control": "no-store", "x-accel-buffering": "no"}
_JSON: HeaderList = (("content-type", "application/json"),)
_TEXT: HeaderList = (("content-type", "text/plain; charset=utf-8"),)
_WINDOW_BITS = {"gzip": 31, "deflate": 15}


class HttpSession(Protocol):
    """What a response needs to know of the Streamable HTTP session that its request belongs to."""

    def id_to_announce(self, *, before_reply: bool) -> str | None:
        """Return the id for the response to `initialize`, if it is to carry one."""

    @property
    def is_resumable(self) -> bool:
        """Whether events get ids, and are kept for a client that resumes."""

    @property
    def primes_streams(self) -> bool:
        """Whether a reply's stream opens with an event that has an id and no data."""

    @property
    def retry(self) -> int | None:
        """The delay that a priming event asks for, in nanoseconds."""

    def replay_log(self) -> ReplayLog["HttpChannel"] | None:
        """Return the log of its events, or None if it is not live."""


class HttpChannel(Channel):
    wire: HttpWire
    # How many delayed messages its stream stays open for, and whether it would have ended but for them.
    _expected = 0
    _is_end_due = False

    def __init__(self, output: Output, wire: HttpWire, origin: Origin, verb: str) -> None:
        Channel.__init__(self, output, wire, "reply")
        self.origin = origin
        self.is_post = verb == "POST"
        self.session: HttpSession | None = None
        # True once its head has gone out.
        self.is_started = False
        # What a rule has asked for ahead of the first byte. A header whose value is None is left out.
        self.status: int | None = None
        self.headers: dict[str, str | None] | None = None
        self.framing: Framing | None = None
        # Set where its events can be resumed.
        self.stream: Stream[HttpChannel] | None = None
        self._compressor: Any = None

    def add_headers(self, headers: dict[str, str | None]) -> None:
        self.headers = (self.headers or {}) | headers

    def add_default_headers(self, headers: dict[str, str]) -> None:
        """Add headers, but leave in force whatever a rule has said of the same names."""
        self.headers = {**headers, **(self.headers or {})}

    def respond(self, status: int, out: Outgoing, is_json: bool = True) -> None:
        """Send a whole response, with the payload as its body."""
        if self.refuses(out):
            return
        self.is_started = True
        status, payload, framing = self.status or status, out.payload, out.framing
        if status == 204 or status == 304:
            payload, framing = b"", None
        headers = (_JSON if is_json else _TEXT) if payload else ()
        if self.origin.method == "initialize":
            self._name_session(before_reply=False)
        if framing is not None:
            self._respond_in_pieces(status, dict(headers), out, framing)
            return
        if self.headers is None:
            self.record(out, status)
        else:
            headers = self._head(dict(headers))
            self.record(out, status, self._redacted(headers))
        self.wire.respond(status, headers, payload)
        self.state = "closed"
        # Breaks two reference cycles, so that a finished call leaves no work for the garbage collector.
        self.wire.listener, self.origin = None, NO_CLIENT
        if self.on_closed is not None:
            self._announce_closed()

    def _respond_in_pieces(self, status: int, defaults: dict[str, str], out: Outgoing, framing: Framing) -> None:
        payload = framing.spoiled(out.payload)
        size = max(len(payload), framing.pad)
        pieces: Iterable[bytes | int] = framing.padded(payload)
        headers = self._head(defaults | self._start_compressing(framing, size))
        length: int | None = size
        if self._compressor is not None:
            # Compressing a huge body takes seconds, so it is done on the way out, with no length given.
            pieces, length = _compressed(self._compressor, framing.padded(payload), zlib.Z_FINISH), None
            if size <= limits.MIB:
                whole = b"".join(piece for piece in pieces if isinstance(piece, bytes))
                pieces, size, length = [whole], len(whole), len(whole)
            self._compressor = None
        self.record(out, status, self._redacted(headers))
        self.wire.start(status, headers, length)
        self.emit_later(framing.paced(pieces, size), len(payload))
        self.close("clean" if framing.cut is None else framing.then, out.rule, connection=framing.cut is not None)

    def open_stream(self, rule: str | None = None, *, prime: bool = True) -> None:
        """Send the head of an event stream, unless something has gone out already."""
        if self.is_started or self.state != "open":
            return
        self.is_started = True
        if self.origin.method == "initialize":
            self._name_session(before_reply=True)
        headers = self._head(_EVENT_STREAM | self._start_compressing(self.framing, None))
        self.record(Outgoing(b"", self.origin, rule), self.status or 200, self._redacted(headers))
        self.wire.start(self.status or 200, headers, None)
        session = self.session
        if self.is_post and session is not None and session.is_resumable and (log := session.replay_log()):
            self.stream = log.new_reply_stream()
            self.stream.channel = self
            if prime and session.primes_streams:
                self.prime(session.retry, rule)

    def _name_session(self, *, before_reply: bool) -> None:
        if self.session is not None and (session_id := self.session.id_to_announce(before_reply=before_reply)):
            self.add_default_headers({"mcp-session-id": session_id})

    @property
    def _is_logged(self) -> bool:
        return self.session is not None and self.session.is_resumable

    @property
    def current(self) -> "HttpChannel":
        """This response, or the one that has resumed its stream."""
        return self.stream.channel if self.state == "closed" and self.stream and self.stream.channel else self

    def prime(self, retry: int | None, rule: str | None) -> None:
        """Send an event with no data, which gives the client an id to resume from."""
        if self.state == "open":
            event_id = self.stream.log.add(self.stream, None) if self.stream and self._is_logged else None
            retry_ms = None if retry is None else retry // MILLISECOND
            self.output.journal.write(Sent(channel=self.name, event_id=event_id, retry=retry_ms), self.origin, rule)
            self._emit_event(sse.event_head(None, event_id, retry_ms), Outgoing(b"", self.origin), self.framing)

    def send(self, out: Outgoing) -> bool:
        is_message = out.event == "message" and not out.is_bare
        self.open_stream(out.rule, prime=is_message)
        if self.stream is None or not is_message:
            return self.send_event(out, None)
        # Logged whether or not anyone is there: a client that resumes must get it.
        event_id = self.stream.log.add(self.stream, _copy_for_replay(out)) if self._is_logged else None
        return self.current.send_event(out, event_id)

    def send_event(self, out: Outgoing, event_id: str | None) -> bool:
        if self.refuses(out):
            return False
        self.record(out, event_id=event_id)
        self._emit_event(sse.event_head(out.event, event_id), out, out.framing or self.framing)
        if isinstance(out, Watched):
            out.after_sent(self)
        return True

    def expect_more(self, rule: str) -> None:
        """Make the response a stream, which `finish_stream` leaves open until a matching `expect_less`."""
        self.open_stream(rule)
        self._expected += 1

    def expect_less(self) -> None:
        self._expected -= 1
        if self._is_end_due:
            self.finish_stream()

    def finish_stream(self, *, at_once: bool = False) -> None:
        """End the reply's stream, on this response or on the one that resumed it, once nothing more is expected."""
        if self._expected and not at_once:
            self._is_end_due = True
            return
        if self.stream is not None:
            self.stream.is_finished = True
        if self.current.state == "open":
            self.current.close("clean", None)

    def close(self, how: How, rule: str | None, *, connection: bool = False) -> None:
        if how == "silent" and connection:
            self.output.muted_by = rule
            self.wire.mute_connection()
        if how == "clean" and not connection and self.state == "open":
            self.open_stream(rule, prime=False)
            if self._compressor is not None:
                self.emit_later(self._last_compressed())
        super().close(how, rule, connection=connection)

    def _head(self, defaults: dict[str, str]) -> HeaderList:
        merged = defaults | (self.headers or {})
        # A value may hold a client's text, which must not be able to start a header of its own.
        return tuple((name, _one_line(each)) for name, value in merged.items() for each in _values_of(value))

    def _start_compressing(self, framing: Framing | None, size: int | None) -> dict[str, str]:
        if framing is None or framing.compress is None or (size is not None and size <= framing.compress_above):
            return {}
        self._compressor = zlib.compressobj(wbits=_WINDOW_BITS[framing.compress])
        return {"content-encoding": framing.compress}

    def _emit_event(self, head: bytes, out: Outgoing, framing: Framing | None) -> None:
        if framing is None and self._compressor is None:
            self.emit(out.payload if out.is_bare else b"%sdata: %s\n\n" % (head, sse.data_lines(out.payload)))
            return
        framing = framing or Framing()
        payload, opening, ending = framing.spoiled(out.payload), b"", b""
        if not out.is_bare:
            payload = sse.data_lines(over_several_lines(payload) if framing.multiline else payload)
            opening = (b": comment\n" if framing.comments else b"") + head + b"data: "
            ending = b"\n: comment\n\n" if framing.comments else b"\n\n"
        opening, payload, ending = (part.replace(b"\n", framing.line_end) for part in (opening, payload, ending))
        if not out.payload:
            framing = replace(framing, pad=0, cut=None)
        plain = chain([opening], framing.padded(payload), [ending])
        pieces = _compressed(self._compressor, plain, zlib.Z_SYNC_FLUSH) if self._compressor else plain
        size = len(opening) + max(len(payload), framing.pad) + len(ending)
        self.emit_later(framing.paced(pieces, size), len(payload))
        if framing.cut is not None:
            self.close(framing.then, out.rule, connection=True)

    def _redacted(self, headers: HeaderList) -> dict[str, str]:
        joined: dict[str, str] = {}
        for name, value in headers:
            joined[name] = f"{joined[name]}, {value}" if name in joined else value
        return self.output.journal.redactor.headers(joined)

    def _announce_closed(self) -> None:
        # The replay log outlives the response, and must not keep its whole request alive.
        self.origin = NO_CLIENT
        super()._announce_closed()

    def _last_compressed(self) -> Iterator[Piece]:
        yield self._compressor.flush()


def _compressed(compressor: Any, pieces: Iterable[bytes], flush: int) -> Iterator[bytes | int]:
    for count, piece in enumerate(pieces, 1):
        yield compressor.compress(piece)
        if count % 8 == 0:
            # Lets other work have a turn: padding compresses so well that congestion never would.
            yield 0
    yield compressor.flush(flush)


def _copy_for_replay(out: Outgoing) -> Outgoing:
    """Copy the payload without its framing faults, and without a reference that would keep its exchange alive."""
    alterations = out.alterations and out.alterations._replace(spoiled=None, slowed=None)
    return Outgoing(out.payload, out.origin.detached(), out.rule, replayed=True, alterations=alterations)


def _values_of(header: str | None) -> tuple[str, ...]:
    return () if header is None else header.values if isinstance(header, RepeatedHeader) else (header,)


def _one_line(value: str) -> str:
    return value if value.isprintable() else "".join(char if char.isprintable() else " " for char in value)
