"""A generated profile either gives a located error, or loads and runs without an internal one."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulator import ProfileError
from simulator.catalogue.loading import load_for_drive
from simulator.checks import judge
from simulator.profile.layers import KEYS, bundled_files, bundled_source
from simulator.reports.timeline import plain_timeline
from simulator.steps import STEPS
from tests.harness.memory import PAIRINGS, STATELESS, Bench
from tests.robustness.strategies import examples, json_of

pytestmark = pytest.mark.slow

FIELDS = sorted({key for step in STEPS.values() for key in step.keys_of_language()})
junk = json_of([*KEYS, *STEPS, *FIELDS, "when", "1s", "forever", "${request.id}", "${x}", "echo", "healthy", "2.."])


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from places(node[key])


def converse(bench, client):
    if client.revision != STATELESS:
        client.initialize()
        client.finish_handshake()
    client.subscribe("sim://status")
    call = client.request("tools/call", {"name": "echo", "arguments": {"text": "é"}, "_meta": {"progressToken": 1}})
    bench.advance("1s")
    for method in ("tools/list", "resources/list", "resources/read", "prompts/get"):
        client.request(method, {"uri": "sim://status", "name": "greet"})
    client.notify("notifications/cancelled", {"requestId": call.id})
    bench.advance("2s")


def use(profile, pairing):
    bench = Bench(profile)
    for _ in range(2):
        client = bench.client(*pairing, {"roots": {}})
        if pairing[0] != "sse" or any(event.get("event") == "endpoint" for event in client.events.events):
            converse(bench, client)
        else:
            # An HTTP+SSE client that was given no endpoint can go no further, and only a rule may cause that.
            assert bench.journal(kind="rule")
        if pairing[0] == "stdio":
            client.launch.stdin_closed()
            client.launch.vanished()
        for wire in client.wires if pairing[0] != "stdio" else ():
            wire.hang_up()
        bench.settle()
    assert plain_timeline(bench.journal()) and judge(bench.journal())
    assert isinstance(bench.unfired(), dict)


@examples(150)
@given(st.sampled_from(["healthy", "session-expiry", "dropped-subscriptions", "narrowed-capabilities"]), st.data())
def test_a_bundled_profile_with_one_value_replaced(name, data):
    document = json.loads(json.dumps(bundled_source(name).document))
    variant = data.draw(st.sampled_from([None, *document.get("variants", ())][:4]))
    document |= document.pop("variants", {}).get(variant, {})
    container, key = data.draw(st.sampled_from(list(places(document))))
    container[key] = data.draw(junk)
    try:
        load_for_drive(document)
    except ProfileError as error:
        assert error.where.startswith(("profile", "--set")), error
    else:
        use(document, data.draw(st.sampled_from(PAIRINGS)))


@examples(200)
@given(st.sampled_from(sorted(bundled_files())), st.data())
def test_a_file_with_some_bytes_replaced(tmp_path_factory, name, data):
    text = bundled_source(name).text.encode()
    start = data.draw(st.integers(0, len(text)))
    noise = data.draw(st.binary(max_size=3) | st.text("{}[]:,-&*!|>'\"#$<? \n\t\\", max_size=4).map(str.encode))
    path = tmp_path_factory.getbasetemp() / "mutant.yaml"
    path.write_bytes(text[:start] + noise + text[start + data.draw(st.integers(0, 10)) :])
    try:
        load_for_drive(path)
    except ProfileError as error:
        assert error.where.startswith((f"{path}:", "profiles/", "--set")), error


TRIGGERS = [
    *({"method": each} for each in ("*", "initialize", "tools/call", "*/list", "*subscri*", "notifications/*")),
    *({"http": each} for each in ("*", "GET", "POST")),
    *({"event": each} for each in ("start", "stream_opened", "stream_closed", "stdin_closed")),
    *({"sent": "*"}, {"every": "700ms"}, {"after": "1s", "per": "session"}, {"idle": "500ms"}),
]
ANY_STEPS = [
    *("answer", "execute", "reply", "progress", "expire_sessions", "drop_subscriptions", "restart", "exit"),
    *({"answer": {"to": "events"}}, {"reply": {"status": 500}}, {"reply": {"body": "x"}}, {"reply": {"result": 1}}),
    *({"patch": {"set": {"id": None, "result": 1}}}, {"patch": {"status": 204}}, {"patch": {"remove": ["method"]}}),
    *({"frame": each} for each in ({"chunk": 99, "pause": "100ms"}, {"cut": 5}, {"compress": "gzip"}, {"form": "sse"})),
    *({"send": {"method": "a", "to": to, "times": 2}} for to in (None, "reply", "events", "stdout")),
    *({"send": {"raw": "x", "bare": True}}, {"log": "x"}, {"ask": "roots"}, {"ask": {}}),
    {"ask": {"ping": {}, "timeout": "1s", "otherwise": "expire_sessions"}},
    *({"wait": "1s"}, {"wait": "forever"}, {"hold": "g"}, {"release": "g"}, {"restart": "1s"}, {"state": "s"}),
    *(
        {"close": {"how": how, "what": what}}
        for how in ("clean", "reset", "silent")
        for what in (None, "replies", "events", "connection")
    ),
    *({"close": {"retry": "1s"}}, {"close": {"what": "listener", "for": "1s"}}, {"pin": {"replicas": 2}}),
    {"repeat": {"times": 2, "every": "1s", "do": {"send": "b"}}},
    *({"change": {"resources": {"sim://status": {"text": "x"}}, "scope": scope}} for scope in ("server", "session")),
    *({"change": {"server": {"versions": era}}} for era in ("handshake", "stateless")),
]
rules = st.fixed_dictionaries(
    {"when": st.sampled_from(TRIGGERS), "do": st.lists(st.sampled_from(ANY_STEPS), min_size=1, max_size=4)}
)


@examples(400)
@given(st.lists(rules, min_size=1, max_size=3), st.sampled_from(PAIRINGS))
def test_any_triggers_with_any_steps(written, pairing):
    try:
        load_for_drive({"rules": written})
    except ProfileError as error:
        assert "acts on a request" in error.cause or "fits no transport" in error.cause
    else:
        use({"rules": written}, pairing)


def fits_a_sending_rule(step):
    try:
        load_for_drive({"rules": [{"when": {"sending": "*"}, "do": step}]})
    except ProfileError:
        return False
    return True


sending_steps = st.deferred(lambda: st.sampled_from(list(filter(fits_a_sending_rule, ["drop", *ANY_STEPS]))))


@examples(40)
@given(st.lists(st.lists(sending_steps, min_size=1, max_size=3), min_size=1, max_size=2), st.sampled_from(PAIRINGS))
def test_any_steps_before_any_message_is_sent(scripts, pairing):
    talkative = {"when": {"method": "tools/call"}, "do": ["progress", {"log": "x"}, {"ask": "roots"}]}
    written = [talkative, *({"when": {"sending": "*"}, "do": script} for script in scripts)]
    profile = {"extends": "changing-resource", "rules": written}
    try:
        load_for_drive(profile)
    except ProfileError as error:
        assert "fits no transport" in error.cause
    else:
        use(profile, pairing)
