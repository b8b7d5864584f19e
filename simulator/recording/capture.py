"""What a client sent to one server and what it got, in the same form whatever file it came from."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from simulator.protocol.jsonrpc import Json
from simulator.protocol.methods import subject_of
from simulator.protocol.stateless import NAMED_METHODS, is_stateless

# How a response ended:
#   whole      as it should, whatever it holds
#   unknown    the capture does not show it, or the client did not wait
#   closed     a stream that was finished properly, but before the reply
#   reset      the connection was lost
#   truncated  part of the way through the reply
#   silent     never
#   exited     the stdio process ended
Ending: TypeAlias = Literal["whole", "unknown", "closed", "reset", "truncated", "silent", "exited"]

# A reply that takes this long is slow. A client that gives up any sooner has changed its mind, and met no hang.
SLOW_SECONDS = 1.0
# A request that is still open when the capture ends counts as a hang after this long.
HANG_SECONDS = 10.0

OPENING_METHODS = ("initialize", "server/discover")
# By method, the section of a profile and the key of the result.
LISTS = {
    "tools/list": ("tools", "tools"),
    "resources/list": ("resources", "resources"),
    "resources/templates/list": ("resources", "resourceTemplates"),
    "prompts/list": ("prompts", "prompts"),
}


class CaptureError(Exception):
    """No profile can be made. The message gives the reason, and any choice that the user has."""


@dataclass(slots=True, eq=False)
class Response:
    ending: Ending = "unknown"
    # None where the reply did not come in an HTTP response of its own.
    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    is_stream: bool = False
    # The notifications, questions and rubbish that came ahead of the reply.
    before: list[Json | str] = field(default_factory=list)
    reply: Json | None = None
    # An HTTP body that is no JSON-RPC response.
    body: str | None = None
    seconds: float = 0
    # True if the reply came on a GET that resumed this response.
    was_resumed: bool = False
    # True if the tool is known to have run.
    did_work: bool = False
    exit_status: int = 0

    @property
    def is_refusal(self) -> bool:
        return (self.status or 200) >= 300


@dataclass(slots=True, eq=False)
class Request:
    """A client's request or notification, or with no message a GET or a DELETE."""

    # Where it is in the file, for people.
    place: str
    transport: str
    message: Json
    response: Response
    verb: str = "POST"
    # Whatever tells one session from another. Tidying turns it into the session's number, in order of `initialize`.
    session: Hashable = None
    # The same for its stdio launch or HTTP+SSE connection.
    pipe: Hashable = None
    # Its `MCP-Protocol-Version` header.
    revision: str | None = None
    # True if it was refused because the server had forgotten its session.
    is_session_lost: bool = False
    has_credentials: bool = False
    # Its method, or failing that its HTTP verb.
    method: str = field(init=False)
    is_stateless: bool = field(init=False)

    def __post_init__(self) -> None:
        self.method = str(self.message.get("method", self.verb))
        self.is_stateless = is_stateless(self.method, self.params)

    @property
    def params(self) -> Json:
        return as_object(self.message.get("params"))

    @property
    def name(self) -> str | None:
        return subject_of(self.method, self.params)

    @property
    def label(self) -> str:
        return self.method if self.name is None else f"{self.method} {self.name}"

    @property
    def expects_reply(self) -> bool:
        return "id" in self.message

    @property
    def is_call(self) -> bool:
        """Whether it calls a tool, gets a prompt or reads a resource."""
        return self.method in NAMED_METHODS and self.name is not None

    @property
    def subscribed_uris(self) -> list[str]:
        if self.method == "subscriptions/listen":
            uris = as_list(as_object(self.params.get("notifications")).get("resourceSubscriptions"))
            return [each for each in uris if isinstance(each, str)]
        return [self.name] if self.method == "resources/subscribe" and self.name is not None else []

    @property
    def is_answered(self) -> bool:
        """Whether it got a reply of its own in the ordinary way, be that a result or an error."""
        response = self.response
        if response.reply is None or self.is_session_lost or not is_reply_to(self.message, response.reply):
            return False
        # The stateless revision gives some ordinary errors a status.
        is_usual_status = (response.status or 200) < 300 or (response.status in (400, 404) and self.is_stateless)
        return is_usual_status and (response.ending == "whole" or response.was_resumed)

    @property
    def result(self) -> Json | None:
        result = as_object(self.response.reply).get("result")
        return result if isinstance(result, dict) and self.is_answered else None

    @property
    def has_failed(self) -> bool:
        """Whether something other than an ordinary reply or acknowledgement came of it."""
        response = self.response
        if self.is_session_lost or response.ending not in ("whole", "unknown"):
            return True
        if self.expects_reply and response.ending == "whole":
            return not self.is_answered
        return response.is_refusal


@dataclass
class Capture:
    requests: list[Request] = field(default_factory=list)
    # The method of each message that the server sent outside any request, and how often.
    unprompted: dict[str, int] = field(default_factory=dict)
    # What a reader of the profile should know: what was left out, guessed, or could not be expressed.
    notes: list[str] = field(default_factory=list)
    # True if the server refused the handshake of a client that went on without one.
    refuses_handshake: bool = False
    # Answered list requests from outside the capture, for the lists that its client never asked for.
    other_lists: list[Request] = field(default_factory=list)

    def count_unprompted(self, message: Json | str) -> None:
        what = str(message.get("method", "a stray reply")) if isinstance(message, dict) else "text that is no message"
        self.unprompted[what] = self.unprompted.get(what, 0) + 1

    def note_on(self, requests: list[Request], what: str) -> None:
        """Add a note that names the first few of these requests, if there are any."""
        if requests:
            named = ", ".join(f"{each.label} ({each.place})" for each in requests[:3])
            more = f" and {len(requests) - 3:,} more" if len(requests) > 3 else ""
            self.notes.append(f"{what}: {named}{more}")


def is_reply_to(request: Json, reply: Json) -> bool:
    """Return whether the ids are equal as they are in JSON, where `true` is not 1."""
    return request.get("id") == reply.get("id") and type(reply.get("id")) is not bool


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
