"""Captures of a server that makes its clients sign in."""

from tests.harness.memory import Bench
from tests.harness.signing_in import SignIn
from tests.recording.hars import Har

CHALLENGE = {"status": 401, "headers": {"WWW-Authenticate": "Bearer"}}


def test_a_journals_sign_in_is_no_stray_reply_and_its_failure_is_noted(import_):
    failing = {"name": "busy", "when": {"endpoint": "token", "nth": 1}, "do": {"reply": {"status": 503}}}
    signing = SignIn(bench := Bench({"extends": "oauth", "rules": [failing]}))
    assert signing.redeem().status == 503
    client = signing.client(signing.tokens())
    client.initialize()
    client.call("echo", text="hello")
    imported = import_(bench.journal())
    assert "not expressed: the sign-in got HTTP 503 from `token`" in imported.said
    assert (imported.rules, "outside a request" in imported.said) == ({}, False)


def test_so_is_a_hars(import_):
    har = Har().connect()
    har.add("POST", "grant_type=refresh_token", url="https://id.example/token", status=400)
    assert "not expressed: a request for a token got HTTP 400 (entry 4)" in import_(har.json).said


def test_a_401_for_want_of_a_token_is_no_fault_however_late_it_comes(import_):
    har = Har().connect()
    har.call(1, **CHALLENGE)
    har.headers["Authorization"] = "Bearer first-1"
    har.call(1, "one")
    imported = import_(har.json)
    assert (imported.rules, "the sign-in is left out" in imported.said) == ({}, True)


def test_one_for_a_token_is_and_says_how_a_client_can_get_over_it(import_):
    har = Har()
    har.headers["Authorization"] = "Bearer first-1"
    har.connect().call(1, **CHALLENGE)
    har.call(1, "one")
    imported = import_(har.json)
    assert (list(imported.rules), "add `-p oauth`" in imported.said) == (["http-401-get_order"], True)
    signing = SignIn(Bench([imported.path, "oauth"]))
    client = signing.client(signing.tokens())
    client.initialize()
    assert client.call("get_order", id=1).http.status == 401
    assert client.call("get_order", id=1).text == "one"


def test_a_bad_certificate_is_named_with_or_without_traffic(import_):
    bench = Bench()
    bench.connect().call("echo", text="hello")
    entries = bench.journal()
    tls = {"seq": entries[-1]["seq"] + 1, "time": entries[-1]["time"], "server": entries[0]["server"], "kind": "tls"}
    tls |= {"event": "accepted", "certificate": "expired", "reason": "it went on"}
    assert "not expressed: the server's certificate has expired" in import_([*entries, tls]).said
    assert "use -p bad-certificate" in import_([entries[0], tls | {"seq": 2}]).said
