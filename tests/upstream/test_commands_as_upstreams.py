"""An upstream that is a real process: how it starts, how it ends, and what is refused."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from simulator import Simulator, SimulatorError
from simulator.cli import main
from tests.harness.processes import COMMAND, PATIENCE, read_journal, serving
from tests.harness.raw import INITIALIZE, Child, Connection, message

pytestmark = pytest.mark.slow

WAYWARD = [sys.executable, str(Path(__file__).with_name("wayward.py"))]
LINE = shlex.join(WAYWARD)


def call(name):
    return message("tools/call", {"name": name})


def found(reply):
    return json.loads(reply["result"]["content"][0]["text"])


def wait_until_ended(processes):
    for process in processes:
        # Where nothing reaps orphans, as in a container, one that has ended stays as a zombie.
        for _ in range(PATIENCE * 10):
            try:
                if process.status() == psutil.STATUS_ZOMBIE:
                    break
                process.wait(0.1)
            except psutil.TimeoutExpired:
                continue
            except psutil.NoSuchProcess:
                break
        else:
            pytest.fail(f"{process} is still running")


def test_each_session_has_a_process_and_none_outlives_the_simulator():
    with Simulator(upstream=WAYWARD) as server, Connection(server.url) as one, Connection(server.url) as other:
        pids = [found(each.initialize().ask(call("pids")).json)[0] for each in (one, other)]
        first, second = map(psutil.Process, pids)
        one.ask(verb="DELETE")
        wait_until_ended([first])
        assert found(other.ask(call("pids")).json) == [second.pid]
    assert not second.is_running()


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_not_even_a_stubborn_process_or_its_child_outlives_serve(ending):
    with serving("--upstream", f"{LINE} stubborn") as server, Connection(server.url) as client:
        pids = found(client.initialize().ask(call("pids")).json)
        family = psutil.Process(server.pid).children(recursive=True)
        assert len(pids) == 2 and set(pids) <= {each.pid for each in family}
        getattr(server, ending)()
        server.wait(PATIENCE)
        wait_until_ended(family)


def test_a_command_line_is_split_with_no_shell_and_gets_all_but_our_token():
    environment = os.environ | {"MCP_SIMULATOR_TOKEN": "ours", "SHOP_KEY": "theirs"}
    with Child("--upstream", f"{LINE} 'two words' $HOME * # ;", env=environment) as child:
        child.initialize()
        assert found(child.ask(call("argv"))) == ["two words", "$HOME", "*", "#", ";"]
        inherited = found(child.ask(call("environment")))
    assert (inherited["SHOP_KEY"], "MCP_SIMULATOR_TOKEN" in inherited) == ("theirs", False)


def test_stdio_ends_as_its_upstream_did(tmp_path):
    with Child("--upstream", LINE, "--journal", tmp_path / "journal") as child:
        child.initialize()
        child.tell(call("die"))
        assert (child.wait(PATIENCE), child.stdout.read(), child.stderr.read()) == (7, b"", b"fatal: told to die\n")
    events = [each["event"] for each in read_journal(tmp_path / "journal") if each["kind"] == "upstream"]
    assert events == ["exited", "unanswered"]


def test_stdio_answers_all_that_was_piped_in_before_it_ends():
    piped = b"\n".join([message("initialize", INITIALIZE, 0), call("pids"), b""])
    ended = subprocess.run([*COMMAND, "stdio", "--upstream", LINE], input=piped, capture_output=True, timeout=PATIENCE)
    assert (ended.returncode, [json.loads(line)["id"] for line in ended.stdout.splitlines()]) == (0, [0, 1])


def test_only_the_default_server_has_it_and_keeps_it_across_a_reset():
    with serving("--upstream", LINE) as server:
        httpx.post(f"{server.origin}/control/servers/default/reset").raise_for_status()
        names = []
        for url in (server.url, f"{server.origin}/servers/healthy/mcp"):
            with Connection(url) as client:
                names.append(client.ask(message("initialize", INITIALIZE)).json["result"]["serverInfo"]["name"])
        named = httpx.post(f"{server.origin}/control/servers", json={"profile": "healthy", "upstream": LINE})
    assert (names, named.status_code) == (["wayward", "mcp-simulator"], 422)


@pytest.mark.parametrize("command", [["serve", "--port", "0"], ["stdio"], ["run"]])
def test_a_command_that_cannot_start_is_status_2(command):
    client = ["--", sys.executable, "-c", "print('ran')"] if command == ["run"] else []
    argv = [*COMMAND, *command, "--upstream", "no-such-program --flag", *client]
    ended = subprocess.run(argv, input="", capture_output=True, text=True, timeout=PATIENCE)
    assert (ended.returncode, ended.stdout) == (2, "")
    assert "cannot start the upstream `no-such-program`" in ended.stderr and "Traceback" not in ended.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--upstream", ""], "is empty"),
        (["--upstream", "node 'server.js"], "no closing quotation"),
        (["--upstream", "ws://127.0.0.1:1/mcp"], "http:// or https://"),
        (["--upstream", "http://127.0.0.1:port/mcp"], "not valid"),
        (["--upstream", "http://localhost:3000/mcp", "--port", "3000"], "own address"),
        (["--upstream-header", "a: secret"], "needs --upstream"),
        (["--upstream", LINE, "--upstream-header", "a: secret"], "need an upstream that is a URL"),
        (["--upstream", "http://127.0.0.1:1", "--upstream-header", "Bearer secret"], "with a colon"),
        (["--upstream", "http://127.0.0.1:1", "--upstream-header", "a: secret\r\nb: c"], "one line"),
        (["--upstream", LINE, "--host", "0.0.0.0"], "--expose-upstream"),
        (["--upstream", LINE, "--allow-origin", "*"], "--expose-upstream"),
    ],
)
def test_bad_usage_names_the_cause_and_no_secret(capsys, options, cause):
    assert main(["serve", "--port", "0", *options]) == 2
    printed = capsys.readouterr().err
    assert cause in printed and "secret" not in printed


def test_python_refuses_a_manual_clock_and_a_missing_program():
    with pytest.raises(ValueError, match="manual clock"):
        Simulator(upstream=WAYWARD, clock="manual")
    with pytest.raises(SimulatorError, match="no-such-program"):
        Simulator(upstream=["no-such-program"]).start()


def test_config_prints_an_entry_that_works(capsys):
    assert main(["config", "-p", "session-expiry", "--upstream", LINE]) == 0
    [entry] = json.loads(capsys.readouterr().out)["mcpServers"].values()
    with Child(command=[entry["command"], *entry["args"]]) as child:
        assert child.initialize()["serverInfo"]["name"] == "wayward"


def test_run_reports_the_upstreams_exit_status_and_blames_no_one(tmp_path):
    client = (
        "import sys; from tests.harness.raw import *\n"
        "Connection(sys.argv[1]).initialize().ask(message('tools/call', {'name': 'die'}, 2))"
    )
    argv = [*COMMAND, "run", "--upstream", LINE, "--journal", tmp_path / "journal", "--", sys.executable, "-c", client]
    subprocess.run([*argv, "{url}"], capture_output=True, timeout=PATIENCE, cwd=Path(__file__).parents[2])
    journal = read_journal(tmp_path / "journal")
    details = [each["detail"] for each in journal if each["kind"] == "upstream"]
    assert details == ["fatal: told to die", "it exited with status 7"]
    assert [each for each in journal if "rule" in each or each["kind"] == "error"] == []
