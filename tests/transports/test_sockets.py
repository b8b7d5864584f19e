"""HTTP on real sockets: wire faults, and what must not go wrong."""

import ssl
import tracemalloc

import pytest

from simulator import Simulator, limits
from tests.harness.raw import INITIALIZE, Connection, echo, message

pytestmark = pytest.mark.usefixtures("either_scheme")


def failing(steps, **options):
    return Simulator({"rules": [{"when": {"method": "tools/call"}, "do": steps}]}, **options)


@pytest.mark.parametrize(
    ("steps", "last_bytes", "ending"),
    [
        ({"close": "reset"}, None, "reset"),
        ({"close": {"what": "connection"}}, None, "fin"),
        ({"frame": {"cut": 10}}, b'\r\n\r\n{"jsonrpc"', "fin"),
        ({"frame": {"cut": 10, "then": "reset"}}, b'\r\n\r\n{"jsonrpc"', "reset"),
        ([{"send": "note"}, {"close": "reset"}], b'"note"}\n\n\r\n', "reset"),
        ([{"send": "note"}, {"close": {"what": "connection"}}], b'"note"}\n\n\r\n', "fin"),
        (["answer", {"close": "reset"}], b'"hi"}]}}', "reset"),
    ],
    ids=str,
)
def test_a_reply_ends_as_scripted(steps, last_bytes, ending):
    with failing(steps) as server, Connection(server.url) as connection:
        connection.initialize().send(echo())
        data, how = connection.read_to_the_end()
    assert how == ending
    assert data.endswith(last_bytes) if last_bytes else data == b""


@pytest.mark.parametrize(
    ("close", "ending"),
    [({"what": "events", "how": "reset"}, "reset"), ({"what": "connection"}, "fin"), ({"what": "events"}, None)],
    ids=str,
)
def test_an_event_stream_ends_as_scripted(close, ending):
    with Simulator() as server, Connection(server.url) as connection:
        connection.initialize().send(verb="GET")
        assert b"text/event-stream" in connection.read_until(b"\r\n\r\n")
        server.do({"send": "last"}, {"close": close})
        if ending is None:
            assert b'"last"' in connection.read_until(b"0\r\n\r\n")
            assert connection.ask(echo()).status == 200
        else:
            data, how = connection.read_to_the_end()
            assert (data.endswith(b'"last"}\n\n\r\n'), how) == (True, ending)


def test_dripped_bytes_arrive_only_as_the_clock_moves():
    with (
        failing({"frame": {"chunk": 10, "pause": "1s"}}, clock="manual") as server,
        Connection(server.url) as connection,
    ):
        connection.initialize().send(echo())
        assert connection.read_until(b'{"jsonrpc"').endswith(b'\r\n\r\n{"jsonrpc"')
        server.advance("1s")
        assert connection.read_until(b'"id') == b':"2.0","id'


def test_a_silent_connection_ignores_later_requests_and_a_new_one_works():
    with failing(["answer", {"close": {"what": "connection", "how": "silent"}}]) as server:
        with Connection(server.url) as pooled, Connection(server.url, pooled.initialize().session_id) as fresh:
            assert pooled.ask(echo()).status == 200
            pooled.send(message("ping"))
            assert server.wait_for(kind="turned_away").reason == "the connection is silent"
            assert fresh.ask(message("ping")).status == 200
            pooled.socket.setblocking(False)
            with pytest.raises((BlockingIOError, ssl.SSLWantReadError)):
                pooled.socket.recv(1)


def test_connections_are_refused_and_then_accepted_on_the_same_port():
    with Simulator(clock="manual") as server, Connection(server.url) as idle:
        idle.initialize()
        for _ in range(2):
            server.do({"restart": "1s"})
            with pytest.raises(ConnectionRefusedError):
                Connection(server.url)
            server.advance("1s")
            with Connection(server.url, idle.session_id) as later:
                assert later.ask(echo()).status == 404
        assert idle.read_to_the_end() == (b"", "fin")


def test_a_client_that_hangs_up_is_noticed():
    with failing({"wait": "forever"}) as server:
        with Connection(server.url) as connection:
            connection.initialize().send(echo())
            server.wait_for("tools/call")
        assert server.wait_for(kind="disconnected").method == "tools/call"


@pytest.mark.parametrize(
    "steps", [{"send": {"raw": "x" * 10_000, "times": 100_000}}, {"frame": {"pad": "1GB"}}], ids=["flood", "one reply"]
)
def test_a_gigabyte_for_a_client_that_does_not_read_takes_little_memory(steps):
    with failing(steps) as server, Connection(server.url) as connection, Connection(server.url) as other:
        connection.initialize(), other.initialize()
        tracemalloc.start()
        try:
            connection.send(echo())
            # Some turns of the server's loop, with a little read in each.
            for _ in range(200):
                assert other.ask(message("ping")).status == 200
                connection.socket.recv(4096)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 10 * limits.MIB


def test_pipelined_requests_are_answered_in_order():
    with failing([{"wait": "1ms"}]) as server, Connection(server.url) as connection:
        connection.initialize()
        requests = [echo(id=n) if n % 500 == 0 else message("ping", id=n) for n in range(1500)]
        connection.socket.sendall(b"".join(map(connection.encoded, requests)))
        data = connection.read_until(b'"id":1499,')
    assert [int(part.split(b",")[0]) for part in data.split(b'"id":')[1:]] == list(range(1500))


