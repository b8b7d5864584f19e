"""No secret reaches a profile, wherever it was named and however it was repeated."""

import base64
import gzip
import json
from urllib.parse import quote

import pytest

from simulator.recording.secrets import Secrets
from tests.harness.memory import Bench
from tests.recording.hars import ORDER, Har, text

SECRET = "zq9/Xw+7 kT"
TOKEN = "tok_4f9a8b7c6d5e4f3a2b1c0d9e"


def base64_of(value):
    return base64.b64encode(value if isinstance(value, bytes) else value.encode()).decode()


def named_in(place):
    har = Har(
        {"query": f"https://a.example/mcp?key={TOKEN}", "path": f"https://a.example/{TOKEN}/mcp"}.get(place, "x://a")
    )
    har.headers |= {
        "bearer": {"Authorization": f"Bearer {TOKEN}"},
        "basic": {"Authorization": f"Basic {base64_of(f'me:{TOKEN}')}"},
        "cookie": {"Cookie": f"theme=midnight; sid={TOKEN}"},
        "header": {"X-Functions-Key": TOKEN},
        "added": {"X-Tenant": TOKEN},
    }.get(place, {})
    if place == "sign-in":
        har.add("POST", "grant_type=code", url="https://id.example/token", body=json.dumps({"access_token": TOKEN}))
    har.connect(tools=[ORDER | {"description": f"For {TOKEN}."}])
    if place == "argument":
        har.call({"password": TOKEN}, "Welcome")
    return har


@pytest.mark.parametrize("place", "query path bearer basic cookie header added sign-in argument".split())  # noqa: SIM905
def test_a_secret_is_removed_wherever_else_it_turns_up(import_, place):
    har = named_in(place)
    har.call(1, f"You are {TOKEN}, at midnight.")
    har.call(2, status=403, body=f"{TOKEN} may not")
    imported = import_(har.json, "--redact", "X-Tenant")
    assert TOKEN not in imported.text + imported.said
    assert Bench(imported.path).connect().call("get_order", id=1).text == "You are [redacted 1], at midnight."


FORMS = [quote(SECRET, safe=""), quote(SECRET), SECRET.encode().hex(), json.dumps(SECRET).replace("/", r"\/")]
FORMS += [base64_of(f"{lead}{SECRET}!") for lead in ("", "a", "ab")]


@pytest.mark.parametrize("form", FORMS)
def test_its_encoded_forms_go_too(import_, form):
    har = Har().connect()
    har.call({"api_key": SECRET}, f"See {form}")
    imported = import_(har.json)
    assert "[redacted 1]" in Bench(imported.path).connect().call("get_order", api_key="any other").text
    assert form not in imported.text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_blob_that_holds_one_is_still_base64(import_, pack):
    har = named_in("bearer")
    har.call(1, {"content": [{"type": "image", "mimeType": "a/b", "data": base64_of(pack(f"<{TOKEN}>".encode()))}]})
    block = Bench(import_(har.json).path).connect().call("get_order", id=1).result["content"][0]
    assert base64.b64decode(block["data"], validate=True) == b"<[redacted 1]>"


def test_what_only_looks_like_a_secret_stays(import_):
    har = Har().connect()
    data = {"max_tokens": 100, "pageToken": "page-two-of-five", "auth": "text", "pin": 1234, "count": 1234}
    har.call(1, text("text") | {"structuredContent": data})
    result = Bench(import_(har.json).path).connect().call("get_order", id=1).result
    assert result == text("text") | {"structuredContent": data | {"auth": "[redacted 1]", "pin": 0}}


def test_if_one_would_remain_nothing_is_written(import_):
    har = Har().connect(tools=None)
    har.headers["X-Api-Key"] = "inputSchema"
    har.call(1, "one")
    refused = import_(har.json)
    assert refused.status == 2
    assert "would leave a secret in the profile, from the header x-api-key, so nothing is written" in refused.said


def test_a_journals_placeholders_are_left_whole(import_):
    bench = Bench()
    bench.connect().call("echo", text=f"https://a.example/?token={TOKEN}&x=1")
    results = import_(bench.journal()).document["tools"]["echo"]["results"]
    assert results[0]["result"] == "https://a.example/?token=[redacted 1]&x=1"


def test_a_launch_names_secrets_in_its_words_and_its_environment():
    secrets = Secrets()
    environment = {"PWD": "/home/me/shop", "STRIPE_KEY": "sk_env_123", "DATABASE": "postgres://me:in-url-9@db/shop"}
    secrets.learn_from_launch(
        ["env", "TOKEN=assigned-1", "shop", "--api-key", "option-2", "--root", "/srv/a"], environment
    )
    words = ["sk_env_123", "in-url-9", "assigned-1", "option-2", "/home/me/shop", "/srv/a"]
    assert [each.startswith("[redacted") for each in secrets.remover_for(words).cleaned(words)] == [True] * 4 + [
        False
    ] * 2


def test_each_of_many_secrets_is_found_wherever_it_starts():
    secrets, values = Secrets(), [f"K{number}-{'x' * number}#" for number in range(1, 40)]
    for value in values:
        secrets.learn(value)
    for lead in range(8):
        for value in values:
            written = f"{' ' * lead}{value}"
            assert secrets.remover_for(written).cleaned(written).strip().startswith("[redacted")
