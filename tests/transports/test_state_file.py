"""`--state`: a relaunched process goes on with the script."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from filelock import FileLock, Timeout

from simulator.runtime.lock_file import LockFile
from tests.harness.raw import INITIALIZE, PATIENCE, Child, echo, message

pytestmark = pytest.mark.slow

NARROWED = ("-p", "narrowed-capabilities")


def test_a_killed_launch_is_remembered(tmp_path):
    seen = []
    for _ in range(2):
        with Child(*NARROWED, "--state", tmp_path / "état.json") as child:
            seen.append(len(child.initialize()["capabilities"]))
    assert seen == [5, 1]


def test_steps_after_the_answer_are_saved_before_it_is_sent(tmp_path):
    store = {"resources": {"sim://status": {"text": "${request.params.arguments.text}"}}, "tools": {"echo": None}}
    rule = {"when": {"method": "tools/call"}, "do": ["answer", {"change": store}]}
    unfired = {"when": {"method": "never"}, "do": {"change": store | {"tools": {"echo": {"result": "kept"}}}}}
    (profile := tmp_path / "p.json").write_text(json.dumps({"rules": [rule, unfired]}))
    with Child("-p", profile, "--state", tmp_path / "s") as child:
        child.initialize()
        child.ask(echo("${kept}"))
    with Child("-p", profile, "--state", tmp_path / "s") as child:
        child.initialize()
        assert (
            child.ask(message("resources/read", {"uri": "sim://status"}))["result"]["contents"][0]["text"] == "${kept}"
        )
        assert len(child.ask(message("tools/list"))["result"]["tools"]) == 2


def test_a_rule_that_had_no_effect_in_one_launch_is_unfired_in_the_next(tmp_path):
    (profile := tmp_path / "p.json").write_text(json.dumps({"rules": [{"when": {"method": "ping"}, "do": "progress"}]}))
    command = [sys.executable, "-m", "simulator", "stdio", "-p", profile, "--state", tmp_path / "s"]
    for lines in (json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), ""):
        launch = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=PATIENCE)
        assert "to no effect: the request has no progressToken" in launch.stderr


def test_a_change_with_both_settings_and_a_lookup_is_carried_over(tmp_path):
    change = {"announce": "${request.params.loudly}", "server": {"name": "renamed"}}
    (profile := tmp_path / "p.json").write_text(
        json.dumps({"rules": [{"when": {"method": "ping"}, "do": {"change": change}}]})
    )
    names = []
    for _ in range(2):
        with Child("-p", profile, "--state", tmp_path / "s") as child:
            names.append(child.ask(message("initialize", INITIALIZE))["result"]["serverInfo"]["name"])
            child.ask(message("ping", {"loudly": True}))
    assert names == ["mcp-simulator", "renamed"]


def test_launches_at_once_lose_no_count(tmp_path):
    order = message("tools/call", {"name": "create_order", "arguments": {"item": "x"}})
    with ExitStack() as stack:
        children = [stack.enter_context(Child("--state", tmp_path / "s")) for _ in range(3)]
        for child in children:
            child.tell(message("initialize", INITIALIZE))
        for child in children:
            child.hear()
        numbers = []
        for _ in range(30):
            for child in children:
                child.tell(order)
            numbers += [int(child.hear()["result"]["content"][0]["text"].split()[1]) for child in children]
    assert sorted(numbers) == list(range(1, 91))
    assert json.loads((tmp_path / "s").read_text())["sessions"] == 3


FORMAT_1 = (Path(__file__).parent / "state-format-1.json").read_text()


def test_a_file_of_format_1_still_opens(tmp_path):
    (state := tmp_path / "s").write_text(FORMAT_1)
    with Child("-p", "narrowed-capabilities:stateless", "--state", state) as child:
        meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
        params = {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
        assert list(child.ask(message("server/discover", params))["result"]["capabilities"]) == ["tools"]


@pytest.mark.parametrize(
    ("text", "profile", "said"),
    [
        (FORMAT_1[:40], "narrowed-capabilities:stateless", "is damaged"),
        (FORMAT_1.replace('"sessions": 0', '"sessions": "0"'), "narrowed-capabilities:stateless", "`sessions`"),
        (FORMAT_1.replace('"format": 1', '"format": 2'), "narrowed-capabilities:stateless", "has format 2"),
        (FORMAT_1, "healthy", "belongs to the profile narrowed-capabilities:stateless, not healthy"),
        ('{"mcpServers": {}}', "healthy", "is not a state file"),
    ],
    ids=["cut short", "wrong type", "newer", "another profile", "another file"],
)
def test_a_damaged_or_foreign_file_is_refused_and_left_alone(tmp_path, text, profile, said):
    (state := tmp_path / "s").write_text(text)
    with Child("-p", profile, "--state", state) as child:
        output, errors = child.communicate(timeout=PATIENCE)
    assert (child.returncode, output, errors.count(b"\n")) == (2, b"", 1)
    assert said in errors.decode()
    assert (list(tmp_path.iterdir()), state.read_text()) == ([state], text)


def test_a_second_session_fault_is_refused_without_a_way_to_remember():
    with Child(*NARROWED) as child:
        errors = child.communicate(timeout=PATIENCE)[1]
    assert child.returncode == 2
    assert b"--state FILE" in errors


ANNOUNCING_THE_LOCK = """
import os, filelock, simulator.cli
lock = filelock.lock_descriptor
filelock.lock_descriptor = lambda *args, **options: os.write(2, b"locking\\n") and lock(*args, **options)
simulator.cli.main()
"""


def test_a_launch_does_not_read_the_file_while_another_holds_the_lock(tmp_path):
    (state := tmp_path / "s").write_text(FORMAT_1[:40])
    command = [sys.executable, "-c", ANNOUNCING_THE_LOCK, "stdio", "-p", "narrowed-capabilities:stateless"]
    with ExitStack() as stack:
        with FileLock(tmp_path / "s.lock"):
            child = stack.enter_context(Child("--state", state, command=command))
            assert child.stderr.readline() == b"locking\n"
            state.write_text(FORMAT_1)
        child.communicate(timeout=PATIENCE)
    assert child.returncode == 0


def test_the_first_launch_too_locks_before_it_reads(tmp_path):
    (state := tmp_path / "s").write_text(FORMAT_1[:40])
    with Child("--state", state, command=[sys.executable, "-c", ANNOUNCING_THE_LOCK, "stdio"]) as child:
        errors = child.communicate(timeout=PATIENCE)[1]
    assert errors.startswith(b"locking\n")
    assert b"is damaged" in errors


def test_a_refusal_leaves_a_lock_file_that_was_already_there(tmp_path):
    (tmp_path / "Pipfile").write_text("[packages]")
    (lock := tmp_path / "Pipfile.lock").write_text("{}")
    with Child("--state", tmp_path / "Pipfile") as child:
        child.communicate(timeout=PATIENCE)
    assert (child.returncode, lock.read_text()) == (2, "{}")


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be removed there")
def test_the_lock_keeps_newcomers_out_after_its_file_was_removed(tmp_path):
    lock = LockFile(str(path := tmp_path / "s.lock"))
    with lock.held():
        path.unlink()
    with lock.held(), pytest.raises(Timeout):
        FileLock(path).acquire(timeout=0)
    lock.discard()
    assert not path.exists()