def test_one_connection_carries_split_held_and_pipelined_requests():
    with failing({"hold": "g"}) as server, Connection(server.url) as connection:
        connection.initialize()
        ping = connection.encoded(message("ping"))
        assert [connection.ask(message("ping", id=n)).json["id"] for n in range(3)] == [0, 1, 2]
        connection.socket.sendall(ping[:-4])
        server.status()
        connection.socket.sendall(ping[-4:])
        assert connection.response().json["id"] == 1
        assert connection.ask(verb="GET", path="/nowhere").status == 404
        for count in (1, 2):
            connection.send(echo(id=count))
            server.wait_for(gate="g", count=count)
            connection.send(message("ping", id=9))
            server.do({"release": {"gate": "g", "once": True}})
            assert b'"id":%d,' % count in connection.read_until(b'"id":9,')
        server.do("expire_sessions")
        assert connection.ask(message("ping")).status == 404
        assert len(server.journal(kind="received", method="ping")) == 7


def test_an_offer_to_upgrade_is_ignored_and_a_header_may_come_twice():
    with Simulator() as server, Connection(server.url) as connection:
        connection.initialize()
        for _ in range(2):
            assert connection.ask(echo(), connection="Upgrade, HTTP2-Settings", upgrade="h2c").json["result"]
        assert connection.ask(echo(), accept="application/json\r\naccept: text/event-stream").status == 200


@pytest.mark.parametrize(
    ("step", "ending"), [("restart", "fin"), ({"close": {"what": "connection", "how": "reset"}}, "reset")], ids=str
)
def test_an_idle_connection_can_be_dropped(step, ending):
    with Simulator() as server, Connection(server.url) as idle:
        idle.initialize()
        server.do(step)
        assert idle.read_to_the_end() == (b"", ending)


def test_expect_continue_and_chunked_bodies_work():
    with Simulator() as server, Connection(server.url) as connection:
        connection.initialize().send(content_length=None, transfer_encoding="chunked", expect="100-continue")
        assert connection.read_until(b"\r\n\r\n").startswith(b"HTTP/1.1 100")
        connection.socket.sendall(b"%x\r\n%s\r\n0\r\n\r\n" % (len(echo()), echo()))
        assert connection.response().json["result"]["content"][0]["text"] == "hi"


def test_a_large_message_works_and_one_past_the_limit_is_refused():
    with Simulator() as server, Connection(server.url) as connection:
        connection.initialize()
        assert len(connection.ask(echo("x" * 5_000_000)).body) > 5_000_000
        refused = connection.ask(echo("x" * limits.MESSAGE_BYTES))
        assert (refused.status, str(limits.MESSAGE_BYTES) in refused.json["error"]["message"]) == (413, True)
        assert connection.ask(echo()).status == 200


def test_endless_headers_are_cut_off():
    with Simulator() as server, Connection(server.url) as connection, pytest.raises(OSError):
        connection.socket.sendall(b"POST /mcp HTTP/1.1\r\nx: ")
        for _ in range(100):
            connection.socket.sendall(b"x" * limits.MIB)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://elsewhere.example"}, 403),
        ({"origin": "http://localhost.elsewhere.example"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "elsewhere.example"}, 403),
        ({"origin": "http://localhost:5173"}, 200),
        ({"origin": "http://[::1]:3000", "host": "localhost"}, 200),
    ],
    ids=str,
)
def test_origin_and_host_are_checked(headers, status):
    with Simulator() as server, Connection(server.url) as connection:
        response = connection.ask(message("initialize", INITIALIZE), **headers)
        assert response.status == status
        assert response.headers["access-control-allow-origin"] == (headers["origin"] if status == 200 else None)
        assert len(server.journal(kind="turned_away")) == (status == 403)


def test_a_browser_can_preflight_and_read_the_session_id():
    origin = "http://localhost:5173"
    with Simulator() as server, Connection(server.url) as connection:
        allowed = connection.ask(verb="OPTIONS", origin=origin, access_control_request_headers="mcp-session-id")
        assert (allowed.status, allowed.headers["access-control-allow-headers"]) == (204, "mcp-session-id")
        connection.initialize().send(verb="GET", origin=origin)
        assert b"access-control-expose-headers: mcp-session-id" in connection.read_until(b"\r\n\r\n")


def test_stopping_does_not_wait_for_open_streams():
    with Simulator() as server, Connection(server.url) as stream, Connection(server.sse_url) as legacy:
        stream.initialize().send(verb="GET")
        legacy.send(verb="GET")
        assert b"data: /sse/messages?connection=" in legacy.read_until(b"connection=")
        server.wait_for(kind="stream", count=2)
        server.stop()
        stream.read_to_the_end()
        with pytest.raises(ConnectionRefusedError):
            Connection(server.url)


def test_the_head_of_a_get_stream_does_not_depend_on_the_release_of_a_dependency():
    with Simulator() as server, Connection(server.url) as connection:
        connection.initialize().send(verb="GET")
        assert connection.read_until(b"\r\n\r\n").splitlines()[1:-1] == [
            b"content-type: text/event-stream",
            b"cache-control: no-store",
            b"x-accel-buffering: no",
            b"connection: keep-alive",
            b"transfer-encoding: chunked",
        ]
