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


@pytest.mark.parametrize(("pack", "unpack"), [(bytes, bytes), (gzip.compress, gzip.decompress)])
def test_a_blob_that_holds_one_is_still_base64(import_, pack, unpack):
    har = named_in("bearer")
    har.call(1, {"content": [{"type": "image", "mimeType": "a/b", "data": base64_of(pack(f"<{TOKEN}>".encode()))}]})
    block = Bench(import_(har.json).path).connect().call("get_order", id=1).result["content"][0]
    assert unpack(base64.b64decode(block["data"], validate=True)) == b"<[redacted 1]>"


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


def signed_in_by(way):
    har, token_url = Har(), "https://id.example/token"
    match way:
        case "redirect":
            har.add("GET", url="https://id.example/a", status=302, headers={"Location": f"/cb?code={TOKEN}&state=s"})
        case "form":
            har.add("POST", f"grant_type=authorization_code&code={TOKEN}", url=token_url)
        case "params":
            params = [{"name": "client_secret", "value": TOKEN}]
            har.add("POST", url=token_url)["request"]["postData"] = {"params": params}
        case "page":
            har.add("GET", url="https://shop.example/api/session", body=json.dumps({"accessToken": TOKEN}))
        case "rpc":
            har.add("POST", {"jsonrpc": "2.0", "id": 1, "method": "in", "params": {"password": TOKEN}}, url=token_url)
        case "cookies":
            har.add("GET", url=token_url, headers={"Set-Cookie": f"theme=dark; Path=/\nsid={TOKEN}; Secure"})
    har.connect()
    match way:
        case "answer":
            har.add("POST", {"jsonrpc": "2.0", "id": 9, "result": {"action": "accept", "content": {"pin": TOKEN}}})
        case "blob":
            har.call(2, {"content": [{"type": "resource", "resource": {"blob": base64_of(f"API_KEY={TOKEN}\n")}}]})
        case "round":
            answers = {"q": {"action": "accept", "content": {"password": TOKEN}}}
            meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
            meta["io.modelcontextprotocol/clientCapabilities"] = {}
            har.ask("tools/call", {"name": "get_order", "inputResponses": answers, "_meta": meta}, text("In"))
    return har


@pytest.mark.parametrize("way", "redirect form params page rpc cookies answer blob round".split())  # noqa: SIM905
def test_so_is_one_from_any_way_of_signing_in(import_, way):
    har = signed_in_by(way)
    har.call(1, f"You are {TOKEN}.")
    written = import_(har.json).text
    assert "You are [redacted" in written
    assert base64_of(f"API_KEY={TOKEN}")[:-4] not in written


def test_a_pages_labels_and_a_short_code_are_no_secrets(import_):
    har = Har()
    har.add("GET", url="https://shop.example/en?code=SUMMER24", body=json.dumps({"resetToken": "Send it again"}))
    har.connect().call(1, "Send it again with SUMMER24")
    assert "Send it again with SUMMER24" in import_(har.json).text


@pytest.mark.parametrize(
    "form",
    ["zq9%2fXw%2b7%20kT", "zq9%252FXw%252B7%2520kT", r"zq9/Xw\u002B7 kT", "zq9&#x2F;Xw&#43;7 kT", "zq9/Xw%2B7+kT"],
)
def test_so_does_any_other_encoders_spelling(import_, form):
    har = Har().connect()
    har.call({"api_key": SECRET}, f"See {form}.")
    assert Bench(import_(har.json).path).connect().call("get_order", api_key="x").text == "See [redacted 1]."


@pytest.mark.parametrize("quoted", [str, json.dumps])
def test_and_base64_that_is_broken_into_lines(import_, quoted):
    har = named_in("bearer")
    lines = quoted(base64.encodebytes(f"{'.' * 42}{TOKEN}{'.' * 60}".encode()).decode())
    har.call(1, lines)
    replayed = Bench(import_(har.json).path).connect().call("get_order", id=1).text
    assert "[redacted 1]" in replayed
    assert base64_of(TOKEN)[:12] not in replayed


@pytest.mark.parametrize("session", ["open", "none"])
def test_no_part_of_one_is_in_a_note(import_, session):
    har = Har().connect()
    if session == "none":
        del har.headers["Mcp-Session-Id"]
    har.ask("resources/read", {"uri": f"https://a.example/{'x' * 35}?token={TOKEN}"}, status=400, body="No")
    imported = import_(har.json)
    assert "resources/read https://a.example/" in imported.said
    assert TOKEN[:12] not in imported.text + imported.said


def test_a_bridge_and_a_supplied_header_name_secrets_too():
    secrets, kept = Secrets(), "application/vnd.shop.v2+json"
    secrets.learn_from_launch(["bridge", f"https://a.example/{TOKEN}/mcp", "--header", "X-Api-Key: in-header-1"], {})
    secrets.learn_from_supplied_header("x-tenant", "Key eyJh.eyJzdWIi/OiIx.c2ln")
    secrets.learn_from_supplied_header("accept", kept)
    words = [TOKEN, "in-header-1", "eyJh.eyJzdWIi/OiIx.c2ln", kept]
    assert [each for each in secrets.remover_for(words).cleaned(words) if "[redacted" not in each] == [kept]


def test_one_full_of_backslashes_is_found_in_json_and_a_near_miss_is_left():
    secrets, secret = Secrets(), "q1" + "\\" * 60 + '\\"' * 40 + "z\\"
    secrets.learn(secret)
    texts = [secret, json.dumps(secret), json.dumps(json.dumps(secret)), json.dumps(f"z {secret[:-2]}")]
    assert ["[redacted" in each for each in secrets.remover_for(texts).cleaned(texts)] == [True, True, True, False]


def test_a_call_that_is_left_out_still_names_its_secrets(import_):
    har = Har().connect(tools=[ORDER | {"description": f"For {TOKEN}."}])
    har.call(1, json.dumps({"access_token": TOKEN}))
    assert "For [redacted 1]." in import_(har.json, "--lists-only").text
