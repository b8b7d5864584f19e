"""Three kinds of failure, because each calls for something else: try again, mend the request, tell the model."""

from typing import Any

from simulator.protocol.jsonrpc import Json


class HostError(Exception):
    """Everything that the client raises on account of a server."""


class TransportError(HostError):
    """No answer came. Unless `may_have_run` is false, the server may have done the work all the same."""

    def __init__(
        self,
        message: str,
        *,
        may_have_run: bool = True,
        is_transient: bool = True,
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.may_have_run = may_have_run
        self.is_transient = is_transient
        self.status = status
        self.retry_after = retry_after


class SessionLost(TransportError):
    """Nothing more will work in this session."""


class DeadlineExceeded(TransportError):
    def __init__(self, what: str, seconds: float) -> None:
        super().__init__(f"no answer to {what} in {seconds:g}s", is_transient=False)


class Unauthorized(TransportError):
    """The server wants other credentials. A new session would not help."""

    def __init__(self, status: int, challenge: str) -> None:
        message = f"HTTP {status}, the credentials are refused: {challenge}"
        super().__init__(message, may_have_run=False, is_transient=False, status=status)


class ProtocolError(HostError):
    """The server refused the request, or broke the protocol. The same request would fare no better."""

    def __init__(self, message: str, code: Any = None, data: Any = None) -> None:
        super().__init__(message if code is None else f"{message} ({code})")
        self.code = code
        self.data = data


class InvalidResponse(ProtocolError):
    """What came back is not a proper answer to the request."""


class NotOffered(ProtocolError):
    """This session lacks the capability or the tool, so nothing was sent."""


class ToolError(HostError):
    """The tool ran and says that it failed. `result` is meant for the model."""

    def __init__(self, result: Json) -> None:
        blocks = result.get("content")
        texts = [block.get("text") for block in blocks if isinstance(block, dict)] if isinstance(blocks, list) else []
        super().__init__(" ".join(text for text in texts if isinstance(text, str)) or "the tool failed")
        self.result = result
