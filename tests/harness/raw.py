"""Bare clients on real sockets and real pipes, which hide nothing that happens to them."""

import json
import socket
import ssl
import subprocess
from http.client import HTTPResponse
from urllib.parse import urlsplit

from simulator.runtime.tls.authority import authority
from tests.harness.memory import LATEST
from tests.harness.processes import COMMAND

PATIENCE = 60
INITIALIZE = {"protocolVersion": LATEST, "capabilities": {}, "clientInfo": {"name": "raw", "version": "1"}}


def message(method, params=None, id=1):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}).encode()


def echo(text="hi", id=1):
    return message("tools/call", {"name": "echo", "arguments": {"text": text}}, id)


class Connection:
    """One TCP connection, with TLS for the https URL of a server in this process."""

    def __init__(self, url, session_id=None):
        self.url, self.session_id = urlsplit(url), session_id
        self.socket = socket.create_connection((self.url.hostname, self.url.port), PATIENCE)
        if self.url.scheme == "https":
            trust = ssl.create_default_context(cafile=authority().file)
            self.socket = trust.wrap_socket(self.socket, server_hostname=self.url.hostname, suppress_ragged_eofs=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def encoded(self, body=b"", verb="POST", path=None, **headers):
        fields = {
            "host": self.url.netloc,
            "accept": "application/json, text/event-stream",
            "content-type": "application/json",
            "content-length": len(body),
            "mcp-session-id": self.session_id,
        } | {name.replace("_", "-"): value for name, value in headers.items()}
        head = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value is not None)
        return f"{verb} {path or self.url.path} HTTP/1.1\r\n{head}\r\n".encode() + body

    def send(self, *arguments, **options):
        self.socket.sendall(self.encoded(*arguments, **options))

    def response(self):
        """With `body` read, and `json` where it is JSON."""
        with HTTPResponse(self.socket) as response:
            response.begin()
            response.body = response.read()
        is_json = response.body and response.headers["content-type"] == "application/json"
        response.json = json.loads(response.body) if is_json else None
        return response

    def ask(self, *arguments, **options):
        self.send(*arguments, **options)
        return self.response()

    def initialize(self, **options):
        self.session_id = None
        self.session_id = self.ask(message("initialize", INITIALIZE), **options).headers["mcp-session-id"]
        return self

    def read_until(self, marker):
        data = b""
        while marker not in data:
            more = self.socket.recv(65536)
            assert more, f"closed after {data!r}"
            data += more
        return data

    def read_to_the_end(self):
        """The bytes, and how they ended: "fin" or "reset"."""
        data = b""
        try:
            # The peek is beneath TLS, where older Pythons would report a reset as an end.
            while socket.socket.recv(self.socket, 1, socket.MSG_PEEK) and (more := self.socket.recv(65536)):
                data += more
        except ConnectionResetError:
            return data, "reset"
        return data, "fin"


class Child(subprocess.Popen):
    """A stdio server."""

    def __init__(self, *arguments, command=(*COMMAND, "stdio"), **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        super().__init__([*command, *map(str, arguments)], **pipes | options)

    def __exit__(self, *details):
        self.kill()
        super().__exit__(*details)

    def tell(self, data):
        self.stdin.write(data + b"\n")
        self.stdin.flush()

    def hear(self):
        line = self.stdout.readline()
        assert line, f"it ended with {self.wait()}: {self.stderr.read().decode()}"
        return json.loads(line)

    def ask(self, data):
        self.tell(data)
        return self.hear()

    def initialize(self):
        return self.ask(message("initialize", INITIALIZE))["result"]
