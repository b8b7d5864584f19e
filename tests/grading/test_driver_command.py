"""`mcp-simulator driver` writes the files in examples/drivers, keeps a user's edits, and says what to run next."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from simulator.cli import main
from simulator.cli.driver import DRIVERS
from tests.harness import environments
from tests.harness.drivers import FOLDER


@pytest.fixture(autouse=True)
def in_an_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def printed_commands(capsys):
    return [line.strip() for line in capsys.readouterr().out.splitlines() if line.startswith("  ")]


def test_with_no_name_it_lists_every_driver_and_writes_nothing(capsys):
    assert main(["driver"]) == 0
    assert [line.split()[0] for line in printed_commands(capsys)] == list(DRIVERS)
    assert os.listdir() == []
    unlisted = {path.name for path in FOLDER.glob("*.*")} - {driver.file for driver in DRIVERS.values()}
    assert unlisted == {"driver_loop.py", "driver_loop.mjs", "driver_sign_in.py", "driver_sign_in.mjs", "reference.py"}


@pytest.mark.parametrize("name", DRIVERS)
def test_it_writes_the_example_and_the_files_that_it_imports(name, capsys):
    assert main(["driver", name, "-o", "new/place"]) == 0
    driver = DRIVERS[name]
    script, loop, sign_in = (f"driver{part}{driver.suffix}" for part in ("", "_loop", "_sign_in"))
    assert {path.name: path.read_bytes() for path in Path("new/place").iterdir()} == {
        script: (FOLDER / driver.file).read_bytes(),
        loop: (FOLDER / loop).read_bytes(),
        sign_in: (FOLDER / sign_in).read_bytes(),
    }
    assert printed_commands(capsys)[-1] == f"mcp-simulator grade -- {driver.interpreter} {Path('new/place', script)}"


def test_it_says_how_to_install_the_client_where_the_driver_will_find_it(capsys, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    outside = Path("../outside")
    for arguments, expected in [
        (["python-v1"], 'python -m pip install "mcp>=1.30,<2"'),
        (["ai-sdk", "-o", "grading"], 'npm install "@ai-sdk/mcp@2"'),
        (["ai-sdk", "-o", str(outside)], f'npm install --prefix {outside} "@ai-sdk/mcp@2"'),
    ]:
        assert main(["driver", *arguments]) == 0
        assert printed_commands(capsys)[0] == expected


@pytest.mark.parametrize("edited", ["driver.py", "driver_loop.py"])
def test_an_edited_file_is_kept_unless_forced(edited, capsys):
    Path(edited).write_text("mine")
    assert main(["driver", "python"]) == 2
    assert f"would change {edited};" in capsys.readouterr().err
    assert (os.listdir(), Path(edited).read_text()) == ([edited], "mine")

    assert main(["driver", "python", "--force"]) == 0
    assert Path(edited).read_text("utf-8") != "mine"


def test_writing_it_again_is_no_error_whatever_the_line_ends():
    assert main(["driver", "python"]) == 0
    Path("driver.py").write_text(Path("driver.py").read_text("utf-8"), "utf-8", newline="\r\n")
    assert main(["driver", "python"]) == 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["fastmpc"], "unknown driver `fastmpc`; did you mean `fastmcp`?"),
        (["go"], "choose from ai-sdk, fastmcp"),
        (["-o", "grading"], "name the driver to write"),
        (["python", "-o", "a-file"], "-o takes a directory, and a-file is a file"),
        (["python", "-o", "a-file/below"], "a-file"),
    ],
)
def test_bad_usage_is_status_2(arguments, complaint, capsys):
    Path("a-file").touch()
    assert main(["driver", *arguments]) == 2
    assert complaint in capsys.readouterr().err
    assert os.listdir() == ["a-file"]


def test_the_help_of_grade_points_to_it(capsys):
    with pytest.raises(SystemExit):
        main(["grade", "--help"])
    assert "`mcp-simulator driver`" in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("name", ["python", pytest.param("javascript", marks=pytest.mark.full)])
def test_a_starter_runs_as_written_by_the_command_that_is_printed(name, capsys):
    assert main(["driver", name, "-o", "my drivers"]) == 0
    _, *options, separator, _, script = shlex.split(printed_commands(capsys)[0])
    # With -S, no installed package can be imported.
    interpreter = [sys.executable, "-S"] if name == "python" else [str(environments.node())]
    more = ["--transport", "stdio", "--timeout", "60s", "--json", "report.json"]
    assert main([*options, *more, separator, *interpreter, script]) == 0

    cases = {case["transport"]: case for case in json.loads(Path("report.json").read_bytes())["cases"]}
    assert (cases["http"]["status"], cases["stdio"]["status"]) == ("pass", "skipped")
    assert {action["outcome"] for action in cases["http"]["actions"]} == {"ok"}
