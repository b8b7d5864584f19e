"""Servers at a URL that differ from the simulator in ways that real ones do."""

import json
import socket
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue

import pytest

from simulator import Simulator
from tests.harness.raw import INITIALIZE, PATIENCE, Child, Connection, echo, message

WELCOME = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "odd", "version": "1"}}
INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'
ANSWER = b'{"jsonrpc":"2.0","id":"q","result":{"roots":[]}}'
QUESTION = {"id": "q", "method": "roots/list"}


class Handler(BaseHTTPRequestHandler):
    """A subclass says what to do in `post` and `get`. Each server has `events`, and `answered` for its question."""

    def do_POST(self):
        self.post(json.loads(self.rfile.read(int(self.headers["content-length"]))))

    def do_GET(self):
        self.get()

    def head(self, status, media_type="application/json", **headers):
        self.send_response(status)
        for name, value in ({"content-type": media_type} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def stream_events(self, opening=b""):
        self.head(200, "text/event-stream")
        self.wfile.write(opening)
        while (event := self.server.events.get()) is not None:
            self.wfile.write(b"data: %s\n\n" % json.dumps({"jsonrpc": "2.0", **event}).encode())

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.events, server.answered = SimpleQueue(), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.events.put(None)
            server.answered.set()
            server.shutdown()


class AcknowledgesWhenDone(Handler):
    """An HTTP+SSE server that finishes with a message before it answers its POST."""

    def get(self):
        self.stream_events(b"event: endpoint\ndata: /messages\n\n")

    def post(self, body):
        if self.path != "/messages":
            return self.head(405)
        if "result" in body:
            self.server.answered.set()
        elif body["method"] == "initialize":
            self.server.events.put({"id": body["id"], "result": WELCOME})
        elif body["method"] != "ping":
            self.server.events.put(QUESTION)
            self.server.answered.wait(PATIENCE * 2)
        if "method" in body and body.get("id", 1) != 1:
            self.server.events.put({"id": body["id"], "result": {}})
        return self.head(202)


def test_a_call_whose_post_stays_open_holds_up_neither_other_calls_nor_its_answer():
    with serving(AcknowledgesWhenDone) as url, Child("--upstream", url) as child:
        child.initialize()
        assert child.ask(echo(id=2))["method"] == "roots/list"
        assert child.ask(message("ping", id=3))["id"] == 3
        assert child.ask(ANSWER)["id"] == 2


def test_an_answer_passes_a_notification_that_is_waiting_for_it_and_a_request_does_not():
    with serving(AcknowledgesWhenDone) as url, Child("--upstream", url) as child:
        child.initialize()
        assert child.ask(INITIALIZED)["method"] == "roots/list"
        child.tell(message("ping", id=2))
        assert child.ask(ANSWER)["id"] == 2


def test_an_http_sse_server_that_wants_a_token_is_not_taken_for_a_wrong_address():
    class Guarded(Handler):
        def post(self, _):
            self.head(405)

        def get(self):
            self.head(401, www_authenticate='Bearer realm="shop"')

    with serving(Guarded) as url, Simulator(upstream=url) as proxy, Connection(proxy.url) as client:
        response = client.ask(message("initialize", INITIALIZE))
    assert (response.status, response.headers["www-authenticate"]) == (401, 'Bearer realm="shop"')


def test_a_refusal_with_no_id_reaches_the_client_though_a_get_would_hang():
    refusal = {"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": "No such tenant"}}

    class Refuses(Handler):
        get = Handler.stream_events

        def post(self, _):
            self.head(400)
            self.wfile.write(json.dumps(refusal).encode())

    with serving(Refuses) as url, Simulator(upstream=url) as proxy, Connection(proxy.url) as client:
        response = client.ask(message("initialize", INITIALIZE))
    assert (response.status, response.json) == (400, refusal)


@pytest.mark.parametrize(
    ("has_head", "ending"), [(False, "fin"), (False, "reset"), (True, "fin"), (True, "reset"), (True, "end")]
)
def test_a_response_with_no_reply_ends_in_front_as_it_did_behind(has_head, ending):
    class Cuts(Handler):
        def post(self, _):
            if has_head:
                self.head(200, "text/event-stream", transfer_encoding="chunked")
            if ending == "end":
                self.wfile.write(b"0\r\n\r\n")
            elif ending == "reset":
                self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                self.rfile.close()
                self.connection.close()

    with serving(Cuts) as url, Simulator(upstream=url) as proxy, Connection(proxy.url) as client:
        client.send(message("initialize", INITIALIZE))
        data, seen = (client.read_until(b"\r\n0\r\n\r\n"), "end") if ending == "end" else client.read_to_the_end()
        assert (data.startswith(b"HTTP/1.1 200"), b"data:" in data, seen) == (has_head, False, ending)
        assert proxy.journal(kind="upstream")[0].event == "cut"
