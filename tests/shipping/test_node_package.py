"""The npm package, installed from `npm pack`, under node:test, vitest and the TypeScript compiler."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import psutil
import pytest

from tests.harness.environments import ROOT, node, node_modules, node_project, program, search_path
from tests.harness.processes import COMMAND, PATIENCE, run, serving

PASSED = r" pass [1-9]\d*\n. fail 0$"
START = 'const { start } = require("mcp-simulator");'


def environment(**settings):
    """With the simulator's command on the PATH, and each setting as a variable MCP_SIMULATOR_*."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MCP_SIMULATOR_")}
    path = f"{Path(sys.executable).parent}{os.pathsep}{search_path()}"
    return inherited | {"PATH": path, "NO_COLOR": "1"} | {f"MCP_SIMULATOR_{k}": str(v) for k, v in settings.items()}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's project with the package and the example. It finds the other packages in the folder above."""
    above = node_project("node-package", tmp_path_factory.mktemp("node"))
    directory = shutil.copytree(Path(__file__).with_name("node_package"), above / "my project")
    shutil.copytree(ROOT / "examples/node-test", directory / "example", ignore=shutil.ignore_patterns("node_modules"))
    (directory / "package.json").write_text('{"private": true, "type": "module"}')
    options = {"cwd": directory, "env": environment()}
    tarball = run(program("npm"), "pack", "--silent", ROOT / "clients/node", **options).strip()
    run(program("npm"), "install", "--offline", "--no-audit", "--no-fund", f"./{tarball}", **options)
    return directory


@pytest.fixture(params=["make", "system"])
def any_node(request):
    """The Node that make installs, and the machine's own, which may be as old as 20."""
    return node() if request.param == "make" else shutil.which("node") or node()


def tool(name):
    return node_modules("node-package") / ".bin" / name


def ended(*command, cwd, env):
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8", timeout=PATIENCE)
    return done.returncode, done.stdout + done.stderr


def failure_of_start(project, env):
    script = f"{START} start().catch((error) => console.log(error.name, error.message))"
    return run(node(), "--input-type=commonjs", "-e", script, cwd=project, env=env)


def test_its_members_work(project, any_node):
    output = run(any_node, "--test", "members.test.mjs", cwd=project, env=environment())
    assert re.search(PASSED, output, re.MULTILINE), output


@pytest.mark.parametrize("pool", ["forks", "threads"])
def test_it_works_in_parallel_workers_of_vitest(project, any_node, pool):
    shutil.copy(project / "passing.spec.ts", project / "passing-too.spec.ts")
    options = ["--pool", pool, "--maxWorkers", "2", "--testTimeout", "60000"]
    output = run(any_node, tool("vitest"), "run", "passing", *options, cwd=project, env=environment())
    assert "10 passed (10)" in output


@pytest.mark.parametrize("runner", ["node:test", "vitest"])
def test_a_failure_shows_the_timeline_and_an_unfired_rule_or_a_miss_fails(project, any_node, runner):
    arguments, totals = {
        "node:test": (["--test", "failing.test.cjs"], r" pass 1\n. fail 3\n. cancelled 1"),
        "vitest": ([tool("vitest"), "run", "failing.spec", "--testTimeout", "60000"], r"4 failed \| 1 passed"),
    }[runner]
    status, output = ended(any_node, *arguments, cwd=project, env=environment())
    assert status == 1 and re.search(totals, output), output
    for timeline in ("started with slow-initialize", "started with lost-reply"):
        assert timeline in output, output
    assert "the rule `expire` never fired" in output and "Record again" in output, output
    # The test's clean-up runs, and while the server is still there.
    assert "its own hook got 405" in output, output
    assert output.count("Pass mustFire") == output.count("the rule `expire` never fired")


def test_the_types_take_right_code_and_refuse_wrong(project):
    options = {"cwd": project, "env": environment()}
    with serving() as server:
        (project / "openapi.json").write_bytes(
            httpx.get(f"{server.origin}/control/openapi.json", trust_env=False).content
        )
    run(node(), tool("openapi-typescript"), "openapi.json", "-o", "control-api.ts", **options)
    shutil.copy(project / "typed.mts", project / "typed.cts")
    compiler = [node(), tool("tsc"), "--noEmit", "--strict", "--target", "es2022", "--types", "node"]
    run(*compiler, "--module", "nodenext", "typed.mts", "typed.cts", **options)
    run(*compiler, "--module", "preserve", "--skipLibCheck", "passing.spec.ts", **options)


