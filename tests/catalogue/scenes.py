"""Ties a test to the catalogue names that it covers, and runs it on each transport and in each era.

A test writes down its own transports and revisions. test_completeness.py holds them against the profiles.
"""

from dataclasses import dataclass, replace

import pytest

from tests.harness.memory import LATEST, STATELESS, Bench

STDIO, HTTP, SSE = ("stdio",), ("http",), ("sse",)
OVER_HTTP, ANYWHERE = HTTP + SSE, STDIO + HTTP + SSE
IN_A_SESSION, WITHOUT_SESSION = (LATEST,), (STATELESS,)
BOTH_ERAS = IN_A_SESSION + WITHOUT_SESSION

HEALTHY_TOOLS = ["echo", "list_customers", "create_order"]
STATUS = "sim://status"
LIST_CHANGED = "notifications/tools/list_changed"
UPDATED = "notifications/resources/updated"


@dataclass(frozen=True)
class Scene:
    name: str
    # Whatever tells this spelling from the others that the same test covers.
    expected: object = None
    transport: str = ""
    revision: str = ""


def covers(names, on=ANYWHERE, speaking=BOTH_ERAS):
    """`names` is one name, or maps several to what each is expected to do. The test takes `server`."""
    named = [Scene(names)] if isinstance(names, str) else [Scene(*each) for each in names.items()]
    scenes = [
        replace(scene, transport=transport, revision=revision)
        for scene in named
        for transport in on
        for revision in speaking
        if (transport, revision) != ("sse", STATELESS)
    ]

    def decorate(test):
        test.scenes = scenes
        ids = [f"{scene.name}-{scene.transport}-{scene.revision}" for scene in scenes]
        return pytest.mark.parametrize("server", scenes, ids=ids, indirect=True)(test)

    return decorate


class Server(Bench):
    """A bench under a profile's default parameters, whose clients use the scene's transport and revision."""

    def __init__(self, scene):
        self.expected, self.transport, self.revision = scene.expected, scene.transport, scene.revision
        self.is_stateless = scene.revision == STATELESS
        super().__init__(scene.name, over_http=scene.transport != "stdio")

    def client(self, revision=None, capabilities=None, **options):
        return super().client(self.transport, revision or self.revision, capabilities, **options)

    def connect(self, revision=None, capabilities=None, **options):
        return self.client(revision, capabilities, **options).connect()

    def listening_client(self):
        """One that hears of changes to the list of tools."""
        client = self.connect()
        if self.is_stateless:
            client.request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
        return client


def assert_works(client):
    assert client.call("echo", text="works").text == "works"


def assert_session_is_gone(call):
    if call.http is None:
        assert call.error["message"] == "Server not initialized"
    else:
        assert call.http.status == 404


def assert_silent(call):
    """No response, and nothing closed either."""
    assert call.response is None
    assert reply_wire(call).ending is None


def responses(client):
    return [message for message in client.messages if "method" not in message]


def reply_wire(call):
    """The wire that carries this call's response."""
    return call.http if call.client.bench.transport == "http" else call.client.wires[0]
