"""Joining the runs of a stdio server that was launched several times.

A client's recovery from one launch shows only in the next, so they are judged as one journal.
"""

from collections import defaultdict
from itertools import count
from operator import itemgetter

from simulator.journal.entries import ProcessEvent, Received, RuleFired, Start, Stop
from simulator.protocol.jsonrpc import Json

# The fields whose numbers begin again in each launch.
_NUMBERED_FIELDS = ("session", "exchange", "process")


def is_stdio_launch(run: list[Json]) -> bool:
    """Return whether the run is a standalone stdio process, whose launch is the first thing that happens to it."""
    if run[0]["kind"] != Start.kind or run[0]["server"] != "default" or not any(map(_is_launch, run[1:2])):
        return False
    return all(entry.get("transport") in (None, "stdio") for entry in run) and sum(map(_is_launch, run)) == 1


def _is_launch(entry: Json) -> bool:
    return entry["kind"] == ProcessEvent.kind and bool(entry["event"] == "launched")


def join_launches(launches: list[list[Json]]) -> list[Json]:
    """Return one run, as if a single server had seen them all: one clock, and one series of each kind of number.

    The entries are changed in place, since a copy of a long journal would double its memory.
    """
    if len(launches) == 1:
        return launches[0]
    began = [time for each in launches if (time := each[0].get("began")) is not None]
    has_clock = len(began) == len(launches)
    timed, offset = [], 0.0
    for number, launch in enumerate(launches):
        offset = began[number] - began[0] if has_clock else offset
        timed += [(entry["time"] + offset, number, entry) for entry in launch[1:] if entry["kind"] != Stop.kind]
        offset += launch[-1]["time"]
    timed.sort(key=itemgetter(0))
    series = {name: defaultdict[tuple[int, int], int](count(1).__next__) for name in _NUMBERED_FIELDS}
    joined = [launches[0][0] | ({} if has_clock else {"clock": "unknown"})]
    for time, number, entry in timed:
        for name, numbers in series.items():
            if name in entry:
                entry[name] = numbers[number, entry[name]]
        if entry["kind"] == Received.kind and entry.get("batch") is not None:
            entry["batch"] = series["exchange"][number, entry["batch"]]
        entry["seq"], entry["time"] = len(joined) + 1, round(time, 6)
        joined.append(entry)
    if stops := [launch[-1] for launch in launches if launch[-1]["kind"] == Stop.kind]:
        fired = {entry.get("rule") for entry in joined if entry["kind"] == RuleFired.kind}
        unfired = {rule: why for stop in stops for rule, why in stop["unfired"].items() if rule not in fired}
        joined.append(stops[-1] | {"seq": len(joined) + 1, "time": joined[-1]["time"], "unfired": unfired})
    return joined
