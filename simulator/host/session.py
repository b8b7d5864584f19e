"""One session: everything that one handshake or discovery negotiated, and the only way to send under it.

Nothing here outlives the session. Its successor starts empty, with the next generation number.
"""

import re
from collections.abc import Callable, Iterator

from simulator.host.declarations import Declarations
from simulator.host.errors import (
    DeadlineExceeded,
    InvalidResponse,
    NotOffered,
    ProtocolError,
    SessionLost,
    TransportError,
)
from simulator.host.links.link import Link, Receiver
from simulator.host.options import Options
from simulator.host.rpc import Rpc
from simulator.host.tasks import Tasks
from simulator.protocol import jsonrpc, stateless
from simulator.protocol.jsonrpc import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    UNSUPPORTED_VERSION,
    Json,
)
from simulator.protocol.methods import CAPABILITY, advertises, subject_of
from simulator.protocol.revisions import Revision

# Where there is no HTTP status to go by, there is only the wording: no error code means "no such session".
_NO_SESSION = re.compile(
    r"^not initiali[sz]ed|(server|session).{0,20}not initiali[sz]ed|before initiali[sz]ation"
    r"|session.{0,20}(not found|expired)"
    r"|(no|no valid|missing|invalid|unknown) (mcp-)?session",
    re.IGNORECASE,
)


class Session:
    def __init__(
        self, generation: int, make_link: Callable[[Receiver], Link], ids: Iterator[int], options: Options
    ) -> None:
        self.generation = generation
        self.options = options
        self.revision: Revision | None = None
        self.capabilities: Json = {}
        self.server_info: Json = {}
        self.log_level: str | None = None
        # Something went wrong that a dead session would explain.
        self.is_doubted = False
        self.declarations = Declarations(self.request, options)
        self.observers: list[Callable[[str, Json], None]] = []
        self.tasks = Tasks()
        self.rpc = Rpc(make_link, options, self._on_notification)
        self.ids = ids
        self._is_closed = False

    @property
    def is_stateless(self) -> bool:
        return self.rpc.link.is_stateless

    def client_info(self) -> Json:
        return {"name": self.options.name, "version": "1"}

    def client_capabilities(self) -> Json:
        return {name: {"form": {}, "url": {}} if name == "elicitation" else {} for name in self.options.answerers}

    def require(self, method: str) -> None:
        needed = CAPABILITY.get(method)
        if needed is None or self.revision is None or not self.options.safeguards.capabilities:
            return
        if not advertises(self.capabilities, *needed):
            raise NotOffered(f"this session does not offer {'.'.join(filter(None, needed))}, which {method} needs")

    async def request(self, method: str, params: Json | None = None, headers: dict[str, str] | None = None) -> Json:
        """Work that waited is checked here, at dispatch: a session that has been replaced sends nothing."""
        self.require(method)
        try:
            async with self.options.deadline(method, self.options.limits.call):
                return await self.exchange(next(self.ids), method, params or {}, headers)
        except (TransportError, ProtocolError) as error:
            if not self.options.safeguards.recovery:
                raise
            if (lost := self._as_loss(method, error)) is not None:
                self.rpc.lose(lost)
                raise lost from None
            self.is_doubted |= _casts_doubt(error)
            raise

    async def exchange(
        self,
        request_id: int,
        method: str,
        params: Json,
        headers: dict[str, str] | None = None,
        revision: Revision | None = None,
    ) -> Json:
        """One request in the form of its revision, with no deadline."""
        revision, headers = revision or self.revision, dict(headers or {})
        meta: Json = {"progressToken": request_id} if method == "tools/call" else {}
        if revision is not None and revision.era == "stateless":
            meta |= {
                stateless.PROTOCOL_VERSION: revision.name,
                stateless.CLIENT_INFO: self.client_info(),
                stateless.CLIENT_CAPABILITIES: self.client_capabilities(),
            } | ({stateless.LOG_LEVEL: self.log_level} if self.log_level else {})
            headers |= {"MCP-Protocol-Version": revision.name, "Mcp-Method": method}
            if method in stateless.NAMED_METHODS:
                headers["Mcp-Name"] = stateless.to_header(subject_of(method, params))
        params = params | ({"_meta": meta} if meta else {})
        result = await self.rpc.request(jsonrpc.request(request_id, method, params or None), headers)
        if not isinstance(result, dict):
            raise InvalidResponse(f"the result of {method} is not an object")
        return result

    def _as_loss(self, method: str, error: TransportError | ProtocolError) -> SessionLost | None:
        """The error as the end of the session, if that is what it means."""
        if isinstance(error, SessionLost):
            return error
        if isinstance(error, TransportError):
            # A stateless server would have answered in JSON-RPC. It may have been rolled back.
            is_lost = self.is_stateless and error.status in (400, 404, 405)
        elif self.is_stateless and (error.code == UNSUPPORTED_VERSION or error.code == METHOD_NOT_FOUND):
            # What discovery said is no longer true.
            is_lost = method in CAPABILITY
        elif error.code in (None, INTERNAL_ERROR) or not _NO_SESSION.search(str(error)):
            is_lost = False
        else:
            # The words can be a tool's, about some session of its own, and after its work.
            return SessionLost(str(error), may_have_run=error.code not in (INVALID_REQUEST, INVALID_PARAMS))
        return SessionLost(str(error), may_have_run=False) if is_lost else None

    async def ping(self) -> None:
        # The stateless revision has no `ping`.
        await self.request("server/discover" if self.is_stateless else "ping")

    async def set_level(self, level: str) -> None:
        self.require("logging/setLevel")
        if self.is_stateless:
            self.log_level = level
        else:
            await self.request("logging/setLevel", {"level": level})

    async def verify(self) -> None:
        """Settles a doubt. Any answer, even a refusal, shows that the session is there."""
        try:
            async with self.options.deadline("ping", self.options.limits.probe):
                await self.ping()
        except TransportError as error:
            # These are about the caller, and a new session would get them too.
            if error.status not in (401, 403, 429):
                self.rpc.lose(SessionLost(f"the session does not answer: {error}"))
        except InvalidResponse as error:
            if error.code is not None:
                self.rpc.lose(SessionLost(f"the session does not answer: {error}"))
        except ProtocolError:
            pass
        self.is_doubted = False

    def _on_notification(self, method: str, params: Json) -> None:
        """Runs inside the reader, so it must never wait for the server: that would be a deadlock."""
        self.declarations.notice(method)
        for observer in list(self.observers):
            observer(method, params)

    async def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        try:
            await self.tasks.cancel()
        finally:
            await self.rpc.close()


def _casts_doubt(error: TransportError | ProtocolError) -> bool:
    if isinstance(error, TransportError):
        return isinstance(error, DeadlineExceeded) or (error.status == 503 and error.retry_after is None)
    # An error that is addressed to no request is about the session.
    return isinstance(error, InvalidResponse) and error.code is not None
