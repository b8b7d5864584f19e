"""An upstream at a URL. A second simulator plays it, and its journal shows what arrived."""

import gzip
import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from simulator import Simulator
from simulator.catalogue.loading import load_profile
from simulator.control.page_feed import _about
from simulator.runtime.server_handle import ServerHandle
from tests.harness.memory import META, STATELESS
from tests.harness.raw import INITIALIZE, Child, Connection, echo, message

CALL = {"method": "tools/call"}
HELLO = message("initialize", INITIALIZE)


def on_call(*steps):
    return {"rules": [{"when": CALL, "do": list(steps)}]}


@contextmanager
def chain(behind="healthy", front="healthy", **options):
    with (
        Simulator(behind) as real,
        Simulator(front, upstream=real.url, **options) as proxy,
        Connection(proxy.url) as client,
    ):
        yield real, proxy, client


@contextmanager
def plain_server(respond):
    """Gives its origin, and each request's path and headers. `respond` takes a path, for a status, headers and body."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            requests.append((self.path, self.headers))
            status, headers, body = respond(self.path)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


def welcome(path=None):
    result = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "plain", "version": "1"}}
    return 200, {"content-type": "application/json"}, json.dumps({"jsonrpc": "2.0", "id": 1, "result": result}).encode()


def text_of(reply):
    return reply["result"]["content"][0]["text"]


@pytest.mark.parametrize("replies", ["json", "sse"])
@pytest.mark.parametrize("url", ["url", "sse_url"])
def test_stdio_in_front_of_either_http_transport(url, replies):
    with Simulator({"server": {"replies": replies}}) as real, Child("--upstream", getattr(real, url)) as child:
        child.initialize()
        child.tell(b'{"jsonrpc":"2.0","method":"notifications/initialized"}')
        assert text_of(child.ask(echo("héllo", 2))) == "héllo"
        child.ask(message("resources/subscribe", {"uri": "sim://status"}, 3))
        real.wait_for(kind="stream", event="opened")
        real.do({"change": {"resources": {"sim://status": {"text": "new"}}}})
        assert child.hear()["method"] == "notifications/resources/updated"
        child.stdin.close()
        assert child.wait(60) == 0
        real.wait_for(kind="session", event="ended")
        real.assert_client_ok()


def test_a_stateless_call_from_stdio_gets_the_headers_that_http_needs():
    meta = {f"{META}protocolVersion": STATELESS, f"{META}clientCapabilities": {}}
    with Simulator() as real, Child("--upstream", real.url) as child:
        reply = child.ask(message("tools/call", {"name": "echo", "arguments": {"text": "hi"}, "_meta": meta}))
        assert text_of(reply) == "hi"
        assert real.journal(kind="received")[0].headers["mcp-name"] == "echo"


def test_a_missing_header_is_held_against_the_client_though_it_is_the_upstream_that_refuses():
    meta = {f"{META}protocolVersion": STATELESS, f"{META}clientCapabilities": {}}
    with chain() as (_, proxy, client):
        assert client.ask(message("tools/list", {"_meta": meta}), mcp_protocol_version=STATELESS).status == 400
    assert proxy.journal(kind="sent")[0].upstream
    assert [each["verdict"] for each in proxy.verdicts() if each["check"] == "mirrors-headers"] == ["fail"]


def test_an_expiry_in_front_ends_the_session_behind():
    with chain(front="session-expiry") as (real, _, client):
        client.initialize()
        assert [client.ask(echo(id=number)).status for number in (2, 3, 4)] == [200, 200, 404]
        assert real.wait_for(kind="session", event="ended").session == 1


def test_an_expiry_behind_is_one_in_front_with_no_rule_to_blame():
    with chain(behind="session-expiry") as (_, proxy, client):
        client.initialize()
        assert [client.ask(echo(id=number)).status for number in (2, 3, 4, 5)] == [200, 200, 404, 404]
        assert client.initialize().ask(echo(id=2)).status == 200
        assert (proxy.journal(kind="session", event="expired")[0].upstream, proxy.journal(kind="rule")) == (True, [])


@pytest.mark.parametrize("front", ["healthy", on_call({"patch": {"set": {"result.x": 1}}})])
def test_a_refusal_keeps_its_status_headers_and_body(front):
    refusal = {"status": 429, "headers": {"retry-after": 7, "content-type": "text/html"}, "body": "<h1>Slow down</h1>"}
    with chain(on_call({"reply": refusal}), front) as (_, proxy, client):
        response = client.initialize().ask(echo(id=2))
        assert (response.status, response.body) == (429, b"<h1>Slow down</h1>")
        assert (response.headers["retry-after"], response.headers["content-type"]) == ("7", "text/html")
        assert proxy.journal(kind="sent", status=429)[0].upstream


def test_a_cut_connection_is_cut_in_front_and_the_call_is_not_sent_again():
    with chain(on_call("execute", {"close": "reset"})) as (real, proxy, client):
        client.initialize().send(echo(id=2))
        assert client.read_to_the_end()[0] == b""
        assert (real.executions("echo"), proxy.journal(kind="upstream")[0].event) == (1, "cut")


def test_a_port_that_refuses_is_a_502_that_names_the_upstream():
    with socket.socket() as unopened:
        unopened.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unopened.getsockname()[1]}/mcp"
        with Simulator(upstream=url) as proxy, Connection(proxy.url) as client:
            response = client.ask(HELLO)
    assert (response.status, "upstream server failed" in response.json["error"]["message"]) == (502, True)
    assert proxy.journal(kind="sent")[0].upstream


def test_a_compressed_reply_is_read():
    status, headers, body = welcome()
    with (
        plain_server(lambda _: (status, headers | {"content-encoding": "gzip"}, gzip.compress(body))) as (origin, _),
        Simulator(upstream=origin) as proxy,
        Connection(proxy.url) as client,
    ):
        assert client.ask(HELLO).json == json.loads(body)


def test_credentials_reach_the_upstream_and_stay_out_of_the_journal():
    with (
        plain_server(welcome) as (origin, requests),
        Simulator(upstream=f"{origin}/mcp?key=in-query", upstream_headers={"X-Api-Key": "given"}) as proxy,
        Connection(proxy.url) as client,
    ):
        client.ask(HELLO, authorization="Bearer clients", x_api_key="replaced", cookie="mcp_simulator_token=ours; a=b")
    [(path, headers)] = requests
    assert (path, headers["authorization"], headers["cookie"]) == ("/mcp?key=in-query", "Bearer clients", "a=b")
    assert headers.get_all("x-api-key") == ["given"]
    assert [each for each in ("in-query", "given", "Bearer clients") if each in json.dumps(proxy.journal)] == []


@pytest.mark.parametrize(
    ("is_same_origin", "headers", "is_followed"),
    [(True, {}, True), (True, {"authorization": "Bearer a"}, False), (False, {}, False)],
)
def test_a_redirect_is_followed_only_within_the_origin_and_with_no_credential(is_same_origin, headers, is_followed):
    def respond(path):
        return (307, {"location": f"{'' if is_same_origin else other}/mcp/"}, b"") if path == "/mcp" else welcome()

    with (
        plain_server(welcome) as (other, strayed),
        plain_server(respond) as (origin, requests),
        Simulator(upstream=f"{origin}/mcp") as proxy,
        Connection(proxy.url) as client,
    ):
        response = client.ask(HELLO, **headers)
    assert (strayed, len(requests), response.status) == (([], 2, 200) if is_followed else ([], 1, 502))
    assert is_followed or "redirects to" in response.json["error"]["message"]


def test_the_page_does_not_call_an_upstream_strictly_correct():
    handle = ServerHandle("default", load_profile(has_upstream=True))
    assert _about(handle, {"url": ""})["summary"] == "A real server, the upstream, stands behind the rules."
