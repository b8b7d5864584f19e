"""The commands that `grade`, `driver` and `config` print work when they are pasted."""

import json
import os
import subprocess
import sys

import pytest

from simulator.runtime.shell import program_words, shell_command
from tests.harness.environments import find_program

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")


def test_any_word_comes_through_a_shell_from_one_printable_line():
    words = ["", "a b", "it's", "$(id) `id` *", "two\nlines\\n'!\n", "\x1b[2J7", "é\u202e", "\udce9"]
    command = shell_command([sys.executable, "-c", "import json, sys\nprint(json.dumps(sys.argv[1:]))", *words])
    assert command.isprintable()
    assert json.loads(subprocess.check_output([find_program("bash", "zsh") or "sh", "-c", command])) == words


def test_windows_gets_double_quotes_round_whatever_its_shells_act_on(monkeypatch):
    quoted = {
        r"C:\p\a.yaml": r"C:\p\a.yaml",
        "": '""',
        "it's": '"it\'s"',
        "q=a&b": '"q=a&b"',
        "C:\\My Files\\": r'"C:\My Files\\"',
        r'x={"a":"\"|"}': r'"x={""a"":""\\""|""}"',
    }
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        command = shell_command(list(quoted))
    assert command == " ".join(quoted.values())


def test_the_program_is_named_bare_only_if_the_path_leads_to_this_one(tmp_path, monkeypatch):
    (script := tmp_path / "mcp-simulator").touch(0o755)
    monkeypatch.delenv("UV", raising=False)
    monkeypatch.setattr(sys, "argv", [str(script)])
    assert program_words() == (str(script),)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert program_words() == ("mcp-simulator",)
    monkeypatch.setattr(sys, "argv", ["simulator/__main__.py"])
    assert program_words()[0] == sys.executable
