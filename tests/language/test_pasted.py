"""A real server's lists, in whatever Inspector, curl, a shell or an SDK wrapped them."""

import json

import pytest

from simulator import ProfileError
from simulator.catalogue.loading import load_for_drive, load_profile
from simulator.profile.notes import notes_on
from simulator.profile.printouts import read_saved_lists
from tests.harness.memory import Bench

TOOL = {"name": "a", "description": "It's ${HOME} 🚀\n", "inputSchema": {"type": "object", "default": None}}
OTHER = {"name": "b", "inputSchema": {"type": "object"}}
RESOURCE, TEMPLATE = {"uri": "x://a", "name": "a"}, {"uriTemplate": "x://t/{id}", "name": "t"}
PROMPT = {"name": "p", "arguments": [{"name": "who"}]}
DUMPED = {"name": "a", "title": None, "description": TOOL["description"], "meta": None, "annotations": None}


def reply(**result):
    return json.dumps({"jsonrpc": "2.0", "id": 2, "result": result})


REPLY = reply(tools=[TOOL])
WRAPPED = {
    "reply": REPLY,
    "reply with any field": reply(tools=[TOOL], _meta={"a": 1}, resultType="complete", ttlMs=0, vendor=1),
    "result": json.dumps({"tools": [TOOL], "nextCursor": None, "_meta": {}, "resultType": "complete"}),
    "result alone": json.dumps({"result": {"tools": [TOOL]}}),
    "bare list": json.dumps([TOOL], indent="\t"),
    "one tool": json.dumps(TOOL),
    "batch": f"[{REPLY}]",
    "result under the key": f"tools: {json.dumps({'tools': [TOOL]})}",
    "reply under the key": f"tools: {REPLY}",
    "reply and a comment": f"{REPLY}\n# from staging\n",
    "event": f"event: message\nid: 1\ndata: {REPLY}\n\n",
    "primed stream": f": ping\n\nid: 0\ndata: \n\nevent: message\ndata: {REPLY}\n\n",
    "curl -i": f"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n\r\n{REPLY}",
    "curl -v": f"* Connected\n> POST /mcp HTTP/1.1\n>\n< HTTP/1.1 200 OK\n<\ndata: {REPLY}\n\n* Closing\n",
    "stdio lines": f'{{"jsonrpc":"2.0","method":"notifications/message"}}\n{reply()}\n{REPLY}\n',
    "Python dump": json.dumps({"meta": None, "tools": [DUMPED | {"input_schema": TOOL["inputSchema"]}]}),
    "Python dict": repr({"meta": None, "nextCursor": None, "tools": [DUMPED | {"inputSchema": TOOL["inputSchema"]}]}),
}


