"""What can be wrong with one message taken by itself: its envelope, its params, and the media types of its request."""

from functools import lru_cache

from simulator.checks.check import Finding, Verdict
from simulator.checks.sections import cite, revision_of
from simulator.checks.shapes import ERROR, gravest_mismatch, notification_shapes, request_shapes, shown
from simulator.journal.index import SESSION_HEADER, VERSION_HEADER, ExchangeRecord, as_object
from simulator.protocol.jsonrpc import flaw
from simulator.protocol.revisions import REVISIONS, Revision
from simulator.protocol.stateless import PROTOCOL_VERSION, meta_of

# It has no Streamable HTTP, and its text defers to JSON-RPC without a word on batches.
BEFORE_STREAMABLE_HTTP = "2024-11-05"
_MESSAGES = "basic/index#messages"
_SENDING = "basic/transports#sending-messages-to-the-server"
_LISTENING = "basic/transports#listening-for-messages-from-the-server"
_CONTENT_TYPE = "https://www.rfc-editor.org/rfc/rfc9110#section-8.3"
_JSON, _EVENTS = "application/json", "text/event-stream"


def judge_body(exchange: ExchangeRecord) -> Finding | None:
    """Return what is wrong with the message, or None if nothing is."""
    if exchange.type is None or exchange.verb not in (None, "POST"):
        return None
    if exchange.type == "batch":
        return _judge_batch(exchange)
    revision = revision_of(exchange)
    if exchange.type == "invalid" and (problem := _why_invalid(exchange)):
        return _accuse("fail", f"sent something that is not a message: {problem}", exchange, cite(revision, _MESSAGES))
    if exchange.method is not None:
        return _judge_call(exchange, revision)
    if "error" in exchange.message and (wrong := gravest_mismatch(exchange.message["error"], ERROR, "error")):
        message = f"sent a response in which {wrong.description}"
        return _accuse("fail", message, exchange, cite(revision, "basic/index#responses"))
    return None


def judge_media_types(exchange: ExchangeRecord) -> Finding | None:
    """Return what is wrong with the `Accept` or `Content-Type` of a Streamable HTTP request, or None."""
    headers = exchange.headers
    if exchange.transport != "http" or exchange.is_batch_member:
        return None
    # A GET with no header of MCP's may be a health check, and a POST that is no message may be anything.
    if exchange.verb == "GET" and (SESSION_HEADER in headers or VERSION_HEADER in headers):
        return _judge_accept(exchange, (_EVENTS,), _LISTENING)
    if exchange.verb == "POST" and exchange.type not in (None, "invalid"):
        if headers.get("content-type") == _JSON and not _verdict_on_accept(headers.get("accept"), (_JSON, _EVENTS)):
            return None
        accept, label = _judge_accept(exchange, (_JSON, _EVENTS), _SENDING), _judge_content_type(exchange)
        return label if label and (accept is None or accept.verdict == "warn") else accept
    return None


def _accuse(verdict: Verdict, message: str, exchange: ExchangeRecord, section: str) -> Finding:
    return Finding(verdict, message, (exchange, exchange.refusal), section, holds_for_any_sender=True)


def _why_invalid(exchange: ExchangeRecord) -> str | None:
    if exchange.entry.has_message:
        return flaw(exchange.entry.message)
    # Only the correct server's own refusal shows that it was not merely too large or too deep for the simulator.
    refusal = None if exchange.is_challenged else exchange.refusal
    return "it is not JSON" if refusal and not refusal.is_fault and refusal.refused != "limit" else None


def _judge_batch(batch: ExchangeRecord) -> Finding | None:
    members = batch.entry.message
    named = meta_of(as_object(as_object(members[0]).get("params"))).get(PROTOCOL_VERSION) if members else None
    revision = revision_of(batch) or REVISIONS.get(str(named))
    if not members:
        return _accuse("fail", "sent an empty array, where a message was expected", batch, cite(revision, _MESSAGES))
    if revision is None or revision.batches or revision.name == BEFORE_STREAMABLE_HTTP:
        return None
    message = f"sent a batch, though {revision.name} takes only one message at a time"
    return _accuse("fail", message, batch, cite(revision, _SENDING if batch.transport == "http" else _MESSAGES))


def _judge_call(exchange: ExchangeRecord, revision: Revision | None) -> Finding | None:
    """Judge a request or a notification by what its method is defined to be."""
    if revision is None and exchange.is_stateless:
        return None
    method, requests, notifications = exchange.method or "", request_shapes(revision), notification_shapes(revision)
    if exchange.is_request and method in notifications:
        message = f"sent {method} with the id {shown(exchange.message['id'])}, though a notification must have no id"
        return _accuse("fail", message, exchange, cite(revision, "basic/index#notifications"))
    if exchange.type == "notification" and method in requests:
        message = f"sent {exchange} with no id, though a request must have one"
        return _accuse("fail", message, exchange, cite(revision, "basic/index#requests"))
    shape = requests.get(method) or notifications.get(method)
    if shape is None or (wrong := gravest_mismatch(exchange.params, shape, "params")) is None:
        return None
    section = "basic/lifecycle#initialization" if method == "initialize" else "schema"
    verdict: Verdict = "warn" if wrong.is_needless_null else "fail"
    return _accuse(verdict, f"sent {exchange} in which {wrong.description}", exchange, cite(revision, section))


def _judge_accept(exchange: ExchangeRecord, needed: tuple[str, ...], section: str) -> Finding | None:
    accept = exchange.headers.get("accept")
    if (verdict := _verdict_on_accept(accept, needed)) is None:
        return None
    revision = revision_of(exchange)
    if revision is not None and revision.name == BEFORE_STREAMABLE_HTTP:
        verdict, revision = "warn", None
    elif revision is not None and revision.era == "stateless" and exchange.verb == "GET":
        return None
    sent = "no Accept header" if accept is None else f"Accept: {accept!s:.80}"
    message = f"sent {exchange} with {sent}, though Accept must list {' and '.join(needed)}"
    return _accuse(verdict, message, exchange, cite(revision, section))


@lru_cache(maxsize=32)
def _verdict_on_accept(accept: str | None, needed: tuple[str, ...]) -> Verdict | None:
    """Return None if it lists each type, and `warn` if a wildcard covers what it does not list."""
    listed = {_media_type(each) for each in (accept or "").split(",")}
    if not (unlisted := [each for each in needed if each not in listed]):
        return None
    is_covered = all(listed & {"*/*", f"{each.partition('/')[0]}/*"} for each in unlisted)
    return "warn" if is_covered else "fail"


def _judge_content_type(exchange: ExchangeRecord) -> Finding | None:
    label = exchange.headers.get("content-type")
    if label == _JSON or _media_type(label or "") == _JSON:
        return None
    if not label:
        message = f"sent {exchange} with no Content-Type, though its body is {_JSON}"
        return _accuse("warn", message, exchange, _CONTENT_TYPE)
    message = f"labelled the body of {exchange} as {label!s:.80}, though a JSON-RPC message is {_JSON}"
    revision = revision_of(exchange)
    if "json" in label.lower() or (revision is not None and revision.name == BEFORE_STREAMABLE_HTTP):
        return _accuse("warn", message, exchange, _CONTENT_TYPE)
    return _accuse("fail", message, exchange, cite(revision, _SENDING))


def _media_type(value: str) -> str:
    return value.partition(";")[0].strip().lower()
