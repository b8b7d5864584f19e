"""A wrong profile gets its file and line, the cause, and a suggestion where there is one."""

import pytest

from simulator.cli import main

RULE = "rules:\n  - when: {method: ping}\n    do:\n"
BOMB = "params:\n  a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"  a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 12)
)
CASES = {
    "misspelt key": ("summary: x\nrulez: []\n", 2, "unknown key `rulez`; did you mean `rules`?"),
    "misspelt condition": ("rules:\n  - when:\n      method: ping\n      nht: 2\n    do: answer\n", 4, "`nth`?"),
    "misspelt step": (RULE + "      - answer\n      - expire_session\n", 5, "did you mean `expire_sessions`?"),
    "misspelt setting": (RULE + "      - close:\n          wat: events\n", 5, "did you mean `what`?"),
    "misspelt choice": (RULE + "      - close: rest\n", 4, "did you mean `reset`?"),
    "misspelt parent": ("summary: x\nextends: helthy\n", 2, "did you mean `healthy`?"),
    "misspelt variant": ("extends: session-expiry:idel\n", 1, "did you mean `idle`?"),
    "misspelt revision": ("server:\n  versions: [2025-11-26]\n", 2, "did you mean `2025-11-25`?"),
    "misspelt removal": ("tools:\n  ecko: null\n", 2, "did you mean `echo`?"),
    "misspelt provider": ("tools:\n  t:\n    result: ${fake.nmae}\n", 3, "did you mean `name`?"),
    "provider that reads the clock": ("tools:\n  t:\n    result: ${fake.date_time_ad}\n", 3, "cannot give the same"),
    "misspelt verb": ("drive:\n  - connect\n  - {cal: echo}\n", 3, "did you mean `call`?"),
    "duplicate key": ("summary: a\nparams: {}\nsummary: b\n", 3, "duplicate key `summary`, first at"),
    "duplicate rule": ("rules:\n" + "  - {name: a, when: {method: ping}, do: answer}\n" * 2, 3, "duplicate rule name"),
    "no unit": (RULE + "      - wait: 5\n", 4, "needs a unit: 5ms, 5s or 5m"),
    "unknown parameter": ("params: {delay: 1s}\n" + RULE + "      - wait: ${dealy}\n", 5, "did you mean `delay`?"),
    "unquoted look-up": ("params: {n: 1}\nrules:\n  - when: {method: ping, nth: ${n}}\n", 3, "needs quotes"),
    "tab": ("server:\n\tname: x\n", 2, "spaces, not tabs"),
    "no-break space": ("summary:\xa0a\nparams: {}\n", 1, "no-break space"),
    "fence": ("```yaml\nsummary: a\n```\n", 1, "Markdown fence"),
    "json heading": ('// exported\n{\n  "summary": "a"\n}', 1, "starts with `#`"),
    "json remark": ('{\n  "summary": "a", // why\n  "legal": true\n}', 2, "starts with `#`"),
    "json comment": ('{\n  // why\n  "summary": "a"\n}', 2, "starts with `#`"),
    "no trigger": ("rules:\n  - when: {nth: 1}\n    do: answer\n", 2, "exactly one trigger"),
    "two triggers": ("rules:\n  - when: {method: a, after: 1s}\n    do: answer\n", 2, "found method and after"),
    "no steps": ("rules:\n  - when: {method: ping}\n", 2, "has no `do`"),
    "answer on a timer": ("rules:\n  - when: {after: 1s}\n    do: [answer]\n", 3, "acts on a request"),
    "answer in a tool": ("tools:\n  t:\n    do: [answer]\n", 3, "belongs in a rule"),
    "two steps in one": (RULE + "      - wait: 1s\n        close: reset\n", 4, "found the keys wait, close"),
    "zero interval": ("rules:\n  - when: {every: 0s}\n    do: [{state: a}]\n", 2, "without pause"),
    "endless repeat": (RULE + "      - repeat: {times: forever, do: progress}\n", 4, "needs `every`"),
    "zeroth": ("rules:\n  - when: {method: a, nth: 0}\n    do: answer\n", 2, "counting starts at 1"),
    "bad regex": ("rules:\n  - when:\n      method: a\n      match: {id: {regex: '('}}\n    do: answer\n", 4, "regex"),
    "bad path": (RULE + "      - patch:\n          remove:\n            - a..b\n", 6, "is not a path"),
    "no transport": ("rules:\n  - when: {http: GET}\n    do: exit\n", 2, "fits no transport"),
    "wrong type": ("server:\n  page_size: many\n", 2, "page_size: expected a valid integer, not `many`"),
    "python tag": ("summary: !!python/object/apply:os.getcwd []\n", 1, "is not supported"),
    "alias bomb": (BOMB, 7, "counting each use of an alias"),
    "alias loop": ("params: &a\n  b: *a\n", 2, "must come after the whole value"),
    "deep nesting": ("params:\n  a: " + "[" * 150 + "]" * 150, 2, "nested more than 100 deep"),
    "empty": ("", 1, "found nothing"),
    "a list": ("- a\n", 1, "found a list"),
    "two documents": ("summary: a\n---\nsummary: b\n", 2, "one YAML document"),
    "control character": ("summary: a\nlesson: \x1b[31m\n", 2, "control character"),
    "wrong variant": ("variants:\n  a:\n    server: {replies: xml}\n", 3, "choose from json, sse"),
}