@pytest.fixture
def saved(tmp_path):
    def save(text, name="p.yaml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def listed(profile, method="tools/list", key="tools"):
    return Bench(profile).connect().request(method).result[key]


def notes(path):
    return "\n".join(notes_on(load_profile(path)))


@pytest.mark.parametrize("text", WRAPPED.values(), ids=WRAPPED)
def test_a_wrapped_list_means_what_the_list_alone_does(saved, text):
    assert listed(saved(text)) == listed({"tools": [TOOL]})
    assert notes(saved(text)) == ""


def test_pages_are_joined_and_a_missing_one_is_noted(saved):
    first = reply(tools=[TOOL], nextCursor="")
    assert "p.yaml:1: note: the server had more pages" in notes(saved(first))
    whole = saved(f"{first}\n{reply(tools=[OTHER])}")
    assert (listed(whole)[-2:], notes(whole)) == ([TOOL, OTHER], "")


def test_every_kind_of_list_and_the_handshake_are_read():
    hello = reply(protocolVersion="2025-11-25", capabilities={}, serverInfo={"name": "shop", "version": "2"})
    lists = [reply(resources=[RESOURCE]), reply(resourceTemplates=[TEMPLATE]), reply(prompts=[PROMPT])]
    assert read_saved_lists("\n".join([hello, *lists]), "saved", []) == {
        "server": {"name": "shop", "version": "2"},
        "resources": [RESOURCE, TEMPLATE],
        "prompts": [PROMPT],
    }


@pytest.mark.parametrize(("section", "entry"), [("resources", RESOURCE), ("resources", TEMPLATE), ("prompts", PROMPT)])
def test_the_entries_of_a_bare_list_show_what_it_is(section, entry):
    assert read_saved_lists(json.dumps([entry]), "saved", []) == {section: [entry]}


def test_a_wrapped_list_works_inline_in_a_variant_and_in_a_change(saved):
    result = {"tools": [OTHER], "nextCursor": None}
    assert OTHER in listed(json.loads(reply(**result)))
    assert OTHER in listed(f"{saved(json.dumps({'variants': {'v': {'tools': result}}}))}:v")
    assert OTHER in listed({"rules": [{"when": {"event": "start"}, "do": {"change": {"tools": result}}}]})


def test_tools_may_still_have_the_names_of_a_wrappers_keys():
    names = ["tools", "result", "name", "nextCursor", "jsonrpc", "inputSchema"]
    profile = {"extends": [], "tools": {name: {"inputSchema": {"type": "object"}} for name in names}}
    assert [tool["name"] for tool in listed(profile)] == names


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"name": "a"}]', ":1: .*put `tools:`, `resources:` or `prompts:` before this list"),
        ("- when: {method: ping}\n  do: answer", ":1: .*put `rules:` before this list"),
        ('{"jsonrpc": "2.0",\n"id": 1, "error": {"message": "No session"}}', ":2: .*an error, not a list.*No session"),
        (reply(content=[]), ":1: this holds no list"),
        (f"event: message\ndata: {REPLY[:-9]}", ":2: this reply is not whole JSON"),
        (f"event: message\ndata: {REPLY}\n\nme@host:~$", ":4: remove this text"),
        (f"prompts: {REPLY}", ":1: `prompts` cannot hold a list of tools"),
        ("meta=None nextCursor=None tools=[Tool(name='a')]", ":1: .*model_dump_json"),
        ('{"tools": [], "nextCursor": null,\n"rulez": []}', ":2: unknown key.*rules"),
        ("{'rulez': []}", ":1: unknown key.*rules"),
        ("tools:\n  t:\n    result: |\n      $${HOME}\n      cd ${HOME}\n", r":5: .*write `\$\$\{HOME\}`"),
        ('tools: {t: {result: {\n"a": 1,\n"b": "${HOME}"}}}', r":3: .*write `\$\$\{HOME\}`"),
    ],
)
def test_what_cannot_load_is_explained_at_its_line(saved, text, said):
    with pytest.raises(ProfileError, match=f"p.yaml{said}"):
        load_profile(saved(text))


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r'"Go \ud83d\ude80"', "Go 🚀"),
        (r'"half \uD83D"', "half \ufffd"),
        (r'"\\ud83d"', r"\ud83d"),
        (r"'\ud83d\ude80'", r"\ud83d\ude80"),
        ('"x\x85y \u2028 z"', "x\x85y \u2028 z"),
        ("x\x85y\x7f\U000f0000", "x\x85y\x7f\U000f0000"),
        ("|\n      x\u2029y", "x\u2029y\n"),
    ],
)
def test_text_goes_out_as_yaml_1_2_reads_it(saved, written, meant):
    path = saved(f"tools:\n  - name: a\n    description: {written}\n")
    assert listed(path)[-1]["description"] == meant


@pytest.mark.parametrize("number", [".nan", "-.inf", "1e400", "0.5e400", "NaN", "-Infinity"])
def test_a_number_that_became_text_is_noted(saved, number):
    assert f"p.yaml:2: note: `{number}` is no number" in notes(saved(f"tools:\n  echo: {{result: [{number}]}}"))
    assert notes(saved(f"tools:\n  echo: {{result: ['{number}']}}")) == ""


OWN = {"extends": [], "tools": [OTHER]}


@pytest.mark.parametrize("profiles", [[OWN, "session-expiry"], ["session-expiry", OWN]])
def test_a_failure_does_not_bring_healthy_back_beside_ones_own_server(profiles):
    client = Bench(profiles).connect()
    assert client.tool_names() == ["b"]
    assert client.handshake.result["capabilities"].keys() == {"tools", "logging"}


def test_healthy_stays_when_it_is_asked_for_or_when_the_drive_calls_it():
    assert "echo" in load_profile([OWN, "healthy", "session-expiry"]).sections["tools"]
    assert "echo" in load_profile([{"extends": [], "server": {"name": "a"}}, "session-expiry"]).sections["tools"]
    assert "echo" in load_for_drive([OWN, "session-expiry"]).sections["tools"]
    own_drive = OWN | {"drive": ["connect", {"call": "b"}]}
    assert list(load_for_drive(["session-expiry", own_drive]).sections["tools"]) == ["b"]


def test_a_failure_keeps_the_definitions_that_it_adds_or_edits():
    client = Bench([OWN, {"tools": {"echo": {"result": "edited"}, "create_order": None}}]).connect()
    assert (client.tool_names(), client.call("echo", text="").text) == (["b", "echo"], "edited")
