"""When a client may have been busy signing in. Many hold back all else meanwhile, so that time is not held against one.

A span begins at a challenge or a request to sign in, and ends when a token has been sent and nothing else is pending.
"""

import math
from bisect import bisect_right


class SignInTime:
    def __init__(self) -> None:
        self._starts: list[float] = []
        self._ends: list[float] = []
        # For each span, the length of all those before it.
        self._earlier: list[float] = []
        self._is_open = False
        # True from a request to sign in until a token is sent or used, since a client without one can say nothing.
        self._is_locked_out = False

    def note_challenge(self, time: float) -> None:
        if not self._is_open:
            self._earlier.append(self._earlier[-1] + self._ends[-1] - self._starts[-1] if self._starts else 0)
            self._starts.append(time)
            self._ends.append(time)
            self._is_open = True

    def note_step(self, time: float) -> None:
        """Note a request to the authorization server, or the end of one."""
        self.note_challenge(time)
        self._ends[-1], self._is_locked_out = time, True

    def note_token_sent(self) -> None:
        self._is_open = self._is_locked_out = False

    def note_token_used(self) -> None:
        self._is_locked_out = False

    def between(self, start: float, end: float) -> float:
        """Return how many of the seconds from `start` to `end` are in a span."""
        return max(0, self._until(end) - self._until(start)) if self._starts else 0

    def _until(self, time: float) -> float:
        if (last := bisect_right(self._starts, time) - 1) < 0:
            return 0
        end = math.inf if self._is_locked_out and last == len(self._starts) - 1 else self._ends[last]
        return self._earlier[last] + min(time, end) - self._starts[last]