@pytest.mark.parametrize(("text", "line", "said"), CASES.values(), ids=CASES)
def test_the_error_is_located_and_explained(tmp_path, capsys, text, line, said):
    (path := tmp_path / "wrong.yaml").write_text(text)
    assert main(["validate", str(path)]) == 2
    error = capsys.readouterr().err
    assert error.startswith(f"{path}:{line}: "), error
    assert said in error
    assert error.count("\n") == 1


def test_an_extends_cycle_is_spelt_out(tmp_path, capsys):
    (tmp_path / "a.yaml").write_text("extends: b.yaml\n")
    (tmp_path / "b.yaml").write_text("summary: b\nextends: a.yaml\n")
    assert main(["validate", str(tmp_path / "a.yaml")]) == 2
    assert capsys.readouterr().err == f"{tmp_path / 'b.yaml'}:2: `extends` goes in a cycle: a -> b -> a\n"


def test_text_that_is_not_utf8_is_located(tmp_path, capsys):
    (path := tmp_path / "latin.yaml").write_bytes("params: {}\nsummary: café\n".encode("cp1252"))
    assert main(["validate", str(path)]) == 2
    assert capsys.readouterr().err.startswith(f"{path}:2: byte 0xe9")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (
            ["-p", "slow-initialize", "--set", "dealy=1s"],
            "--set dealy: unknown parameter `dealy`; did you mean `delay`?",
        ),
        (["-p", "slow-initialize", "--set", "delay=5"], "(from --set delay): duration: the duration `5` needs a unit"),
        (["-p", "sesion-expiry"], "did you mean `session-expiry`?"),
        (["-p", "session-expiry:idel"], "did you mean `idle`?"),
        (["-p", "nowhere.yaml"], "cannot read nowhere.yaml: No such file"),
    ],
)
def test_a_wrong_option_is_explained(capsys, options, said):
    assert main(["config", *options]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("tools:\n  bare: {description: x}\n", ":2: note: `bare` has no `inputSchema`"),
        ("tools:\n  t: {inputSchema: {}, reslt: x}\n", "`reslt` goes out in the list; did you mean `result`?"),
        ("rules: [{when: {method: tools/cal}, do: []}]", "did you mean `tools/call`?"),
        ("rules: [{when: {method: '*', name: ecoh}, do: []}]", "did you mean `echo`?"),
        ("rules: [{when: {method: '*', state: brokn}, do: {state: broken}}]", "did you mean `broken`?"),
        ("rules: [{when: {method: '*', match: {id: {regx: a}}}, do: []}]", "did you mean `regex`?"),
        ("server: {versions: stateless}\nrules: [{when: {method: '*', session: 2}, do: []}]", "needs a session"),
        ("rules: [{when: {method: ping}, do: exit}, {when: {http: GET}, do: []}]", "no one transport suits"),
    ],
)
def test_a_likely_slip_is_noted_but_allowed(tmp_path, capsys, text, note):
    (path := tmp_path / "p.yaml").write_text(text)
    assert main(["validate", str(path)]) == 0
    assert note in capsys.readouterr().err


def test_a_bad_byte_is_placed_on_its_own_line_after_a_byte_order_mark(tmp_path, capsys):
    (path := tmp_path / "p.yaml").write_bytes(b"\xef\xbb\xbfsummary: a\n\xff")
    assert main(["validate", str(path)]) == 2
    assert capsys.readouterr().err.startswith(f"{path}:2: byte 0xff")
