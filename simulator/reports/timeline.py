"""A journal as lines of text."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from simulator.protocol.jsonrpc import Json, encode
from simulator.reports.terminal import harmless, paint

_LONGEST = 110


class Line(NamedTuple):
    mark: str
    text: str
    style: str


def describe(entry: Json) -> Line | None:
    """What an entry says, without its time, session or rule. None for one that is not worth a line."""
    kind = entry["kind"]
    if kind == "received":
        return Line("->", _received(entry), "cyan")
    if kind == "sent":
        return _sent(entry)
    if kind == "rule":
        return Line("!!", "fires" if entry.get("occurrence", 1) == 1 else f"fires ({entry['occurrence']})", "yellow")
    if kind == "step":
        return Line("!!", f"{entry['step']}: {entry['effect']}", "yellow")
    if kind == "skipped":
        return Line("??", f"{entry['step'] or 'the rule'} is skipped: {entry['reason']}", "magenta")
    if kind in ("unsent", "turned_away"):
        what = f"not sent, {_message(entry)}" if kind == "unsent" else f"turned away, {_received(entry)}"
        return Line(" x", f"{what}: {entry['reason']}", "yellow")
    if kind == "error":
        return Line("**", f"SIMULATOR ERROR {entry['error']}", "bold red")
    text = _happening(entry)
    return None if text is None else Line(" *", text, "yellow" if "rule" in entry else "dim")


def describe_routine(entry: Json) -> Line:
    """For an entry that `describe` leaves out."""
    match entry["kind"]:
        case "sent":
            return Line("<-", f"HTTP {entry['status']}" if "status" in entry else "an event with no data", "dim")
        case "execution":
            return Line(" *", f"the work of {entry['name']} is done", "dim")
    return Line(" *", f"{entry['kind']} {entry.get('event', '')}".strip(), "dim")


def timeline_line(entry: Json, *, colour: bool = False, with_server: bool = False) -> str | None:
    line = describe(entry)
    return None if line is None else _with_margin(entry, line, colour, with_server)


def evidence_line(entry: Json, *, colour: bool = False) -> str:
    """A routine entry gets its line too, when a verdict rests on it."""
    return _with_margin(entry, describe(entry) or describe_routine(entry), colour, with_server=False)


def _with_margin(entry: Json, line: Line, colour: bool, with_server: bool) -> str:
    who = f"s{entry['session']}" if "session" in entry else ""
    server = f"{harmless(entry['server'])} " if with_server else ""
    margin = paint(f"{entry['time']:9.3f} {server}{who:<3}", "dim", colour)
    rule = paint(f"  [{harmless(entry['rule'])}]", "bold yellow", colour) if "rule" in entry else ""
    return f"{margin} {paint(f'{line.mark} {harmless(line.text, 2 * _LONGEST)}', line.style, colour)}{rule}"


def plain_timeline(entries: Iterable[Json]) -> str:
    return "\n".join(line for entry in entries if (line := timeline_line(entry)))


def _short(value: Any, longest: int = 60) -> str:
    return harmless(value if isinstance(value, str) else encode(value).decode(), longest)


def _received(entry: Json) -> str:
    if "type" in entry:
        return _message(entry)
    resumes = entry.get("headers", {}).get("last-event-id")
    return f"{entry.get('verb', '')} {entry.get('path', '')}" + (f" resuming after {resumes}" if resumes else "")


def _sent(entry: Json) -> Line | None:
    status, message = entry.get("status"), entry.get("message")
    if "type" in entry:
        text = _message(entry) + (f" x{entry['times']}" if "times" in entry else "")
        text = f"stderr: {text}" if entry.get("channel") == "stderr" else text
    elif "rule" not in entry and (status is None or status < 300):
        return None
    else:
        text = (
            "" if status else f"an event with no data{', and retry ' + str(entry['retry']) if 'retry' in entry else ''}"
        )
    if status and (status != 200 or not text):
        text = f"HTTP {status} {text}".strip()
    has_failed = (status or 0) >= 400 or (isinstance(message, dict) and "error" in message)
    return Line("<-", text, "red" if has_failed else "yellow" if "rule" in entry else "green")


def _message(entry: Json) -> str:
    message = entry.get("message")
    if entry.get("type") == "batch":
        return f"a batch of {len(message or ())}"
    if entry.get("type", "invalid") == "invalid" or not isinstance(message, dict):
        return _short(entry.get("raw", message if "message" in entry else "nothing"), _LONGEST)
    number = f"#{_short(message['id'], 20)} " if "id" in message else ""
    if "method" in message:
        return f"{number}{_short(message['method'])} {_subject(entry, message.get('params') or {})}".rstrip()
    if "error" in message:
        error = message["error"] if isinstance(message["error"], dict) else {"message": message["error"]}
        return f"{number}error {_short(error.get('code', ''))} {_short(error.get('message', ''), 80)}"
    return number + _result(message["result"])


def _subject(entry: Json, params: Json) -> str:
    if isinstance(client := params.get("clientInfo"), dict):
        return f"{_short(params.get('protocolVersion'))} from {_short(client.get('name'))}"
    arguments = params.get("arguments")
    return _short(entry.get("name", "")) + (f" {_short(arguments)}" if arguments else "")


def _result(result: Any) -> str:
    if not isinstance(result, dict):
        return _short(result)
    if isinstance(capabilities := result.get("capabilities"), dict):
        return f"{_short(result.get('protocolVersion', 'discovery'))} offering {', '.join(capabilities) or 'nothing'}"
    if result.get("resultType") == "input_required":
        return "input required"
    for key in ("tools", "resources", "resourceTemplates", "prompts"):
        if isinstance(items := result.get(key), list):
            names = [str(item.get("name")) for item in items[:6] if isinstance(item, dict)]
            return f"{len(items)} {key}: {_short(', '.join(names), 80)}" + (" (more)" if "nextCursor" in result else "")
    blocks = result.get("content", result.get("contents"))
    text = blocks[0].get("text") if isinstance(blocks, list) and blocks and isinstance(blocks[0], dict) else None
    return ("tool error" if result.get("isError") else "ok") + (f" {_short(text)}" if text else "")


def _happening(entry: Json) -> str | None:
    event = str(entry.get("event", "")).replace("_", " ")
    match entry["kind"]:
        case "start":
            return "; ".join([f"started with {entry['profile']}, seed {entry['seed']}", *entry.get("notes", ())])
        case "session" if event != "opened":
            return f"session {event} ({entry['cause']})"
        case "stream":
            return f"event stream {event}" + (f" by the {entry['by']}" if "by" in entry else "")
        case "subscription":
            return f"subscription {event}: {', '.join(entry['uris'])}"
        case "cancelled":
            return f"{entry.get('method')} cancelled: {entry['cause']}"
        case "disconnected":
            return f"the client hung up on {entry.get('method', 'its request')}"
        case "process":
            return f"process {entry['process']}: {event}" + (f" with {entry['status']}" if "status" in entry else "")
        case "listener":
            return f"the server is {event}" + (f"; connections are {entry['connections']}" if event == "down" else "")
        case "clock":
            return f"the clock moves on by {entry['by']}"
        case "truncated":
            return f"{entry['dropped']} earlier entries are no longer in memory"
    return None


def unfired_lines(unfired: dict[str, str]) -> list[str]:
    return [f"the rule `{harmless(name)}` never fired: {harmless(reason)}" for name, reason in unfired.items()]
