"""A profile's regular expressions. They are Python's own, and so can take longer than anyone will wait.

`re` cannot be interrupted, and no other engine means quite the same by every pattern. So a search runs in place only
if it is certain to be quick. Any other goes to the host's `run_within`, which can cut it short.
"""

import re

from simulator import limits
from simulator.scheduling.executors import RunWithin

# By the bound below, which is far above what most searches take. At worst this is some tens of milliseconds.
_MOST_STEPS_IN_PLACE = 20_000_000
_EVERYDAY_TEXT_LENGTH = 1000
# These also count what only looks like an operator, such as `\*` or `[+]`. That errs on the safe side.
_REPEATED_GROUP = re.compile(r"\)[*+{]")
_AS_LONG_AS_THE_TEXT = re.compile(r"[*+{]|\\[1-9]|\(\?P=")
_TWO_WAYS = re.compile(r"\||(?<!\()\?|\\\(\?|\(\?\(")


class Pattern:
    def __init__(self, text: str) -> None:
        """Raise what `re.compile` does."""
        self.text = text
        self._compiled = re.compile(text)
        # In verbose mode, white space can stand between a group and its repeat.
        is_verbose = bool(self._compiled.flags & re.VERBOSE or re.search(r"\(\?[a-z]*x", text))
        self._longest_in_place = -1 if is_verbose or _REPEATED_GROUP.search(text) else _longest_quick_text(text)

    @property
    def may_be_slow(self) -> bool:
        """Whether even an everyday text is searched through `run_within`."""
        return self._longest_in_place < _EVERYDAY_TEXT_LENGTH

    def is_found_in(self, text: str, run_within: RunWithin) -> bool:
        """Return whether it matches anywhere in the text. Raise TimeoutError if finding out takes too long."""
        if len(text) <= self._longest_in_place:
            return _search(self._compiled, text)
        try:
            return run_within(seconds_to_match(len(text)), _search, self._compiled, text)
        except TimeoutError:
            raise TimeoutError(
                f"the regex `{self.text}` took too long on {len(text):,} characters, and was cut short. "
                "The usual cause is a repeat inside a repeat, as in `(a+)+`"
            ) from None


def seconds_to_match(length: int) -> float:
    """Return how long matching may take on a text of that length."""
    return limits.REGEX_SECONDS * (1 + length / limits.MIB)


def _longest_quick_text(pattern: str) -> float:
    """Return the length of text up to which a pattern with no repeated group is certain to be quick.

    A search chooses where to start, a length for each repeat, and one of two ways at each `|` and `?`.
    """
    steps_for_each_choice_of_lengths = (len(pattern) + 1) << len(_TWO_WAYS.findall(pattern))
    lengths = 1 + len(_AS_LONG_AS_THE_TEXT.findall(pattern))
    return float((_MOST_STEPS_IN_PLACE // steps_for_each_choice_of_lengths) ** (1 / lengths)) - 1


def _search(compiled: re.Pattern[str], text: str) -> bool:
    return compiled.search(text) is not None
