"""Triggers and conditions."""

import pytest

from tests.harness.memory import LATEST, STATELESS, TRANSPORTS, Bench, with_rules

HIT = {"reply": {"result": {"hit": True}}}
NOTE = {"send": "notifications/note"}


def is_hit(call):
    return call.response.get("result") == {"hit": True}


def firing_times(bench):
    return [entry["time"] for entry in bench.journal(kind="rule")]


@pytest.mark.parametrize(
    ("nth", "expected"), [(2, [2]), ("4..", [4, 5]), ("..2", [1, 2]), ("2..4", [2, 3, 4]), ([1, "4.."], [1, 4, 5])]
)
def test_nth_counts_only_what_meets_the_other_conditions(nth, expected):
    client = with_rules(({"method": "tools/call", "name": "echo", "nth": nth}, HIT)).connect()
    hits = []
    for number in range(1, 6):
        client.call("create_order", item="x")
        hits += [number] if is_hit(client.call("echo", text="")) else []
    assert hits == expected


@pytest.mark.parametrize(("per", "expected"), [("server", [1, 0, 0]), ("session", [1, 1, 0]), ("token", [1, 0, 1])])
def test_what_keeps_its_own_count(per, expected):
    bench = with_rules(({"method": "ping", "nth": 1, "per": per}, HIT))
    first, second = bench.connect(), bench.connect()
    turns = [(first, "a"), (second, "a"), (first, "b")]
    assert [is_hit(client.request("ping", headers={"authorization": token})) for client, token in turns] == expected


def test_rules_count_a_request_that_an_earlier_rule_settles():
    rules = [({"method": "ping", "nth": n}, {"reply": {"result": n}}) for n in (1, 2, 3)]
    client = with_rules(*rules).connect()
    assert [client.request("ping").result for _ in range(4)] == [1, 2, 3, {}]


@pytest.mark.parametrize(
    ("pattern", "expected"), [("tools/*", [1, 0, 0]), ("*/list", [1, 1, 0]), (["ping", "t*s/l*t"], [1, 0, 1])]
)
def test_a_method_is_a_name_a_glob_or_a_list(pattern, expected):
    client = with_rules(({"method": pattern}, HIT)).connect()
    assert [is_hit(client.request(method)) for method in ("tools/list", "prompts/list", "ping")] == expected


@pytest.mark.parametrize(
    ("expectation", "expected"),
    [
        ({"absent": True}, [1, 0, 0, 0, 0]),
        (None, [0, 1, 0, 0, 0]),
        ("", [0, 0, 1, 0, 0]),
        (1, [0, 0, 0, 1, 0]),
        (True, [0, 0, 0, 0, 1]),
        ({"regex": "^(1|true)$"}, [0, 0, 0, 1, 1]),
        ({"not": {"absent": True}}, [0, 1, 1, 1, 1]),
        ({"not": ""}, [1, 1, 0, 1, 1]),
    ],
)
def test_absent_null_and_empty_differ(expectation, expected):
    client = with_rules(({"method": "ping", "match": {'params."a.b".0': expectation}}, HIT)).connect()
    assert [is_hit(client.request("ping", {"a.b": items})) for items in ([], [None], [""], [1], [True])] == expected


def test_headers_match_in_any_case():
    client = with_rules(({"method": "ping", "headers": {"X-Try": 2}}, HIT)).connect()
    assert [is_hit(client.request("ping", headers={"x-try": value})) for value in ("1", "2", None)] == [0, 1, 0]


def test_sessions_are_counted_by_initialize_alone():
    bench = with_rules(({"method": "ping", "session": 2}, HIT))
    bench.client("stdio"), bench.client("sse"), bench.client("http", STATELESS).request("server/discover")
    assert [is_hit(bench.connect(transport).request("ping")) for transport in TRANSPORTS] == [0, 1, 0]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_an_expired_session_can_be_matched(transport):
    bench = with_rules(({"method": "*", "session": "expired"}, HIT))
    client = bench.connect(transport)
    assert not is_hit(client.request("ping"))
    bench.do("expire_sessions")
    assert is_hit(client.request("ping"))
    assert not is_hit(client.connect().request("ping"))


def test_transport_era_and_state():
    bench = with_rules(({"method": "tools/list", "transport": "stdio", "era": "stateless", "state": "on"}, HIT))
    clients = [bench.connect(*pairing) for pairing in (("stdio", STATELESS), ("stdio", LATEST), ("http", STATELESS))]
    assert not is_hit(clients[0].request("tools/list"))
    bench.do({"state": "on"})
    assert [is_hit(client.request("tools/list")) for client in clients] == [1, 0, 0]


