"""Cuts a long capture down to what a profile can hold, keeping what went wrong ahead of what went well."""

from collections.abc import Hashable

from simulator import limits
from simulator.protocol.jsonrpc import encode
from simulator.recording.capture import LISTS, Capture, Request

_MOST_SLOW_REQUESTS = 10
# Roughly what an entry of `results` costs beside its data.
_ENTRY_VALUES = 8


def thin(capture: Capture) -> None:
    """Drop the requests that do not fit from a tidy capture."""
    budget = _Budget()
    slow = sorted((each for each in capture.requests if _is_only_slow(each)), key=lambda each: -each.response.seconds)
    for request in slow[_MOST_SLOW_REQUESTS:]:
        request.response.seconds = 0
    capture.note_on(slow[_MOST_SLOW_REQUESTS:], f"answered at once, as only the {_MOST_SLOW_REQUESTS} slowest wait")
    failures = {each for each in capture.requests if each.has_failed}
    faults = [each for each in capture.requests if each in failures or _is_only_slow(each)]
    openings: dict[Hashable, list[Request]] = {}
    for request in capture.requests:
        if request.method in ("initialize", "notifications/initialized") and request.session is not None:
            openings.setdefault(request.session, []).append(request)
    others = [each for each in capture.requests if each not in failures]
    # Each page of each list comes first, since no call can be answered without them.
    pages = {(each.method, str(each.params.get("cursor"))): each for each in reversed(others) if each.method in LISTS}
    kept: set[Request] = set()
    for request in (*pages.values(), *faults[: limits.RECORDED_FAULTS], *others):
        if request not in kept and budget.admits(request):
            kept.update([request, *openings.pop(request.session, ())])
    dropped = [each for each in capture.requests if each not in kept]
    if dropped:
        capture.requests = [each for each in capture.requests if each in kept]
        failed = len(failures - kept)
        capture.note_on(
            dropped,
            f"a profile cannot hold it all, so {len(dropped):,} requests are left out ({failed:,} of them failures), "
            "and `nth` counts the rest",
        )
        _renumber(capture)


def _is_only_slow(request: Request) -> bool:
    return request.verb == "POST" and request.response.seconds > 0 and not request.has_failed


def _renumber(capture: Capture) -> None:
    numbers: dict[Hashable, int] = {}
    for request in capture.requests:
        if request.session is not None:
            request.session = numbers.setdefault(request.session, len(numbers) + 1)


class _Budget:
    def __init__(self) -> None:
        self._requests = limits.RECORDED_REQUESTS
        self._bytes = limits.RECORDED_BYTES
        self._values = limits.RECORDED_VALUES
        # What each kind of request last got. The same again takes no room.
        self._latest: dict[tuple[str, bytes], int] = {}

    def admits(self, request: Request) -> bool:
        if self._requests <= 0:
            return False
        response, reply = request.response, request.response.reply or {}
        asked = encode(request.params.get("arguments"))
        got = encode([reply.get("result"), reply.get("error"), response.body, response.before])
        if self._latest.get((request.label, asked)) != hash(got):
            size = len(asked) + len(got)
            values = _ENTRY_VALUES + size // 64 + sum(each.count(b'":') + each.count(b",") for each in (asked, got))
            if size > self._bytes or values > self._values:
                return False
            self._bytes, self._values = self._bytes - size, self._values - values
            self._latest[request.label, asked] = hash(got)
        self._requests -= 1
        return True
