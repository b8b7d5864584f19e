"""Generated input. Runs are seeded and short; FUZZ_EXAMPLES=5000 makes a longer, random one."""

import os

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from simulator.protocol.methods import CAPABILITY
from tests.harness.memory import META, STATELESS

_LONGER = int(os.environ.get("FUZZ_EXAMPLES", "0"))


def examples(count, **more):
    return settings(
        max_examples=_LONGER or count,
        derandomize=not _LONGER,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        **more,
    )


def json_of(words):
    """Any JSON, leaning on the given words for keys and text, so that it gets past the first check."""
    text = st.sampled_from(words) | st.text(max_size=4)
    leaves = st.none() | st.booleans() | st.integers(-2, 3) | st.integers() | st.floats(-1e30, 1e30) | text
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=4), max_leaves=8
    )


METHODS = [
    *CAPABILITY,
    *("initialize", "ping", "server/discover", "subscriptions/listen"),
    *("notifications/initialized", "notifications/cancelled"),
]
PARAMS = {
    "name": ["test_simple_text", "test_sampling", "test_input_required_result_multi_round", "test_header_mirror"],
    "uri": ["test://static-text", "test://template/1/data"],
    "arguments": [{"prompt": "a"}, {}],
    "cursor": ["dG9vbHM6MQ=="],
    "level": ["info"],
    "requestId": [1],
    "requestState": ["a.b"],
    "inputResponses": [{"step1": {}}],
    "protocolVersion": ["2025-03-26"],
    "capabilities": [{}],
    "clientInfo": [{}],
    "notifications": [{"toolsListChanged": True}],
    "ref": [{"type": "ref/prompt", "name": "test_prompt_with_arguments"}],
    "argument": [{"name": "arg1", "value": ""}],
}
_META = {
    f"{META}protocolVersion": [STATELESS],
    f"{META}clientCapabilities": [{"sampling": {}, "elicitation": {}}],
    f"{META}logLevel": ["debug"],
    "progressToken": [1],
}
any_json = json_of([*PARAMS, *_META, "type", "region", "elicitation", "url", "resourceSubscriptions"])


def _mostly(table):
    return {key: st.sampled_from(values) | st.sampled_from(values) | any_json for key, values in table.items()}


params = st.fixed_dictionaries(
    {}, optional=_mostly(PARAMS) | {"_meta": st.fixed_dictionaries({}, optional=_mostly(_META)) | any_json}
)
messages = st.fixed_dictionaries(
    {"jsonrpc": st.just("2.0")},
    optional={
        "id": st.integers(1, 3) | any_json,
        "method": st.sampled_from(METHODS) | any_json,
        "params": params | any_json,
        "result": any_json,
        "error": any_json,
    },
)
