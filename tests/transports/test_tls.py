"""HTTPS: certificates, failed handshakes, and the ways in. test_sockets.py runs the wire faults under it."""

import json
import os
import socket
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from simulator import ProfileError, Simulator, SimulatorError
from simulator.cli import main
from tests.harness.processes import COMMAND, PATIENCE, run, serving
from tests.harness.raw import INITIALIZE, Child, Connection, echo, message

pytestmark = pytest.mark.slow

BAD = {"expired": "has expired", "wrong-host": "mismatch", "untrusted": "unable to get local issuer"}
WITHOUT_TRUSTME = [sys.executable, "-c", "import sys; sys.modules['trustme'] = None; import simulator.__main__"]
CLIENT = """
import os, ssl, sys, httpx
trust = {"ca": ssl.create_default_context(cafile=os.environ["MCP_SIMULATOR_CA_FILE"]), "default": True, "all": False}
try:
    httpx.post(sys.argv[1], json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": %r},
        headers={"accept": "application/json, text/event-stream"}, verify=trust[sys.argv[2]], trust_env=False)
except httpx.ConnectError:
    pass
"""


def with_certificate(certificate):
    return {"server": {"tls": certificate}}


def trusting(ca_file):
    context = ssl.create_default_context(cafile=ca_file)
    # The default from Python 3.13.
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    return context


def initialize(url, verify):
    headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
    return httpx.post(url, content=message("initialize", INITIALIZE), headers=headers, verify=verify, trust_env=False)


def dial(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port), PATIENCE)


def verdict(server):
    return next(each.verdict for each in server.verdicts() if each.check == "verifies-certificates")


