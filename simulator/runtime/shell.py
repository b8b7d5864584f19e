"""Writes commands that do the same when they are pasted into a shell."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from simulator.runtime.launching import own_command

_PROGRAM = "mcp-simulator"


def program_words() -> tuple[str, ...]:
    """Return the shortest words that start this installation from the user's shell."""
    if Path(sys.argv[0]).stem != _PROGRAM:
        return tuple(own_command())
    on_path = shutil.which(_PROGRAM)
    is_on_path = on_path is not None and os.path.realpath(on_path) == os.path.realpath(sys.argv[0])
    # uv sets UV, and puts the environment on PATH for one command only.
    return (_PROGRAM,) if is_on_path and "UV" not in os.environ else (sys.argv[0],)


def shell_command(argv: Sequence[str]) -> str:
    """Join the words into one line, quoted for this system's shell."""
    return " ".join(map(_quote_for_windows if sys.platform == "win32" else _quote_for_posix, argv))


def _quote_for_windows(word: str) -> str:
    """Quote for cmd and PowerShell. `subprocess.list2cmdline` would leave `&`, `|` and `>` for them to act on."""
    if re.fullmatch(r"[\w+=:./\\-]+", word):
        return word
    # A program takes backslashes as escapes only before a quote. A doubled quote keeps the shell inside the string.
    escaped = re.sub(r'\\+(?="|\Z)|"', lambda found: found[0] * 2, word)
    return f'"{escaped}"'


def _quote_for_posix(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    escaped = (
        char if char.isprintable() and char not in "\\'!" else "".join(f"\\{byte:03o}" for byte in os.fsencode(char))
        for char in word
    )
    return f"$'{''.join(escaped)}'"
