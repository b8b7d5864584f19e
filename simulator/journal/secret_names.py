"""Which names of headers, parameters and keys stand for a credential.

A name is judged by how it ends, since that is what it is the name of: `access_token` is a token, and `token_type` a
type. Case and separators make no difference.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, TypeAlias

from simulator.protocol.oauth import SECRET_PREFIX

Place: TypeAlias = Literal["body", "header", "query"]

# These count even when they are run together with what comes before, as in `PGPASSWORD`.
_ENDINGS = (
    *("password", "passwd", "passphrase", "passcode", "secret", "credential", "authorization", "cookie"),
    *("authentication", "jwt", "connectionstring", "codeverifier", "clientassertion"),
)
# These are too short for that: `bypass`, `spin`.
_LAST_WORDS = frozenset({"auth", "pwd", "pass", "pin", "otp", "totp", "pat", "bearer", "creds", "dsn", "cvv", "cvc"})
_SECRET_KEYS = (
    *("api", "access", "secret", "private", "signing", "encryption", "auth", "master", "admin", "app"),
    *("application", "client", "consumer", "account", "service", "subscription", "license", "session", "ssh"),
)
_PLAIN_KEYS = ("idempotency", "websocket", "cache", "partition", "routing", "sort", "public", "surrogate")
_PLAIN_TOKENS = (
    *("progress", "page", "paging", "pagination", "next", "prev", "previous", "continuation", "cursor"),
    *("sync", "resume", "resumption", "idempotency", "cancel", "cancellation", "max", "per", "stop", "eos"),
)
# In the plural, tokens are usually what a model counts.
_SECRET_PLURAL_TOKENS = ("access", "api", "auth", "bearer", "refresh", "session")
_SUFFIX_WORDS = frozenset({"value", "string", "hash", "header", "confirm", "confirmation", "pem", "base", "b", "json"})
_WORD = r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\x00-\x7f]+"
_LONGEST_NAME = 200

# Each secret name holds one of these, so text that holds none needs no closer look.
_CLUES = (
    *("pass", "secret", "cred", "auth", "cookie", "token", "key", "sig", "jwt", "connection", "verifier"),
    *("assertion", "pwd", "pin", "otp", "pat", "bearer", "dsn", "cv", SECRET_PREFIX),
)


class SecretNames:
    """The names that are secret by their shape, and those that a user has added."""

    def __init__(self, added: Iterable[str] = ()) -> None:
        """Raise ValueError if an added name could match nothing."""
        self.added = (added,) if isinstance(added, str) else tuple(added)
        for name in self.added:
            if not isinstance(name, str) or not re.fullmatch(r"[\w.\-/$@]*[^\W_][\w.\-/$@]*", name):
                raise ValueError(f"expected the name of one header, parameter or key to redact, not {name!r}")
        self._added = frozenset(map(_squashed, self.added))
        # The first letters, which no separator comes between in any likely spelling.
        self.clues = _CLUES + tuple(_words(name)[0][:2] if _words(name) else "" for name in self.added)

    def is_secret(self, name: str, place: Place = "body") -> bool:
        if self._added and _squashed(name.removeprefix("mcp-param-")) in self._added:
            return True
        return is_secret_name(name, place)


def is_secret_name(name: str, place: Place = "body") -> bool:
    """Return whether the name has the shape of a credential's. In a header or a query, `key` and `sig` have too."""
    return _has_secret_shape(name[-_LONGEST_NAME:], place)


@lru_cache(maxsize=4096)
def _has_secret_shape(name: str, place: Place) -> bool:
    words = _words(name)
    while len(words) > 1 and words[-1] in _SUFFIX_WORDS and words[-2] != "connection":
        words.pop()
    if not words:
        return False
    whole = "".join(words)
    singular = whole.removesuffix("s")
    if words[-1] in _LAST_WORDS or singular.endswith(_ENDINGS):
        return True
    if singular.endswith("token"):
        kind = singular.removesuffix("token")
        return not kind.endswith(_PLAIN_TOKENS) if singular == whole else kind.endswith(_SECRET_PLURAL_TOKENS)
    if singular.endswith("key") and singular.removesuffix("key").endswith(_SECRET_KEYS):
        return True
    if place == "body" or whole.removesuffix("key").endswith(_PLAIN_KEYS):
        return False
    return words[-1] in ("key", "sig", "signature")


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(_WORD, name)]


def _squashed(name: str) -> str:
    return "".join(filter(str.isalnum, name)).lower()
