"""`import` takes files as people really have them, or says what to do."""

import base64
import gzip
import json

import pytest

from simulator.cli import main
from tests.harness.memory import Bench
from tests.recording.hars import ORDER, REFUND, Har, events, text

STREAM = "text/event-stream"


def one_call(url="https://shop.example/mcp", result="one"):
    har = Har(url).connect()
    har.call(1, result)
    return har


def answer_of(imported, order=1):
    assert imported.status == 0, imported.said
    return Bench(imported.path).connect().call("get_order", id=order).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_traffic_and_the_files_encoding_change_nothing(import_, encoding):
    har = one_call(result="één")
    plain = import_(har.json).text
    har.add("OPTIONS", status=204)
    har.add("GET", url="https://shop.example/logo.png", status=404)
    har.add("POST", {"jsonrpc": "2.0", "id": 1, "method": "eth_call"}, url="https://chain.example/")
    for entry in har.entries[-2:]:
        entry["request"]["headers"] = []
    har.entries += [{}, None, {"request": {"method": "POST", "postData": {"text": "jsonrpc"}}, "response": 7}]
    assert (
        import_(json.dumps(har.json, ensure_ascii=False, indent=2).replace("\n", "\r\n").encode(encoding)).text == plain
    )


def test_entries_are_taken_in_order_of_time(import_):
    har = one_call()
    har.call(1, "later")
    for second, entry in enumerate(har.entries):
        entry["startedDateTime"] = f"2026-03-01T10:00:0{second}.000Z"
    har.entries.reverse()
    assert answer_of(import_(har.json)) == "one"


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_base64_bodies_are_read_even_if_compressed(import_, pack):
    har = one_call()
    for entry in har.entries:
        content = entry["response"]["content"]
        content |= {"text": base64.b64encode(pack(content["text"].encode())).decode(), "encoding": "base64"}
        entry["response"]["headers"].append({"name": "Content-Encoding", "value": "gzip"})
    assert answer_of(import_(har.json)) == "one"


def test_several_servers_need_a_choice(import_):
    har = one_call()
    har.entries += one_call("https://other.example/mcp?key=abc", "other").entries
    refused = import_(har.json)
    assert refused.status == 2
    assert "choose with --server: 1 for https://shop.example/mcp; 2 for https://other.example/mcp" in refused.said
    for choice in ("2", "other", "https://other.example/mcp/"):
        assert answer_of(import_(har.json, "--server", choice)) == "other"
    assert "has no such MCP server" in import_(har.json, "--server", "third").said


def test_a_missing_body_is_no_fault_and_its_stand_in_is_named(import_):
    har = one_call()
    del har.call(2, "two")["response"]["content"]["text"]
    imported = import_(har.json)
    assert imported.rules == {}
    assert imported.document["tools"]["get_order"]["results"][1] == {"arguments": {"id": 2}, "fake": True}
    assert "stands in for a result that the capture lacks: tools/call get_order (entry 5)" in imported.said


@pytest.mark.parametrize(("side", "key"), [("response", "content"), ("request", "postData")])
def test_with_no_bodies_it_says_how_to_get_them(import_, side, key):
    har = one_call()
    for entry in har.entries:
        entry[side].pop(key, None)
    refused = import_(har.json)
    assert refused.status == 2
    assert "with content" in refused.said


def test_a_capture_that_began_late_gets_a_handshake_and_a_list(import_):
    har = one_call()
    har.call(2, status=404)
    del har.entries[:3]
    imported = import_(har.json)
    assert answer_of(imported) == "one"
    assert "lost-session" in imported.rules
    assert "the handshake is not in the capture" in imported.said
    assert "no reply to tools/list" in imported.said


def test_a_probe_a_sign_in_and_a_redirect_are_no_faults(import_):
    har = Har()
    har.ask("server/discover", status=400, body="No session")
    har.ask("initialize", {"protocolVersion": "2025-11-25"}, status=401)
    har.connect()
    call = har.call(1, "one", url=f"{har.url}/")
    har.entries.insert(-1, call | {"response": {"status": 307}})
    imported = import_(har.json)
    assert (imported.rules, imported.document["server"]["versions"]) == ({}, "handshake")
    assert "the sign-in is left out" in imported.said


def test_a_later_401_leads_no_client_to_the_real_server(import_):
    har = one_call()
    challenge = 'Bearer resource_metadata="https://shop.example/.well-known/x", error="invalid_token"'
    har.call(2, status=401, headers={"WWW-Authenticate": challenge})
    headers = import_(har.json).rules["http-401-get_order"]["do"]["reply"]["headers"]
    assert headers == {"www-authenticate": 'Bearer error="invalid_token"'}


@pytest.mark.parametrize("as_chromium", [False, True])
def test_http_with_sse_has_its_replies_on_the_stream(import_, as_chromium):
    posts = one_call("https://shop.example/messages?sessionId=abc").entries
    replies = [json.loads(body) for each in posts if (body := each["response"]["content"]["text"])]
    har = Har("https://shop.example/sse")
    if as_chromium:
        saved = [("endpoint", "/messages?sessionId=abc"), *(("message", json.dumps(each)) for each in replies)]
        har.add("GET", kind=STREAM)["_eventSourceMessages"] = [
            {"eventName": name, "data": data} for name, data in saved
        ]
    else:
        har.add("GET", kind=STREAM, body=f"event: endpoint\ndata: /messages?sessionId=abc\n\n{events(*replies)}")
    har.entries += [each | {"response": {"status": 202}} for each in posts]
    imported = import_(har.json)
    assert (answer_of(imported), imported.rules) == ("one", {})