def command(*arguments, program=COMMAND):
    return subprocess.run([*program, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE)


@pytest.mark.parametrize(
    "arguments", [{"tls": True}, {"profile": with_certificate("valid")}], ids=["option", "profile"]
)
def test_a_client_that_trusts_the_authority_is_served(arguments):
    with Simulator(**arguments) as server:
        assert server.url.startswith("https://") and server.sse_url.startswith("https://")
        assert initialize(server.url, trusting(server.ca_file)).status_code == 200
    assert server.journal(kind="tls") == [] and server.unfired() == {}
    assert "PRIVATE" not in Path(server.ca_file).read_text()


@pytest.mark.parametrize("name", ["localhost", "::1", "simulator", "a.b.example"])
def test_the_certificate_is_for_the_name_that_the_client_asks_for(name):
    with Simulator(tls=True) as server, dial(server.url) as plain:
        with trusting(server.ca_file).wrap_socket(plain, server_hostname=name) as secured:
            assert secured.version()


def test_a_name_that_no_certificate_can_hold_gets_the_usual_one():
    with Simulator(tls=True) as server, dial(server.url) as plain:
        with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
            trusting(server.ca_file).wrap_socket(plain, server_hostname="no name!")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
@pytest.mark.parametrize("certificate", BAD)
def test_a_bad_certificate_has_its_own_flaw_and_refusing_it_passes(certificate, version):
    with Simulator(with_certificate(certificate)) as server:
        assert server.unfired() == {"server.tls": "no client began a TLS handshake"}
        (trust := trusting(server.ca_file)).maximum_version = version
        with pytest.raises(httpx.ConnectError, match=BAD[certificate]):
            initialize(server.url, trust)
        assert server.wait_for(rule="server.tls").occurrence == 1
        entry = server.wait_for(kind="tls")
        assert (entry.event, entry.certificate, entry.rule) == ("failed", certificate, "server.tls")
        assert f"TLS handshake failed, {certificate} certificate: the client sent the alert" in server.timeline()
        assert verdict(server) == "pass"
        server.assert_client_ok(strict=True)
        server.reset()
        assert server.unfired() == {}


@pytest.mark.parametrize("certificate", BAD)
def test_a_client_that_does_not_verify_fails(certificate):
    with Simulator(with_certificate(certificate)) as server:
        assert initialize(server.url, False).status_code == 200
        with pytest.raises(AssertionError, match="verifies-certificates"):
            server.assert_client_ok()


def test_a_client_that_trusts_nothing_has_not_met_an_expired_certificate():
    with Simulator(with_certificate("expired")) as server:
        with pytest.raises(httpx.ConnectError):
            initialize(server.url, True)
        assert server.wait_for(kind="tls").alert == "unknown_ca"
        assert verdict(server) == "not-exercised"
        assert "does not trust the authority" in server.unfired()["server.tls"]


def test_a_hang_up_with_no_alert_neither_passes_nor_fails():
    careless = ssl.create_default_context()
    careless.check_hostname, careless.verify_mode = False, ssl.CERT_NONE
    with Simulator(with_certificate("wrong-host")) as server:
        with dial(server.url) as plain:
            careless.wrap_socket(plain).close()
        assert server.wait_for(kind="tls").event == "unused"
        assert verdict(server) == "not-observable"


@pytest.mark.parametrize("data", [b"\x16\x03\x01", b"\x16\x03\x01\x00\x04junk"], ids=["cut short", "junk"])
def test_a_handshake_that_never_saw_the_certificate_does_not_count(data):
    with Simulator(with_certificate("untrusted")) as server:
        dial(server.url).close()
        with dial(server.url) as plain:
            plain.sendall(data)
        assert server.wait_for(kind="tls").event == "unnegotiated"
        assert verdict(server) == "not-exercised" and "server.tls" in server.unfired()
    assert len(server.journal(kind="tls")) == 1


def test_failed_handshakes_alone_are_no_pass_and_beside_a_client_no_accusation():
    with Simulator(tls=True) as server:
        with pytest.raises(httpx.ConnectError):
            initialize(server.url, True)
        server.wait_for(kind="tls", event="failed")
        with pytest.raises(SimulatorError, match=r"no client got past TLS \(the client sent the alert unknown_ca"):
            server.assert_client_ok()
        initialize(server.url, trusting(server.ca_file))
        server.assert_client_ok()


def test_plain_http_is_refused_and_reaches_no_rule():
    with Simulator(tls=True) as server:
        response = initialize(server.url.replace("https", "http"), False)
        assert (response.status_code, response.text) == (400, "This URL is served over HTTPS only.")
        assert [each.event for each in server.journal(kind="tls")] == ["plaintext"]
        assert server.journal(kind="received") == []


def test_a_stop_in_the_middle_of_a_handshake_is_not_the_client_s_failure():
    with Simulator(tls=True) as server, dial(server.url) as plain:
        plain.sendall(b"\x16\x03\x01")
        with Connection(server.url) as later:
            later.initialize()
            server.stop()
    assert server.journal(kind="tls") == []


def test_megabytes_go_both_ways():
    text = "0123456789" * 300_000
    with Simulator(tls=True) as server, Connection(server.url) as connection:
        assert connection.initialize().ask(echo(text)).json["result"]["content"][0]["text"] == text


def test_the_relay_attaches_with_no_trust():
    with Simulator(tls=True) as server, Child(command=server.command) as child:
        child.initialize()
        assert child.ask(echo("piped"))["result"]["content"][0]["text"] == "piped"
    assert server.journal(kind="tls") == []


def test_sign_in_addresses_are_https_and_take_nothing_else():
    with Simulator("oauth", tls=True) as server:
        trust, origin = trusting(server.ca_file), server.url.removesuffix("/mcp")
        assert f'resource_metadata="{origin}/' in initialize(server.url, trust).headers["www-authenticate"]
        address = f"{origin}/.well-known/oauth-authorization-server"
        assert httpx.get(address, verify=trust).json()["token_endpoint"].startswith(origin)
        assert httpx.get(address.replace("https", "http")).status_code == 400


def test_what_cannot_be_meant_is_refused():
    with pytest.raises(TypeError, match=r"server\.tls"):
        Simulator(tls="expired")
    with pytest.raises(ProfileError, match="cannot be changed"):
        Simulator({"rules": [{"when": {"method": "ping"}, "do": {"change": with_certificate("expired")}}]})
    assert Simulator().ca_file is None


@pytest.mark.full
def test_serve_names_the_authority_and_its_control_api_takes_either_scheme():
    with serving("--tls", stderr=subprocess.PIPE) as process:
        ca_file = process.stderr.readline().strip().removeprefix("Authority to trust: ")
        trust, plain = trusting(ca_file), process.origin.replace("https", "http")
        assert httpx.get(f"{plain}/control/ca.pem").text == Path(ca_file).read_text()
        for origin in (process.origin, plain):
            made = httpx.post(f"{origin}/control/servers", json={}, verify=trust).json()
            assert made["url"].startswith(f"{process.origin}/servers/") and made["ca_file"] == ca_file
            assert initialize(made["url"], trust).status_code == 200
    assert sys.platform == "win32" or not os.path.exists(ca_file)


def test_a_bad_certificate_gets_a_port_of_its_own_only_on_request_and_for_as_long_as_it_lives():
    with serving() as process:
        servers, wanted = f"{process.origin}/control/servers", {"profile": with_certificate("expired"), "name": "old"}
        assert httpx.get(f"{process.origin}/control/ca.pem").status_code == 404
        refused = httpx.post(servers, json=wanted)
        assert refused.status_code == 422 and "cannot share a port" in refused.text
        made = httpx.post(servers, json=wanted | {"tls": True}).json()
        assert httpx.post(servers, json=wanted | {"tls": True}).status_code == 409
        with pytest.raises(httpx.ConnectError, match="has expired"):
            initialize(made["url"], trusting(made["ca_file"]))
        assert httpx.post(f"{servers}/old/wait", json={"kind": "tls"}).json()["alert"] == "certificate_expired"
        assert initialize(process.url, False).status_code == 200
        assert "ca_file" not in httpx.post(f"{servers}/default/reset").json()
        httpx.delete(f"{servers}/old")
        with pytest.raises(ConnectionRefusedError):
            dial(made["url"])


@pytest.fixture
def expired(tmp_path):
    (path := tmp_path / "expired.json").write_text(json.dumps(with_certificate("expired")))
    return path


@pytest.mark.parametrize(
    ("arguments", "said"), [(["serve", "--port", "0"], "add `--control-port 0`"), (["stdio"], "cannot fire on stdio")]
)
def test_a_certificate_is_refused_where_it_cannot_be_shown(expired, arguments, said):
    ended = command(*arguments, "-p", expired)
    assert ended.returncode == 2 and said in ended.stderr


@pytest.mark.full
@pytest.mark.parametrize(
    ("is_expired", "trust", "status", "said"),
    [
        (False, "ca", 0, "pass"),
        (False, "default", 1, "no client got past TLS"),
        (True, "ca", 0, "verifies-certificates"),
        (True, "default", 1, "does not trust the authority"),
        (True, "all", 1, "though the certificate has expired"),
    ],
)
def test_run_judges_a_client_on_what_it_met(expired, is_expired, trust, status, said):
    options = ["-p", expired] if is_expired else ["--tls"]
    ended = command("run", *options, "--", sys.executable, "-c", CLIENT % INITIALIZE, "{url}", trust)
    assert ended.returncode == status and said in ended.stdout, ended.stdout + ended.stderr


@pytest.mark.parametrize(
    ("arguments", "option"), [(["--tls"], "--tls"), (["-p", "bad-certificate"], "--control-port 0")], ids=str
)
def test_config_gives_an_https_entry_and_the_command_that_serves_it(arguments, option, capsys):
    assert main(["config", *arguments]) == 0
    printed = capsys.readouterr()
    assert '"https://127.0.0.1:8642/mcp"' in printed.out and option in printed.err


@pytest.mark.parametrize("arguments", [["serve", "--port", "0", "--tls"], ["demo", "bad-certificate"]], ids=str)
def test_without_the_extra_the_refusal_is_one_line(arguments):
    ended = command(*arguments, program=WITHOUT_TRUSTME)
    said = "mcp-simulator: TLS needs the extra `tls`: pip install 'mcp-simulator[tls]'\n"
    assert (ended.returncode, ended.stdout, ended.stderr) == (2, "", said)


def test_a_server_without_tls_loads_none_of_it():
    program = "import sys, simulator; simulator.Simulator().start().stop(); print(*sys.modules)"
    loaded = set(run(sys.executable, "-c", program).split())
    assert "simulator.runtime.service" in loaded
    assert not loaded & {"trustme", "cryptography", "simulator.runtime.tls.authority", "simulator.runtime.tls.layer"}
