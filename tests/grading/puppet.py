"""A driver with no client behind it. The name of the tool that it is told to call says how it behaves."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path


def say(**message):
    print(json.dumps(message), flush=True)


def start_children(path):
    """One that stays in the family, and one that moves to a session of its own, as the Python SDK's servers do."""
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
    children = [subprocess.Popen(sleeper, start_new_session=is_apart) for is_apart in (False, True)]
    draft = path.with_suffix(".tmp")
    draft.write_text(json.dumps([os.getpid(), *(child.pid for child in children)]))
    draft.replace(path)


def call(name, arguments, timeout):
    """The outcome, or None for none."""
    if name == "scripted":
        # Each call uses up a line of the file, but for the last.
        lines = (path := Path(arguments["path"])).read_text().split()
        path.write_text("\n".join(lines[1:] or lines))
        name = lines[0]
    match name:
        case "die":
            sys.exit("ValueError: out of cheese")
        case "rubbish":
            print(arguments.get("line", "\x1b[2JListening on port 80"), flush=True)
        case "mute":
            os.close(1)
        case "children":
            start_children(Path(arguments["path"]))
        case "freeze":
            if "seconds" in arguments:
                thaw = f"import os, time; time.sleep({arguments['seconds']}); os.kill(os.getppid(), {signal.SIGCONT:d})"
                subprocess.Popen([sys.executable, "-S", "-c", thaw])
            os.kill(os.getpid(), signal.SIGSTOP)
            return {"outcome": "ok" if timeout >= arguments.get("needs", 0) else "error"}
        case "spin":
            while True:
                pass
        case "pid":
            return {"outcome": "error", "error": str(os.getpid())}
        case "hang":
            pass
        case outcome:
            return {"outcome": outcome, "error": "" if outcome == "ok" else "so it goes"}
    return None


if __name__ == "__main__":
    say(format=1, client="puppet 1.0")
    for line in sys.stdin:
        action = json.loads(line)
        is_call = action["action"] == "call"
        report = call(action["name"], action["arguments"], action["timeout"]) if is_call else {"outcome": "ok"}
        if report is not None:
            say(id=action["id"], **report)
