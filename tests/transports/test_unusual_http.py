"""Unusual and oversized HTTP requests get a prompt, correct answer, on MCP paths and control paths alike."""

import json
import socket
from dataclasses import dataclass

import pytest

from simulator import Simulator, limits
from simulator.runtime.http.parsing import RequestParser
from tests.harness.processes import serving
from tests.harness.raw import INITIALIZE, Connection, echo, message

H2C = {"upgrade": "h2c", "http2_settings": "AAMAAABk"}


@dataclass(frozen=True)
class Endpoint:
    """A URL, and a POST body for which it answers 200 with a JSON object that has `key`."""

    url: str
    body: bytes
    key: str


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    log = tmp_path_factory.mktemp("serve") / "stderr"
    with log.open("w") as stderr, serving(stderr=stderr) as server:
        yield server.origin
    assert log.read_text() == ""


@pytest.fixture(params=["mcp", "control"])
def endpoint(request, origin):
    if request.param == "mcp":
        return Endpoint(f"{origin}/mcp", message("initialize", INITIALIZE), "result")
    return Endpoint(f"{origin}/control/servers/default/wait", b'{"kind": "start"}', "seq")


@pytest.fixture
def connection(endpoint):
    with Connection(endpoint.url) as connection:
        yield connection


def as_http_1_0(request):
    return request.replace(b" HTTP/1.1\r\n", b" HTTP/1.0\r\n", 1)


def chunked(body):
    return b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)


def last_response(connection):
    """Read to a FIN, and return the head in lower case and the body."""
    data, ending = connection.read_to_the_end()
    assert ending == "fin"
    head, _, body = data.partition(b"\r\n\r\n")
    return head.decode().lower(), body


def test_http_1_0_is_answered_and_closed(connection, endpoint):
    connection.socket.sendall(as_http_1_0(connection.encoded(endpoint.body, host=None, expect="100-continue")))
    head, body = last_response(connection)
    assert head.startswith("http/1.1 200") and "connection: close" in head
    assert endpoint.key in json.loads(body)


def test_http_1_0_keeps_its_connection_when_it_asks_to(origin):
    with Connection(f"{origin}/mcp") as connection:
        connection.initialize()
        for _ in range(2):
            connection.socket.sendall(as_http_1_0(connection.encoded(echo(), connection="keep-alive")))
            response = connection.response()
            assert (response.status, response.headers["connection"]) == (200, "keep-alive")


@pytest.mark.parametrize("verb", ["POST", "GET"])
def test_an_event_stream_for_http_1_0_has_no_chunks_and_ends_with_the_connection(verb):
    profile = {"rules": [{"when": {"method": "tools/call"}, "do": {"send": "note"}}]}
    with Simulator(profile) as server, Connection(server.url) as connection:
        request = connection.initialize().encoded(echo() if verb == "POST" else b"", verb, connection="keep-alive")
        connection.socket.sendall(as_http_1_0(request))
        if verb == "GET":
            server.wait_for(kind="stream")
            server.do({"send": "note"}, {"close": {"what": "events"}})
        head, body = last_response(connection)
    assert "transfer-encoding" not in head and "connection: close" in head
    assert body.startswith((b"id: ", b"event: ")) and body.endswith(b"}\n\n")


@pytest.mark.parametrize("path", ["/", "/control/servers/default/journal", "/page/feed?server=default", "/nowhere"])
def test_a_control_response_for_http_1_0_has_no_chunks(origin, path):
    with Connection(origin) as connection:
        connection.socket.sendall(as_http_1_0(connection.encoded(verb="GET", path=path)))
        head, body = last_response(connection)
    assert "transfer-encoding" not in head and f"content-length: {len(body)}" in head


def test_an_event_stream_closes_its_connection_when_asked_to():
    with Simulator() as server, Connection(server.url) as connection:
        connection.initialize().send(verb="GET", connection="close")
        server.wait_for(kind="stream")
        server.do({"close": {"what": "events"}})
        head, body = last_response(connection)
    assert ("connection: close" in head, "keep-alive" in head, body) == (True, False, b"0\r\n\r\n")


@pytest.mark.parametrize("is_chunked", [False, True])
def test_an_h2c_offer_with_connection_close_is_answered(connection, endpoint, is_chunked):
    framing = {"content_length": None, "transfer_encoding": "chunked"} if is_chunked else {}
    body = chunked(endpoint.body) if is_chunked else endpoint.body
    connection.send(body, connection="Upgrade, HTTP2-Settings, close", **H2C, **framing)
    head, body = last_response(connection)
    assert head.startswith("http/1.1 200") and endpoint.key in json.loads(body)


def test_pipelined_h2c_offers_are_all_answered(connection, endpoint):
    offer = {"connection": "Upgrade, HTTP2-Settings", **H2C}
    connection.socket.sendall(
        connection.encoded(endpoint.body, **offer)
        + connection.encoded(chunked(endpoint.body), content_length=None, transfer_encoding="chunked", **offer)
        + connection.encoded(verb="GET", path="/control/health", content_length=None, **offer)
        + connection.encoded(endpoint.body, connection="close")
    )
    data, ending = connection.read_to_the_end()
    assert (data.count(b"HTTP/1.1 200 OK\r\n"), ending) == (4, "fin")


def test_an_h2c_offer_may_wait_for_100_continue(connection, endpoint):
    connection.send(content_length=len(endpoint.body), expect="100-continue", connection="upgrade", **H2C)
    assert connection.read_until(b"\r\n\r\n") == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.socket.sendall(endpoint.body)
    assert endpoint.key in connection.response().json


