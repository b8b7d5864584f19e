"""What browsers and proxies do to the traffic that they save."""

import gzip
import json
from pathlib import Path

import pytest

from tests.harness.memory import Bench
from tests.recording.hars import Har, text

WORDS = "Zürich costs €5 — 東京 😀"


def as_chromium_reads(data):
    return "".join(bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in data)


@pytest.mark.parametrize(
    ("words", "read"),
    [
        (WORDS, as_chromium_reads),
        (WORDS, lambda data: data.decode("latin-1")),
        (WORDS, bytes.decode),
        ("Zürich", bytes.decode),
    ],
)
def test_a_stream_that_names_no_charset_is_utf_8_however_the_tool_read_it(import_, words, read):
    har = Har().connect()
    reply = json.dumps({"jsonrpc": "2.0", "id": 3, "result": text(words)}, ensure_ascii=False)
    har.call(1, body=read(f"data: {reply}\n\n".encode()), kind="text/event-stream")
    assert Bench(import_(har.json).path).connect().call("get_order", id=1).text == words


def test_a_hang_that_mitmproxy_did_not_time_is_still_a_hang(import_):
    har = Har().connect()
    har.call(1, status=0, ms=0, _error="Client disconnected.")
    imported = import_(har.json)
    assert list(imported.rules) == ["no-reply-get_order"]
    assert "how long the client waited" in imported.said


@pytest.mark.parametrize("headers", [{"Content-Length": "90000"}, {"Transfer-Encoding": "chunked"}])
def test_a_body_that_a_proxy_streamed_is_missing_and_not_empty(import_, headers):
    har = Har(streams=True).connect()
    har.call(1, headers=headers)
    imported = import_(har.json)
    assert (imported.rules, "made-up data" in imported.said) == ({}, True)


def test_so_is_one_that_firefox_cut_at_a_megabyte(import_):
    har = Har().connect()
    content = har.call(1, "x" * 2**20)["response"]["content"]
    content["text"] = content["text"][: 2**20]
    imported = import_(har.json)
    assert (imported.rules, "made-up data" in imported.said) == ({}, True)


def test_a_request_with_no_body_is_noted(import_):
    har = Har().connect()
    del har.call(1, "one")["request"]["postData"]
    assert "a request whose body was not saved, or is not JSON-RPC (entry 4)" in import_(har.json).said


def test_http_with_sse_and_no_bodies_says_to_save_them(import_):
    har = Har("https://shop.example/sse")
    har.add("GET", kind="text/event-stream")
    har.add("POST", url="https://shop.example/messages?sessionId=1", status=202)
    assert "has MCP requests, but not their bodies" in import_(har.json).said


@pytest.mark.parametrize("error", ["net::ERR_CERT_DATE_INVALID", "net::ERR_CONNECTION_REFUSED"])
def test_a_failure_to_connect_is_named(import_, error):
    har = Har().connect()
    har.call(1, status=0, _error=error)
    assert f"not expressed: {error}, for which a lost connection stands in" in import_(har.json).said


def test_so_is_a_refused_stream_of_http_with_sse(import_):
    har = Har()
    har.add("GET", status=503)
    assert "an event stream with no session got HTTP 503" in import_(har.connect().json).said


def test_the_time_that_a_client_listened_is_no_delay(import_):
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    har = Har()
    har.ask("tools/call", {"name": "get_order", "_meta": meta}, text("one"))
    listen = {"notifications": {"toolsListChanged": True}, "_meta": meta}
    har.ask("subscriptions/listen", listen, kind="text/event-stream", ms=60_000)
    assert import_(har.json).rules == {}


def test_nor_is_it_in_a_journal(import_):
    journal = gzip.decompress((Path(__file__).parents[1] / "released/data/journals/stateless.jsonl.gz").read_bytes())
    imported = import_(journal, "--server", "6")
    assert (imported.rules, "acknowledged" in imported.said) == ({}, False)
