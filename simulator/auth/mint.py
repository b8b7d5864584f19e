"""Makes codes, tokens and secrets from the seed. Each carries its own proof, so a forgotten one is still recognised."""

import hashlib
import re

from simulator.keyed import Keyed
from simulator.protocol.oauth import SECRET_PREFIX

_SHAPE = re.compile(rf"{SECRET_PREFIX}[a-z]+_((?:[0-9]{{1,18}}_){{1,2}})[0-9a-f]{{32}}")


def token_digest(token: str) -> str | None:
    """Return a short digest of a token of any simulated server. None for other text, which may be a real secret."""
    return hashlib.sha256(token.encode()).hexdigest()[:12] if _SHAPE.fullmatch(token) else None


class Mint:
    def __init__(self, keyed: Keyed, last_numbers: dict[str, int]) -> None:
        """`last_numbers` outlasts a reset, so that nothing is issued twice."""
        self._keyed = keyed
        self._last_numbers = last_numbers

    def next_number(self, series: str) -> int:
        self._last_numbers[series] = number = self._last_numbers.get(series, 0) + 1
        return number

    def has_issued(self, series: str, number: int) -> bool:
        return 0 < number <= self._last_numbers.get(series, 0)

    def secret(self, kind: str, *numbers: int) -> str:
        proof = self._keyed.digest("oauth", kind, *numbers).hex()
        return f"{SECRET_PREFIX}{kind}_{'_'.join(map(str, numbers))}_{proof}"

    def numbers_in(self, kind: str, text: str) -> tuple[int, ...] | None:
        """Return the numbers that a secret of this kind was made from, or None if the text is not one."""
        if (match := _SHAPE.fullmatch(text)) is None:
            return None
        numbers = tuple(map(int, match[1].rstrip("_").split("_")))
        return numbers if self.secret(kind, *numbers) == text else None