@pytest.mark.parametrize(
    ("verb", "target", "status"),
    [
        ("GET", "{origin}", 200),
        ("GET", "{origin}?a=b", 200),
        ("GET", "{origin}/control/health", 200),
        ("OPTIONS", "{origin}/mcp", 204),
        ("OPTIONS", "/%6dcp#fragment", 204),
        ("OPTIONS", "*", 404),
        ("GET", "//", 404),
        ("GET", "/%ff%00%", 404),
        ("GET", "/servers/%ff/mcp", 404),
        ("CONNECT", "localhost:80", 400),
        ("CONNECT", "/mcp", 400),
        ("GET", "mcp", 400),
        ("GET", "http://", 400),
        ("GET", "http://localhost:99999/mcp", 400),
        ("GET", "/é", 400),
        ("GET", "/a b", 400),
        pytest.param("GET", "/" + "a" * 100_000, 400, id="very long"),
        ("FROB", "/mcp", 400),
    ],
)
def test_any_target_gets_an_answer(origin, verb, target, status):
    with Connection(origin) as connection:
        assert connection.ask(verb=verb, path=target.format(origin=origin)).status == status


def test_a_request_that_is_not_http_is_refused_after_those_before_it(connection, endpoint):
    connection.socket.sendall(connection.encoded(endpoint.body) + b"\x16\x03\x01 not HTTP")
    head, rest = last_response(connection)
    assert head.startswith("http/1.1 200") and rest.endswith(b"The request is not valid HTTP.")


def test_a_length_may_have_any_number_of_leading_zeros(connection, endpoint):
    assert connection.ask(endpoint.body, content_length=f"{len(endpoint.body):05000}").status == 200


def test_a_trailer_is_not_taken_for_a_header(connection, endpoint):
    body = chunked(endpoint.body)[:-2] + b"origin: https://elsewhere.example\r\n\r\n"
    assert connection.ask(body, content_length=None, transfer_encoding="chunked").status == 200


def test_a_huge_length_is_refused_before_any_of_the_body(connection):
    response = connection.ask(content_length=2**31)
    assert (response.status, str(limits.MESSAGE_BYTES).encode() in response.body) == (413, True)


def test_a_huge_length_gets_no_100_continue(connection):
    connection.send(content_length=2**31, expect="100-continue")
    head, _ = last_response(connection)
    assert head.startswith("http/1.1 413") and "connection: close" in head


@pytest.mark.parametrize("headers", [{}, {"connection": "close"}, {"expect": "100-continue"}], ids=str)
def test_a_client_that_sends_a_huge_body_before_it_reads_still_gets_the_refusal(connection, headers):
    assert connection.ask(b"x" * (2 * limits.MESSAGE_BYTES + limits.MIB), content_length=2**31, **headers).status == 413


def test_an_oversized_chunked_body_is_refused_before_its_end_and_the_connection_goes_on(connection, endpoint):
    unended = chunked(b"x" * (limits.MESSAGE_BYTES + 1)).removesuffix(b"0\r\n\r\n")
    assert connection.ask(unended, content_length=None, transfer_encoding="chunked").status == 413
    connection.socket.sendall(chunked(b"more"))
    assert connection.ask(endpoint.body).status == 200


@pytest.mark.parametrize("lines", [1, 11_000])
def test_oversized_headers_are_refused_with_no_reset(connection, endpoint, lines):
    connection.send(endpoint.body, **{f"x{n}": "x" * (1100 * 1024 // lines) for n in range(lines)})
    head, body = last_response(connection)
    assert head.startswith("http/1.1 400") and str(limits.HEADER_BYTES).encode() in body


def test_headers_just_under_the_limit_are_accepted(connection, endpoint):
    assert connection.ask(endpoint.body, x="x" * (limits.HEADER_BYTES - 1000)).status == 200


def test_oversized_trailers_are_refused(connection, endpoint):
    body = chunked(endpoint.body)[:-2] + b"x: " + b"x" * 2 * limits.HEADER_BYTES
    assert connection.ask(body, content_length=None, transfer_encoding="chunked").status == 400


@pytest.mark.parametrize("read_size", [1000, 65_536, 256_000, limits.HEADER_BYTES, 4 * limits.MIB])
@pytest.mark.parametrize("excess", [-100, 100])
def test_the_limit_on_headers_does_not_depend_on_how_they_are_split(read_size, excess):
    earlier = b"POST /mcp HTTP/1.1\r\ncontent-length: 200000\r\n\r\n" + b"x" * 200_000
    data = earlier + b"GET /mcp HTTP/1.1\r\nx: " + b"x" * (limits.HEADER_BYTES + excess) + b"\r\n\r\n"
    parser = RequestParser()
    for start in range(0, len(data), read_size):
        parser.feed(data[start : start + read_size])
    assert (len(parser.ready), parser.error is None) == ((2, True) if excess < 0 else (1, False))


def test_mcp_and_control_requests_are_answered_in_the_order_they_were_pipelined(origin):
    with Connection(f"{origin}/mcp") as connection:
        connection.initialize()
        pair = connection.encoded(verb="GET", path="/control/health") + connection.encoded(message("ping"))
        connection.socket.sendall(pair * 20 + connection.encoded(verb="HEAD", path="/", connection="close"))
        responses = connection.read_to_the_end()[0].split(b"HTTP/1.1 200 OK\r\n")[1:]
    assert [b'"jsonrpc"' in each for each in responses] == [False, True] * 20 + [False]


def test_a_client_that_stops_sending_after_its_request_gets_the_response(origin):
    with Connection(f"{origin}/mcp") as connection:
        connection.socket.sendall(connection.initialize().encoded(message("ping")))
        connection.socket.shutdown(socket.SHUT_WR)
        head, body = last_response(connection)
    assert head.startswith("http/1.1 200")
    assert json.loads(body)["result"] == {}
