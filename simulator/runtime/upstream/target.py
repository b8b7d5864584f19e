"""What a user has named as the upstream."""

import base64
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from simulator.protocol.stateless import is_header_token
from simulator.runtime.upstream.errors import UpstreamError

# The simulator's HTTP client and its sessions depend on these.
_OWN_HEADERS = ("content-length", "transfer-encoding", "connection", "mcp-session-id")


@dataclass(frozen=True)
class Target:
    """Either a URL, with no user name in it, or a command."""

    url: str | None = None
    argv: tuple[str, ...] = ()
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, given: str | Sequence[str | os.PathLike[str]], headers: Mapping[str, str] | None = None) -> "Target":
        """Read a URL, a command line or a command's words. Raise UpstreamError."""
        own_headers = {name.lower(): _header_value(name, value) for name, value in (headers or {}).items()}
        if isinstance(given, str) and re.match(r"\s*[A-Za-z][A-Za-z0-9+.-]*://", given):
            return _of_url(given.strip(), own_headers)
        argv = tuple(_split(given) if isinstance(given, str) else (os.fspath(word) for word in given))
        if not argv or not argv[0]:
            raise UpstreamError("the upstream is empty; give a URL or a command")
        if own_headers:
            raise UpstreamError("headers need an upstream that is a URL; a command inherits the environment instead")
        return cls(argv=argv)


def _of_url(url: str, headers: dict[str, str]) -> Target:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        (parts.hostname or "").encode("idna")
    except ValueError as error:
        raise UpstreamError(f"the upstream's URL is not valid: {error}") from None
    if not is_usable:
        raise UpstreamError("the upstream's URL must begin with http:// or https://, and name a host")
    if parts.username is not None:
        pair = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers = {"authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"} | headers
    return Target(parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl(), headers=headers)


def _split(command_line: str) -> list[str]:
    words = shlex.shlex(command_line, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if os.name == "nt":
        # There a backslash is part of a path.
        words.escape = ""
    try:
        return list(words)
    except ValueError as error:
        raise UpstreamError(f"the upstream's command line cannot be split into words: {str(error).lower()}") from None


def _header_value(name: str, value: str) -> str:
    """Return the value as it is sent. No message shows it, since it is likely a secret."""
    if not is_header_token(name) or name.lower() in _OWN_HEADERS:
        raise UpstreamError(f"{name!r:.60} is not a header that can be sent to an upstream")
    if not value.strip().isprintable():
        raise UpstreamError(f"the value of the header {name} must be one line of text")
    return value.strip().encode().decode("latin-1")
