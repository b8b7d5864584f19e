"""The seam between the engine and whatever stands behind the rules.

Messages pass in both directions, and neither side ever waits for the other. A backend may answer inside
`receive`, which is the fast path, or at any later time, and may speak unprompted. It knows no rule, channel or
session id, and has no say in how its replies travel. The engine learns what was negotiated and subscribed to by
watching the replies. tests/backend/test_contract.py holds every backend to this.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from simulator.keyed import Keyed
from simulator.profile.definitions import Edits
from simulator.profile.profile import Profile
from simulator.profile.settings import Settings
from simulator.profile.step import Script
from simulator.protocol.jsonrpc import Json, RefusalCause, RpcError
from simulator.protocol.revisions import Era, Revision
from simulator.scheduling.executors import Executors


class ClientInfo(NamedTuple):
    """Whom a conversation is with. Both fields are None for the one conversation of all traffic with no session."""

    session_number: int | None
    transport: str | None


@dataclass(slots=True)
class Inbound:
    """A well-formed request, notification or response from a client. A batch arrives member by member."""

    # Unique within one server. It is the `exchange` of its journal entries.
    number: int
    message: Json
    # True if it is owed a reply.
    is_request: bool
    # None for a response.
    method: str | None
    params: Json
    transport: str | None
    era: Era | None
    # With names in lower case, or None where there is no HTTP.
    headers: dict[str, str] | None
    # Set where the server issues no session ids: serve the request in this revision, with no handshake before it.
    assumed_revision: Revision | None = None


@dataclass(slots=True)
class Reply:
    """What answers a request. With neither a message nor a body, it is a bare acknowledgement."""

    message: Any = None
    # The HTTP status, where there is HTTP.
    status: int = 200
    # Bytes to send in place of a message.
    body: bytes | None = None
    refused: RefusalCause | None = None


def result_reply(request_id: Any, result: Json) -> Reply:
    return Reply({"jsonrpc": "2.0", "id": request_id, "result": result})


def error_reply(request_id: Any, error: RpcError) -> Reply:
    return Reply({"jsonrpc": "2.0", "id": request_id, "error": error.body()}, error.status, refused=error.cause)


class Events(Protocol):
    """The engine's side of one conversation. None of these may be called inside `Backend.open`.

    Messages reach the client in the order of these calls. But what is said inside `receive`, up to the reply to that
    request, goes out at once, and so ahead of a reply given there to another request.
    """

    def reply(self, to: Inbound, reply: Reply) -> None:
        """Answer a request. This is ignored if the request was abandoned or is already answered."""

    def emit(self, message: Json, related: Inbound | None) -> None:
        """Send a notification or a request: on the stream of the related request, or else to the session.

        Emitting the acknowledgement of a `subscriptions/listen` opens its stream, and replying to it ends that.
        A message whose related request is already answered or abandoned is journalled as unsent.
        """

    def executed(self, call: Inbound, idempotent: bool | None) -> None:
        """Report that a tool's work was done. `idempotent` is None if the backend cannot tell."""

    def lost(self, cause: str) -> None:
        """Report that the conversation cannot go on. Its session ends, and its unanswered requests get an error."""


class Conversation(Protocol):
    """One session, or all the traffic that has none."""

    def receive(self, inbound: Inbound) -> None:
        """Take a message of any kind, without blocking."""

    def abandon(self, request: Inbound) -> None:
        """Learn that no one is waiting for this request's reply, or its stream, any more."""

    def close(self, reason: str) -> None:
        """Let go of everything. This is called once, when no request is waiting, and nothing is received after it."""


class OfferChange(NamedTuple):
    """A `change` step, with its look-ups made."""

    settings: Settings | None
    # By section.
    edits: dict[str, Edits]


class Difference(NamedTuple):
    """What clients could be told of a change."""

    # The sections whose lists have changed.
    lists: tuple[str, ...] = ()
    updated_resources: tuple[str, ...] = ()


class Editor(Protocol):
    """The optional ability to change what is offered."""

    def change(self, change: OfferChange, only: Conversation | None) -> Mapping[Conversation | None, Difference]:
        """Apply it to one conversation, or to all. Return what differs for each; None stands for any not listed."""

    def revert(self) -> None:
        """Undo every server-wide change."""

    def capabilities(self) -> Json:
        """Return what a client that connected now would be offered."""

    def tool_names(self) -> set[str]: ...


class Previewer(Protocol):
    """The optional ability to tell what a reply would be."""

    def preview(self, conversation: Conversation, request: Inbound) -> Json | None:
        """Return the reply's message with no effect on anything, or None if only doing the work could tell.

        The conversation may be closed. It is then previewed as if it were not.
        """

    def refusal(self, conversation: Conversation, request: Inbound) -> RpcError | None:
        """Return the error for a request that is turned away whatever it asks for, as one with a wrong version is."""


class Backend(Protocol):
    @property
    def editor(self) -> Editor | None: ...

    @property
    def previewer(self) -> Previewer | None: ...

    def open(self, client: ClientInfo, events: Events) -> Conversation: ...


class Interpreter(Protocol):
    """Runs the parts of a profile's definitions that are in the profile language, for an unanswered request."""

    @property
    def executors(self) -> Executors: ...

    # For each set of equal recorded calls, how many have been answered. A state file keeps it across launches.
    turns: dict[str, int]

    def render(self, request: Inbound, value: Any, key: tuple[Any, ...], variables: Json) -> Any:
        """Return `value` with its look-ups made. `key` decides what is random, and ends with the occurrence."""

    def run_steps(self, request: Inbound, script: Script, variables: Json, done: Callable[[str | None], None]) -> None:
        """Run the steps, and then call `done` with None, or with the reason that a question went unanswered.

        `done` is never called if the steps end the request themselves, or if it is abandoned meanwhile.
        """

    def executions(self, tool: str) -> int:
        """Return how often the tool's work has been done, in this launch and those that a state file joins to it."""


BackendFactory: TypeAlias = Callable[[Profile, Keyed, Interpreter], Backend]
