"""Makes a profile of a capture: tidy it, remove its secrets, write it down, and check that by replaying the capture."""

import re
from dataclasses import dataclass
from typing import Any

from simulator.catalogue.loading import load_profile
from simulator.journal.redaction import REDACTED_NUMBER
from simulator.profile.located import ProfileError
from simulator.profile.profile import Profile
from simulator.profile.results import PLACEHOLDER
from simulator.protocol.jsonrpc import Json, encode
from simulator.recording.calls import gather_calls
from simulator.recording.capture import LISTS, OPENING_METHODS, Capture, CaptureError, Request
from simulator.recording.differences import Difference, add_corrections, difference
from simulator.recording.drive import drive_of
from simulator.recording.faults import add_fault_rules
from simulator.recording.identity import add_handshake_rules, lists_never_seen, server_settings
from simulator.recording.offers import Offers
from simulator.recording.replay import replay
from simulator.recording.rules import Rules
from simulator.recording.secrets import Secrets
from simulator.recording.steps import MOST_MESSAGES_PER_REQUEST
from simulator.recording.thinning import thin
from simulator.recording.tidying import tidy
from simulator.recording.yaml_text import comment_text, profile_text

_FILE_NAME = "recording.yaml"
_MOST_SHOWN = 20
_LONGEST_LINE = 600
# Of the replies that are left out, only those with one of these are worth a search. There may be 100 MB of them.
_CLUE = re.compile(rb"token|secret|password|api.?key")


@dataclass(frozen=True)
class Recording:
    text: str
    document: Json
    notes: list[str]
    # How many requests were replayed, and how those differed that did.
    replayed: int
    differences: list[str]
    secrets_removed: int


def convert(capture: Capture, secrets: Secrets, *, lists_only: bool = False) -> Recording:
    """Raise CaptureError if there is nothing to write, or if a secret would be written."""
    # Tidying takes the answers to questions out of a stateless call.
    for request in capture.requests:
        if answers := request.params.get("inputResponses"):
            secrets.learn_from_data(answers)
    captured = list(capture.requests)
    tidy(capture)
    if lists_only:
        _keep_only_lists(capture)
    _require_replies(capture)
    thin(capture)
    kept = set(capture.requests)
    _learn_from_left_out([each for each in captured if each not in kept], secrets)
    _remove_secrets(capture, secrets)
    document, rules = _first_draft(capture, lists_only=lists_only)
    text, differences = _check(document, rules, capture)
    if add_corrections(capture, differences, rules):
        text, differences = _check(document, rules, capture)
    notes = _at_most([*capture.notes, *_notes_on_gaps(capture, lists_only=lists_only)])
    different = _at_most(list(map(str, differences)))
    notes, different = fit_to_show(notes, secrets), fit_to_show(different, secrets)
    comments = [*(f"Note: {each}" for each in notes), *(f"Differs from the capture: {each}" for each in different)]
    text = comment_text(comments) + text
    if (source := secrets.source_of_one_in(text)) is not None:
        raise CaptureError(f"would leave a secret in the profile, from {source}, so nothing is written")
    replayed = sum(each.response.ending != "unknown" for each in capture.requests)
    return Recording(text, _whole(document, rules), notes, replayed, different, len(set(PLACEHOLDER.findall(text))))


def fit_to_show(lines: list[str], secrets: Secrets) -> list[str]:
    """Remove the secrets from lines for people, and only then shorten them: part of a secret would not be found."""
    cleaned = secrets.remover_for(lines).cleaned(lines)
    short = (re.sub(r"(?<!\S)(\S{80})\S{4,}", r"\1...", each) for each in cleaned)
    return [each if len(each) <= _LONGEST_LINE else f"{each[:_LONGEST_LINE]}..." for each in short]


def _learn_from_left_out(requests: list[Request], secrets: Secrets) -> None:
    """A secret that only these name may have a copy in what is kept, or in a note."""
    for request in requests:
        params, reply = request.params, request.response.reply
        secrets.learn_from_data(params.get("arguments") or params.get("uri"))
        if request.method == "tools/call" and _CLUE.search(encode(reply).lower()):
            secrets.learn_from_data(reply)


def _keep_only_lists(capture: Capture) -> None:
    answered = [each for each in capture.requests if each.is_answered and each.method in (*OPENING_METHODS, *LISTS)]
    capture.other_lists[:0] = answered
    capture.requests, capture.unprompted = [], {}