def test_chance_follows_the_seed_and_no_other_rule():
    def hits(seed, *more):
        rule = {"name": "flaky", "when": {"method": "ping", "chance": 0.3}, "do": HIT}
        client = Bench({"rules": [*more, rule]}, seed=seed).connect("stdio")
        return [is_hit(client.request("ping")) for _ in range(100)]

    assert 15 < sum(hits(0)) < 45
    assert hits(0) == hits(0, {"when": {"method": "ping", "chance": 0.5}, "do": "answer"}) != hits(1)


def test_after_and_every_land_exactly_on_their_times():
    bench = with_rules(({"after": "250ms"}, {"state": "a"}), ({"every": "100ms", "nth": "2.."}, {"state": "b"}))
    bench.advance("400ms")
    assert firing_times(bench) == [0.2, 0.25, 0.3, 0.4]


def test_timers_per_session_run_from_its_start_to_its_end():
    bench = with_rules(({"every": "1s", "per": "session"}, NOTE))
    first = bench.connect()
    bench.advance("1500ms")
    second = bench.connect()
    bench.advance("1s")
    first.http("DELETE")
    bench.advance("1s")
    assert firing_times(bench) == [1, 2, 2.5, 3.5]
    assert [len(client.received("notifications/note")) for client in (first, second)] == [2, 2]


def test_idle_fires_once_for_each_quiet_spell():
    bench = with_rules(({"idle": "1s"}, {"state": "quiet"}))
    client = bench.connect()
    for pause in ("900ms", "5s", "5s"):
        bench.advance(pause)
        client.request("ping")
    assert firing_times(bench) == [1.9, 6.9]


def test_firings_of_a_timer_never_pile_up():
    bench = with_rules(({"every": "1ms"}, {"hold": "gate"}))
    bench.advance("1h")
    assert len(firing_times(bench)) == 1


def test_stream_events():
    bench = with_rules(({"event": "stream_opened"}, NOTE), ({"event": "stream_closed"}, {"state": "closed"}))
    client = bench.connect()
    assert (len(client.events.messages), bench.engine.rulebook.state) == (1, "start")
    client.events.hang_up()
    assert bench.engine.rulebook.state == "closed"


def test_an_http_rule_sees_a_body_that_is_not_a_message():
    client = with_rules(({"http": "POST"}, {"reply": {"status": 503}})).client()
    assert client.send(b"{nope").http.status == 503


@pytest.mark.parametrize("times", [1, 10])
def test_rules_that_set_one_another_off_come_to_an_end(times):
    bench = with_rules(({"sent": "a"}, {"send": {"method": "b", "times": times}}), ({"sent": "b"}, {"send": "a"}))
    client = bench.connect("stdio")
    bench.do({"send": "a"})
    assert 100 <= len(client.messages) < 1100
    (skipped,) = bench.journal(kind="skipped")
    assert "the chain ends" in skipped["reason"]


@pytest.mark.parametrize(
    ("when", "revision", "reason"),
    [
        ({"method": "ping", "per": "session"}, STATELESS, "the client chose 2026-07-28; this rule needs a session"),
        ({"method": "server/discover"}, LATEST, "the client chose a handshake revision; this rule needs 2026-07-28"),
        ({"http": "GET"}, LATEST, "the client used stdio; this rule needs http or sse"),
        ({"method": "tools/call", "nth": 3}, LATEST, "it waits for occurrence 3, and saw 1"),
        ({"method": "tools/call", "name": "ecko"}, LATEST, "it waits for ecko, and saw only echo"),
        ({"method": "tools/call", "match": {"params.arguments.text": "b"}}, LATEST, 'params.arguments.text was "a"'),
        ({"method": "tools/call", "session": 2}, LATEST, "it waits for session 2, and met session 1"),
        ({"method": "tools/call", "state": "on"}, LATEST, "it waits for the state on, and met start"),
        ({"method": "tool/call"}, LATEST, "there was no tool/call, only tools/call"),
        ({"after": "1m"}, LATEST, "1m never passed; the manual clock moves only on `advance`"),
    ],
)
def test_a_rule_that_never_fired_is_explained(when, revision, reason):
    bench = with_rules((when, {"state": "x"}))
    bench.connect("stdio", revision).call("echo", text="a")
    assert list(bench.unfired().values()) == [reason]


def test_a_rule_for_another_transport_is_excused_when_one_for_this_transport_exists():
    bench = with_rules(({"method": "ping", "transport": "stdio"}, HIT), ({"method": "ping", "transport": "http"}, HIT))
    assert list(bench.unfired().values()) == ["no client sent anything"] * 2
    bench.connect().request("ping")
    assert bench.unfired() == {}