def test_the_example_passes_alone_under_run_and_against_a_service_with_a_token(project):
    example, npm_test = project / "example", [program("npm"), "test"]
    outputs = [run(*prefix, *npm_test, cwd=example, env=environment()) for prefix in ([], [*COMMAND, "run", "--"])]
    with serving(env=environment(TOKEN="secret")) as server:
        outputs.append(run(*npm_test, cwd=example, env=environment(TOKEN="secret", URL=server.url, BIN="absent")))
    for output in outputs:
        assert re.search(r" pass 3$", output, re.MULTILINE), output
    assert "3 servers: 3 pass" in outputs[1]


def test_the_manuals_examples_pass(project):
    page = (ROOT / "docs/node.md").read_text("utf-8")
    (for_node_test,), (for_vitest,) = (
        re.findall(rf"^```{each}\n(.*?)^```", page, re.S | re.M) for each in ("js", "ts")
    )
    (project / "example/manual.mjs").write_text(for_node_test)
    (project / "example/manual.spec.ts").write_text(for_vitest)
    assert re.search(PASSED, run(node(), "--test", "example/manual.mjs", cwd=project, env=environment()), re.MULTILINE)
    run(node(), tool("vitest"), "run", "manual.spec", "--testTimeout", "60000", cwd=project, env=environment())


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("ending", ["by itself", "killed", "killed while it starts"])
def test_one_serve_carries_the_process_and_ends_with_it(project, ending):
    starts = 'Promise.all([start("session-expiry"), start()])'
    wait = "" if ending == "killed while it starts" else "await"
    script = f"{START} (async () => {{ {wait} {starts}; console.log(); process.stdin.resume(); }})()"
    command, pipes = (
        [node(), "--input-type=commonjs", "-e", script],
        dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
    )
    with subprocess.Popen(command, cwd=project, env=environment(TOKEN="secret"), **pipes) as process:
        process.stdout.readline()
        (serve,) = psutil.Process(process.pid).children()
        if ending == "by itself":
            process.stdin.close()
            assert process.wait(60) == 0
        else:
            process.kill()
    deadline = time.monotonic() + 60
    while is_running(serve):
        assert time.monotonic() < deadline, "serve was left behind"
        time.sleep(0.05)


def test_servers_that_nobody_stopped_leave_a_shared_service(project):
    with serving() as server:
        script = f"{START} start().then((server) => console.log(server.url))"
        url = run(node(), "--input-type=commonjs", "-e", script, cwd=project, env=environment(URL=server.url))
        assert url.startswith(f"{server.origin}/servers/")
        assert [each["name"] for each in httpx.get(f"{server.origin}/control/servers", trust_env=False).json()] == [
            "default"
        ]


def test_a_missing_or_broken_command_is_explained(project, tmp_path):
    missing = failure_of_start(project, environment() | {"PATH": str(tmp_path)})
    assert missing.startswith("SimulatorError There is no command `mcp-simulator` on the PATH")
    assert all(remedy in missing for remedy in ("pip install", "MCP_SIMULATOR_BIN", "MCP_SIMULATOR_URL"))
    # Python takes `serve` for a script that is not there.
    broken = failure_of_start(project, environment(BIN=sys.executable))
    assert "exited with status 2" in broken and "can't open file" in broken


def test_a_wrong_url_or_token_is_explained(project):
    assert "must be a URL" in failure_of_start(project, environment(URL="simulator:8642"))
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}/mcp"
        assert "unset MCP_SIMULATOR_URL" in failure_of_start(project, environment(URL=url))
    with serving(env=environment(TOKEN="secret")) as server:
        assert "needs its token in MCP_SIMULATOR_TOKEN" in failure_of_start(project, environment(URL=server.url))
        assert "refused the token" in failure_of_start(project, environment(URL=server.url, TOKEN="wrong"))


def test_on_windows_a_batch_file_is_found_and_given_to_a_shell(project, tmp_path):
    for name in ("mcp-simulator", "mcp-simulator.cmd"):
        (tmp_path / name).touch(0o755)
    script = """
        const { findProgram, spawnArguments } = require("./node_modules/mcp-simulator/lib/program.js");
        console.log(JSON.stringify(spawnArguments(findProgram("mcp-simulator", "win32"), ["serve"])));
    """
    output = run(node(), "--input-type=commonjs", "-e", script, cwd=project, env=os.environ | {"PATH": f'"{tmp_path}"'})
    assert json.loads(output) == [f'"{tmp_path / "mcp-simulator.cmd"}" serve', [], {"windowsHide": True, "shell": True}]