def _require_replies(capture: Capture) -> None:
    if capture.other_lists or any(each.is_answered or each.has_failed for each in capture.requests if each.message):
        return
    if not capture.requests:
        raise CaptureError("holds no request that reached the server, and no list")
    raise CaptureError(
        "has the client's requests, but none of the replies; save it with content once its streams have ended, "
        "or use `mcp-simulator record`"
    )


def _remove_secrets(capture: Capture, secrets: Secrets) -> None:
    """Hide what has a secret's name, and then every other copy of the values that were found that way."""
    requests = [*capture.requests, *capture.other_lists]
    parts = [secrets.learn_from_data(_wire_parts(each)) for each in requests]
    secrets.learn_from_blobs(parts)
    remover = secrets.remover_for(parts)
    for request, part in zip(requests, parts, strict=True):
        response = request.response
        request.message, reply, response.before, response.body, response.headers = remover.cleaned(part)
        response.reply = reply and {k: v if k == "id" else _with_numbers_as_numbers(v) for k, v in reply.items()}


def _wire_parts(request: Request) -> list[Any]:
    response = request.response
    return [
        request.message,
        response.reply,
        response.before,
        response.body,
        response.headers if request.has_failed else {},
    ]


def _is_hidden_number(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(REDACTED_NUMBER) and PLACEHOLDER.fullmatch(value) is not None


def _with_numbers_as_numbers(value: Any) -> Any:
    """Put 0 for each secret number, where a schema would refuse a placeholder."""
    if isinstance(value, dict):
        return {key: _with_numbers_as_numbers(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_with_numbers_as_numbers(child) for child in value]
    return 0 if _is_hidden_number(value) else value


def _first_draft(capture: Capture, *, lists_only: bool) -> tuple[Json, Rules]:
    rules, server = Rules(capture), server_settings(capture)
    offers = Offers(capture, gather_calls(capture), has_results=not lists_only)
    # Changes go first, since a fault may settle the same request.
    add_handshake_rules(capture, rules)
    offers.add_change_rules(rules)
    add_fault_rules(capture, rules)
    sections = offers.sections()
    document = {
        "summary": f"{'The lists' if lists_only else 'A recording'} of {server.get('name', 'a server')}.",
        "extends": [],
        "server": server | ({"unrecorded": "fake"} if lists_only else {}),
        **sections,
        "drive": drive_of(capture) or ["connect", *({"list": section} for section in sections)],
    }
    return document, rules


def _whole(document: Json, rules: Rules) -> Json:
    """Return the document with its rules, which go ahead of the definitions as the part that people look for."""
    if not (written := rules.written()):
        return document
    head = {key: document[key] for key in ("summary", "extends", "server")}
    if all(each.get("optional") for each in written):
        # Or a rule for HTTP that nobody needs would bar the profile from stdio.
        head["transports"] = ["stdio", "http", "sse"]
    return head | {"rules": written} | document


def _check(document: Json, rules: Rules, capture: Capture) -> tuple[str, list[Difference]]:
    """Return the profile's text, and how a server that loads that very text differs from the capture."""
    text = profile_text(_whole(document, rules))
    replayed = replay(_loaded(text), capture)
    return text, [found for request, response in replayed if (found := difference(request, response))]


def _loaded(text: str) -> Profile:
    try:
        profile = load_profile(_FILE_NAME, files_allowed=False, sent_files={_FILE_NAME: text})
        _ = profile.drive
    except ProfileError as error:
        raise CaptureError(f"makes a profile that does not load: {error.cause}") from None
    return profile


def _notes_on_gaps(capture: Capture, *, lists_only: bool) -> list[str]:
    requests = capture.requests
    notes = ["no call is recorded, so calls get made-up data"] if lists_only else []
    if unseen := lists_never_seen(capture):
        notes.append(f"the capture has no reply to {', '.join(unseen)}, so the profile lists only what was called")
    for what, times in capture.unprompted.items():
        notes.append(f"not expressed: {what}, sent {'once' if times == 1 else f'{times:,} times'} outside a request")
    if any(each.response.status in (401, 403) and "www-authenticate" in each.response.headers for each in requests):
        notes.append("a challenge is replayed, but not its sign-in; add `-p oauth` for a client that signs in again")
    if any(len(each.response.before) > MOST_MESSAGES_PER_REQUEST for each in requests):
        notes.append(f"not expressed: any message past the first {MOST_MESSAGES_PER_REQUEST} ahead of one reply")
    return notes


def _at_most(lines: list[str]) -> list[str]:
    return lines if len(lines) <= _MOST_SHOWN else [*lines[:_MOST_SHOWN], f"and {len(lines) - _MOST_SHOWN:,} more"]
