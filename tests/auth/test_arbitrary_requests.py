"""Whatever is asked of the authorization server, and whatever a rule does there, nothing breaks or leaks."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulator.checks import judge
from simulator.reports.timeline import plain_timeline
from tests.harness.memory import Bench
from tests.harness.signing_in import REDIRECT, SignIn, content
from tests.robustness.strategies import examples

TEXT = st.text(max_size=12) | st.sampled_from(
    ["http://[", "http://localhost:99999/", "http://127.0.0.1:1/\n", "client-²", "client-1", "mcpsim_code_1_", REDIRECT]
)
VALUES = st.recursive(st.none() | st.booleans() | st.integers() | TEXT, lambda inner: st.lists(inner, max_size=2))
PARAMETERS = (
    *("client_id", "client_secret", "redirect_uri", "state", "scope", "resource", "response_type", "grant_type"),
    *("code_challenge", "code_challenge_method", "code_verifier"),
)
METADATA = ("redirect_uris", "grant_types", "response_types", "scope", "token_endpoint_auth_method", "client_name")
JSON = {"content-type": "application/json"}
STEPS = [
    *("answer", "execute", "reply", "expire_sessions", "drop_subscriptions", "restart", "revoke_grants"),
    *({"close": how} for how in ("clean", "reset", "silent")),
    *({"frame": frame} for frame in ({"chunk": 1}, {"cut": "half"}, {"form": "sse"}, {"compress": "gzip"})),
    {"answer": {"to": "events"}},
    {"send": {"method": "notifications/x"}},
    {"progress": {}},
    {"log": "a"},
    {"ask": {"roots": {}}},
    {"pin": {"replicas": 2}},
    {"patch": {"set": {"code": [1, {"a": None}]}}},
    {"reply": {"result": 5}},
]


def assert_readable_and_clean(bench):
    journal = bench.journal()
    assert judge(journal) and plain_timeline(journal)
    assert "mcpsim_" not in json.dumps(journal)


@pytest.mark.full
@examples(150)
@given(
    st.dictionaries(st.sampled_from(METADATA), VALUES, max_size=2),
    st.dictionaries(st.sampled_from(PARAMETERS), st.none() | TEXT | st.lists(TEXT, max_size=2), max_size=3),
    st.text(st.characters(max_codepoint=255), max_size=12),
)
def test_any_request_gets_an_answer_and_any_redirect_is_to_loopback(metadata, parameters, credentials):
    app = SignIn(Bench("oauth"))
    tokens = app.tokens()
    responses = [app.register(**metadata)]
    app.client_id = "test-client"
    responses += [app.authorize(**parameters), app.redeem(**parameters)]
    responses += [app.refresh(tokens, headers={"authorization": f"Basic {credentials}"})]
    for response in responses:
        if response.status == 302:
            assert response.headers["location"].startswith(f"{REDIRECT}?")
        else:
            assert response.status in (200, 201) or (response.status in (400, 401) and content(response)["error"])
    assert_readable_and_clean(app.bench)


@pytest.mark.parametrize("after", [[], ["answer"]], ids=["alone", "after-answer"])
@pytest.mark.parametrize("step", STEPS, ids=str)
def test_any_step_can_stand_in_a_rule_on_any_endpoint(step, after):
    endpoints = ["resource_metadata", "register", "authorize", "token", "challenge"]
    app = SignIn(Bench({"auth": {}, "rules": [{"when": {"endpoint": endpoints}, "do": [*after, step]}]}))
    app.get("/.well-known/oauth-protected-resource")
    app.http("POST", "/register", json.dumps({"redirect_uris": [REDIRECT]}).encode(), JSON)
    app.authorize()
    app.redeem("a-code")
    app.bench.client().initialize()
    app.bench.advance("1s")
    assert len(app.bench.journal(kind="rule")) == len(endpoints)
    assert_readable_and_clean(app.bench)
