"""How long `import` takes over a large HAR file."""

import base64
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.messages import require
from benchmarks.results import Effort, Row, Target
from tests.recording.hars import Har, text

_MEGABYTE = 10**6
_CALLS_PER_SESSION = 50
_CALLS_PER_FAULT = 100


def har_files(effort: Effort) -> Iterator[Row]:
    size = effort.size(100) * _MEGABYTE
    shapes = {"a page's other traffic": _with_images, "large results": _with_rows, "small calls": _small}
    for name, add_call in shapes.items():
        with tempfile.TemporaryDirectory() as directory:
            source, profile = Path(directory, "large.har"), Path(directory, "large.yaml")
            calls = _write_har(source, size, add_call)
            began = time.perf_counter()
            argv = [sys.executable, "-m", "simulator", "import", source, "-o", profile]
            said = subprocess.run(argv, capture_output=True, encoding="utf-8").stderr
            seconds = time.perf_counter() - began
            require("with no difference" in said, "a replay with no difference", said)
            detail = f"{calls:,} calls; a profile of {profile.stat().st_size / _MEGABYTE:.1f} MB"
        yield Row(f"`import` of {size // _MEGABYTE} MB, mostly {name}", seconds, " s", detail, must=Target("<", 20))


def _write_har(path: Path, size: int, add_call: Callable[[Har, int], None]) -> int:
    """Write a file of that size, with a new token for each session. Return how many calls it has."""
    har, written, calls = Har(), 0, 0
    with path.open("w", encoding="utf-8") as file:
        file.write('{"log": {"entries": [{}')
        while written < size:
            if calls % _CALLS_PER_SESSION == 0:
                har.headers["Authorization"] = f"Bearer {random.Random(calls).randbytes(32).hex()}"
                har.connect()
            calls += 1
            if calls % _CALLS_PER_FAULT == 0:
                har.call(calls, status=503)
            add_call(har, calls)
            written += file.write("".join(f",\n{json.dumps(entry)}" for entry in har.entries))
            har.entries.clear()
        file.write("]}}")
    return calls


def _small(har: Har, number: int) -> None:
    har.call(number, f"Order {number} is on its way.")


def _with_rows(har: Har, number: int) -> None:
    rows = {"rows": [{"id": number * 1000 + row, "link": f"https://shop.example/?row={row}"} for row in range(500)]}
    har.call(number, text(json.dumps(rows)) | {"structuredContent": rows})


def _with_images(har: Har, number: int) -> None:
    _small(har, number)
    image = base64.b64encode(random.Random(number).randbytes(75_000)).decode()
    har.add("GET", url=f"https://cdn.example/{number}.png", body=image, kind="image/png")
