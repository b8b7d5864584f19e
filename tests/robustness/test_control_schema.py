"""schemathesis on the control API: no 5xx, and every answer fits the OpenAPI document."""

import sys

import httpx
import pytest

from tests.harness.processes import run, serving

pytestmark = pytest.mark.full


def test_the_control_api_keeps_to_its_schema(tmp_path):
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    # Most calls go to a server that exists. `wait` is left out, as a generated timeout may be days.
    (tmp_path / "schemathesis.toml").write_text('[parameters]\nserver = "healthy.fuzz"\n')
    with serving() as server:
        output = run(
            *(sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()"),
            *("run", f"{server.origin}/control/openapi.json", "--checks", checks, "--exclude-path-regex", "/wait$"),
            *("--phases", "examples,coverage,fuzzing", "--max-examples", "15", "--generation-deterministic"),
            *("--request-timeout", "60", "--suppress-health-check", "all"),
            cwd=tmp_path,
        )
        assert server.poll() is None
        paths = httpx.get(f"{server.origin}/control/openapi.json").json()["paths"]
    assert f"Tested: {sum(len(verbs) for path, verbs in paths.items() if not path.endswith('/wait'))}\n" in output
