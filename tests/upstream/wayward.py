"""A small stdio server that owes nothing to the simulator. Its tools act as their names say.

With the argument `stubborn`, it and a child of its own outlive stdin and ignore SIGTERM.
"""

import json
import os
import signal
import subprocess
import sys
import threading


def use_tool(name):
    if name == "die":
        print("fatal: told to die", file=sys.stderr, flush=True)
        os._exit(7)
    found = {"pids": [os.getpid(), *children], "argv": sys.argv[1:], "environment": dict(os.environ)}[name]
    return {"content": [{"type": "text", "text": json.dumps(found)}]}


children = []
if is_stubborn := "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    children.append(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"]).pid)
for line in sys.stdin:
    message = json.loads(line)
    if message["method"] == "initialize":
        identity = {"name": "wayward", "version": "1"}
        result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": identity}
    elif message["method"] == "tools/call":
        result = use_tool(message["params"]["name"])
    else:
        continue
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
if is_stubborn:
    threading.Event().wait(120)
