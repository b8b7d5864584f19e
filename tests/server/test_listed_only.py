"""Resources and prompts as a real server lists them: with any RFC 6570 template, and with no contents."""

import base64
import csv
import gzip
import io
import json
import tomllib
import wave
import zipfile
from xml.etree import ElementTree

import pytest
import yaml

from simulator.backend.builtin.uri_templates import match_template
from tests.harness.memory import LATEST, STATELESS, Bench

AWKWARD_URI = "x://a?b=<c>&d=\"e\",'f'*/--\\"


@pytest.mark.parametrize(
    ("template", "uri", "variables"),
    [
        ("s://i/{id}{?v}", "s://i/123", {"id": "123"}),
        ("s://i/{id}{?v}", "s://i/123?v=", {"id": "123", "v": ""}),
        ("s://i{?a,b}", "s://i?b=2&a=x%20y", {"a": "x y", "b": "2"}),
        ("s://i{?a}{&b}", "s://i?b=2", {"b": "2"}),
        ("s://i?fixed=yes{&x}", "s://i?fixed=yes&x=1", {"x": "1"}),
        ("s://i{?tag*}", "s://i?tag=a&tag=b", {"tag": ["a", "b"]}),
        ("s://i{?a,rest*}", "s://i?a=1&b=2", {"a": "1", "rest": {"b": "2"}}),
        ("s://{+path}{?v}{#part}", "s://a/b?v=1#top", {"path": "a/b", "v": "1", "part": "top"}),
        ("s://{id}{;x,y}", "s://a;x=1;y", {"id": "a", "x": "1", "y": ""}),
        ("s://{name}{.ext}", "s://a.tar.gz", {"name": "a.tar", "ext": "gz"}),
        ("s://{name}{.ext}", "s://a", {"name": "a"}),
        ("s://r{/a,b}", "s://r/1/2", {"a": "1", "b": "2"}),
        ("s://r{/a,b}", "s://r/1", {"a": "1"}),
        ("repo://{owner}/contents{/path*}", "repo://me/contents/a/b.md", {"owner": "me", "path": "a/b.md"}),
        ("repo://{owner}/contents{/path*}", "repo://me/contents", {"owner": "me"}),
        ("files://{path*}", "files://a/b", {"path": "a/b"}),
        ("s://{x,y}", "s://1,2", {"x": "1", "y": "2"}),
        ("s://{x}", "s://1,2", {"x": "1,2"}),
        ("s://{hash:2}/{hash}", "s://%C3%A9b/%C3%A9bc", {"hash": "ébc"}),
        ("s://{a:2}{b}", "s://12345", {"a": "12", "b": "345"}),
        ("s://{a:2}", "s://123", None),
        ("s://i/{id}{?v}", "s://i/", None),
        ("s://i/{id}{?v}", "s://i/1/2", None),
        ("s://i/{id}{?v}", "s://i/1?w=1", None),
        ("s://r{/a}", "s://r/1/2", None),
        ("s://r{/a}", "s://rx", None),
    ],
)
def test_every_operator_is_matched(template, uri, variables):
    assert match_template(template, uri) == variables


@pytest.mark.parametrize("revision", [LATEST, STATELESS])
def test_a_query_reaches_the_text_and_chooses_among_templates(revision):
    resources = {
        "s://t/{id}{?state,limit}": {"name": "t", "text": "Ticket ${uri.id}, state ${uri.state}"},
        "s://t/{id}{?view}": {"name": "v", "text": "View ${uri.view}"},
    }
    client = Bench({"resources": resources}).connect("http", revision)
    texts = [
        client.request("resources/read", {"uri": f"s://t/12{query}"}).text for query in ("?state=a", "", "?view=b")
    ]
    assert texts == ["Ticket 12, state a", "Ticket 12, state ", "View b"]


def read(uri=AWKWARD_URI, **fields):
    client = Bench({"resources": [{"uri": uri, "name": "a", **fields}]}).connect()
    [content] = client.request("resources/read", {"uri": uri}).result["contents"]
    assert content.get("mimeType") == fields.get("mimeType")
    return content["text"] if "text" in content else base64.b64decode(content["blob"], validate=True)


@pytest.mark.parametrize(
    ("media_type", "sentence_in"),
    [
        ("text/plain", str.strip),
        ("Application/JSON; charset=utf-8", lambda text: json.loads(text)["text"]),
        ("application/ld+json", lambda text: json.loads(text)["text"]),
        ("application/x-yaml", lambda text: yaml.safe_load(text)["text"]),
        ("application/toml", lambda text: tomllib.loads(text)["text"]),
        ("application/xml", lambda text: ElementTree.fromstring(text).text),
        ("image/svg+xml", lambda text: ElementTree.fromstring(text).find("{*}title").text),
        ("text/csv", lambda text: next(csv.DictReader(io.StringIO(text)))["text"]),
        ("text/html;profile=mcp-app", lambda text: ElementTree.fromstring(text).find("body/p").text),
        ("application/octet-stream", bytes.decode),
    ],
)
def test_made_up_contents_can_be_parsed_as_their_type(media_type, sentence_in):
    sentence = sentence_in(read(mimeType=media_type))
    assert sentence.startswith("Made-up contents of x://a?b=") and sentence.endswith(".")


@pytest.mark.parametrize(
    ("media_type", "is_one"),
    [
        ("image/png", lambda data: data.startswith(b"\x89PNG") and data.endswith(b"IEND\xaeB`\x82")),
        ("image/jpeg", lambda data: data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")),
        ("application/pdf", lambda data: data[int(data.split()[-2]) :].startswith(b"xref")),
        ("audio/x-wav", lambda data: wave.Wave_read(io.BytesIO(data)).getnframes() == 800),
        ("application/zip", lambda data: zipfile.ZipFile(io.BytesIO(data)).namelist() == []),
        ("application/gzip", lambda data: gzip.decompress(data) == b""),
    ],
)
def test_a_binary_type_gets_a_file_of_that_type(media_type, is_one):
    assert is_one(read(mimeType=media_type))


def test_without_a_type_the_uri_decides():
    assert json.loads(read("file:///a.json")) == {"text": "Made-up contents of file:///a.json."}
    assert read("x://a") == "Made-up contents of x://a."


def test_a_prompt_with_no_messages_gets_one_that_holds_its_arguments():
    client = Bench({"prompts": [{"name": "p", "arguments": [{"name": "who"}]}]}).connect()
    text = "Made-up text of the prompt p.\nwho: ${me}"
    result = client.request("prompts/get", {"name": "p", "arguments": {"who": "${me}"}}).result
    assert result["messages"] == [{"role": "user", "content": {"type": "text", "text": text}}]


def test_what_is_written_as_empty_stays_empty():
    assert (read(mimeType="application/json", text=""), read(mimeType="image/png", blob="")) == ("", b"")
    client = Bench({"prompts": [{"name": "p", "messages": []}]}).connect()
    assert client.request("prompts/get", {"name": "p"}).result["messages"] == []
