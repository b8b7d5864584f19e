"""A saved journal is held compactly, and reads as it was written."""

import codecs
import gc
import json
import tracemalloc

import pytest

from simulator.cli import main
from simulator.journal.files import read_saved
from tests.checks.scenarios import journal_of
from tests.harness.memory import Bench

pytestmark = pytest.mark.slow


def calls(count):
    bench = Bench()
    client = bench.connect()
    for number in range(count):
        client.call("echo", text=f"call {number}")
    bench.engine.stop()
    return [entry | {"pid": 4321} for entry in journal_of(bench)]


def save(tmp_path, entries, prefix=b""):
    (path := tmp_path / "journal.jsonl").write_bytes(prefix + "\r\n".join(map(json.dumps, entries)).encode())
    return path


def bytes_held_by(make):
    tracemalloc.start()
    try:
        kept = make()  # noqa: F841
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_entries_take_less_than_half_the_memory_of_plain_json(tmp_path):
    path = save(tmp_path, calls(300))
    lines = path.read_bytes().splitlines()
    assert bytes_held_by(lambda: read_saved(path)) < bytes_held_by(lambda: list(map(json.loads, lines))) / 2


ODD_FIELDS = [
    [{"headers": {"a": "1", "b": "2"}}, {"headers": {"c": "1", "d": "2"}}, {"headers": {"b": "2", "a": "1"}}],
    [{"headers": {"a": ["1", "2"]}}, {"headers": None}, {"headers": {}}],
    [{"session": 1}, {"session": True}, {"session": 1.0}],
    [{"raw": "half a pair: \ud83d"}, {"message": 10**30}, {"message": json.loads("[" * 200 + "]" * 200)}],
    [{f"field_{number}": number for number in range(size)} for size in range(40)],
    [{"__class__": 1, "__dict__": 2, "": 3}],
]


@pytest.mark.parametrize("extras", ODD_FIELDS, ids=range(len(ODD_FIELDS)))
def test_every_field_comes_back_as_it_was_and_in_its_place(tmp_path, extras):
    start = calls(0)[0]
    later = {"time": 1, "kind": "of a later release", "server": "default", "pid": 4321}
    entries = [start, *({"seq": seq} | later | extra for seq, extra in enumerate(extras * 2, 2))]
    [[read]] = read_saved(save(tmp_path, entries, codecs.BOM_UTF8)).groups
    assert json.dumps(read) == json.dumps(entries)


def test_a_long_timeline_has_each_line_once_and_the_collector_is_on_again(tmp_path, capsys):
    entries = calls(700)
    assert main(["report", str(save(tmp_path, entries))]) == 0
    heading, *lines = capsys.readouterr().out.partition("\n\n")[0].split("\n")
    assert heading == "default"
    shown = [int(line.split()[0]) for line in lines if '"call ' in line or " ok call " in line]
    assert shown == [each["seq"] for each in entries if each.get("method") == "tools/call" and "message" in each]
    assert gc.isenabled()
