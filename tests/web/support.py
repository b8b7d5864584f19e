"""A browser and a real client, for the page's tests and its picture."""

import json
import re
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.harness import environments

MARKUP = "</script><img src=x onerror=hasRun=1>"
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    executable = environments.chromium()
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=executable) as browser:
        yield browser


@contextmanager
def sdk_client(url, name="test-client"):
    """Gives a function that has the connected client do one thing, and returns "ok" or "error"."""
    argv = [environments.python("python-v1"), Path(__file__).with_name("sdk_client.py"), url, name]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:

        def do(*action):
            print(json.dumps(action), file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        try:
            assert do("connect") == "ok"
            yield do
        finally:
            process.kill()


def row(scope, text):
    """The timeline's rows in view that have this text."""
    return scope.get_by_role("option").filter(has_text=text)


def fill_journal(url, calls):
    """A session, then three entries a call. The calls are pipelined, which a busy machine hardly slows."""
    address = urlsplit(url)
    headers = {
        "host": address.netloc,
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
    }

    def request(**message):
        body = json.dumps({"jsonrpc": "2.0", **message})
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {address.path} HTTP/1.1\r\n{head}content-length: {len(body)}\r\n\r\n{body}".encode()

    def echo(number):
        return request(
            id=number, method="tools/call", params={"name": "echo", "arguments": {"text": f"call {number}."}}
        )

    with socket.create_connection((address.hostname, address.port), PATIENCE_MS / 1000) as connection:

        def exchange(requests, until):
            connection.sendall(b"".join(requests))
            received = b""
            while not (found := re.search(until, received)):
                chunk = connection.recv(1 << 20)
                assert chunk, received
                received += chunk
            return found

        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "busy", "version": "1"}}
        opened = exchange([request(id=0, method="initialize", params=hello)], rb"mcp-session-id: (\S+)\r")
        headers |= {"mcp-session-id": opened[1].decode(), "mcp-protocol-version": hello["protocolVersion"]}
        exchange([request(method="notifications/initialized")], rb"HTTP/1.1 202")
        for first in range(1, calls + 1, 200):
            numbers = range(first, min(first + 200, calls + 1))
            exchange(map(echo, numbers), rb"call %d\." % numbers[-1])


def assert_markup_stayed_text(page):
    assert page.locator("main img, main script").count() == 0
    assert page.evaluate("window.hasRun") is None