def test_pages_and_batches_are_read(import_):
    har = Har().connect(tools=None, version="2025-03-26")
    har.ask("tools/list", {}, {"tools": [ORDER], "nextCursor": "more"})
    har.ask("tools/list", {"cursor": "more"}, {"tools": [REFUND]})
    params = [{"name": "get_order", "arguments": {"id": n}} for n in (1, 2)]
    calls = [{"jsonrpc": "2.0", "id": f"b{n}", "method": "tools/call", "params": params[n]} for n in (0, 1)]
    har.add(
        "POST", calls, body=json.dumps([{"jsonrpc": "2.0", "id": f"b{n}", "result": text(f"#{n}")} for n in (1, 0)])
    )
    imported = import_(har.json)
    assert (list(imported.document["tools"]), imported.document["server"]["page_size"]) == (["get_order", "refund"], 1)
    assert (answer_of(imported, 2), imported.rules) == ("#1", {})


AWKWARD = [
    "${HOME} $${x} $",
    "1e3",
    "no",
    "null",
    "",
    " a\n  b \n\n",
    "a: b #c",
    "\x00\x85\u2028\ufeff\r",
    "😀",
    "<<",
    "*x",
]


def test_awkward_text_comes_back_as_it_was(import_):
    har = Har().connect(tools=[ORDER | {"description": "${HOME} and $${x}"}])
    data = {"numbers": [1e300, -0.5, 10**30, True, None], "k" * 200: {}, **dict(zip(AWKWARD, AWKWARD, strict=True))}
    for each in AWKWARD:
        har.call(each, each)
    har.call(data, text("all") | {"structuredContent": data})
    imported = import_(har.json)
    client = Bench(imported.path).connect()
    assert imported.rules == {}
    assert [client.call("get_order", id=each).text for each in AWKWARD] == AWKWARD
    assert client.call("get_order", **data).result["structuredContent"] == data


def test_too_long_a_capture_keeps_its_incident_and_says_what_it_left(import_, monkeypatch):
    monkeypatch.setattr("simulator.limits.RECORDED_BYTES", 2000)
    har = Har().connect()
    for order in range(100):
        har.call(order, "x" * 100)
    har.call(100, status=500)
    imported = import_(har.json)
    assert "requests are left out (0 of them failures)" in imported.said
    assert 5 < imported.rules["http-500-get_order"]["when"]["nth"] < 20


@pytest.mark.parametrize(
    "saved", [[ORDER], {"tools": [ORDER]}, {"jsonrpc": "2.0", "id": 1, "result": {"tools": [ORDER]}}]
)
def test_a_saved_list_becomes_a_server_with_made_up_data(import_, saved):
    client = Bench(import_(saved).path).connect()
    assert client.request("tools/list").result == {"tools": [ORDER]}
    assert client.call("get_order").result["content"]


def test_lists_only_leaves_out_calls_and_failures(import_):
    har = one_call()
    har.call(2, status=500)
    document = import_(har.json, "--lists-only").document
    assert (document["server"]["name"], list(document["tools"]["get_order"])) == (
        "shop",
        ["description", "inputSchema"],
    )
    assert "rules" not in document


def test_a_journal_of_several_runs_needs_a_choice(import_):
    entries = []
    for word in ("first", "second"):
        bench = Bench(name=word)
        bench.connect().call("echo", text=word)
        entries += bench.journal()
    assert "1 for first (healthy); 2 for second (healthy)" in import_(entries).said
    assert import_(entries, "--server", "second").document["tools"]["echo"]["results"][0]["result"] == "second"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ({"log": {"entries": [{"request": {"method": "GET", "url": "https://a.example"}}]}}, "has no MCP traffic"),
        ({"log": {}}, "is not a HAR file"),
        (json.dumps(one_call().json).encode()[:-100], "is cut off"),
        (gzip.compress(b"{}"), "unpack it first"),
        (b"", "is empty"),
        (b"rules: []", "no list of tools"),
        (Bench().journal(), "no client sent anything"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_with_nothing_to_import_says_so(import_, source, said):
    refused = import_(source)
    assert (refused.status, said in refused.said) == (2, True), refused.said


def test_an_existing_file_is_replaced_only_with_force(tmp_path, capsys):
    source, output = tmp_path / "a.har", tmp_path / "a.yaml"
    source.write_text(json.dumps(one_call().json))
    output.write_text("mine")
    assert main(["import", str(source), "-o", str(output)]) == 2
    assert (output.read_text(), "add --force" in capsys.readouterr().err) == ("mine", True)
    assert main(["import", str(source), "-o", str(source), "--force"]) == 2
    assert main(["import", str(source), "-o", str(tmp_path / "no" / "a.yaml")]) == 2
    assert main(["import", str(source), "-o", str(output), "--force"]) == 0
    assert main(["validate", str(output)]) == 0
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.har", "a.yaml"]


def test_definitions_by_name_are_a_profile_already(import_):
    assert "is a profile already; use it with -p" in import_(b"tools: {echo: {result: hello}}").said
