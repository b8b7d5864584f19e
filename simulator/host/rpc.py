"""JSON-RPC over one link. Every request ends: with its response, its failure, its deadline or the link."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from simulator.host.errors import HostError, InvalidResponse, ProtocolError, SessionLost, TransportError
from simulator.host.links.link import Link, Receiver
from simulator.host.options import Options, log
from simulator.host.tasks import Tasks
from simulator.protocol import jsonrpc
from simulator.protocol.jsonrpc import INTERNAL_ERROR, METHOD_NOT_FOUND, Json
from simulator.protocol.methods import QUESTIONS

# An older server would not know what a cancelled probe is, and `initialize` must never be cancelled.
_NEVER_CANCELLED = ("initialize", "server/discover")


class Rpc:
    def __init__(
        self, make_link: Callable[[Receiver], Link], options: Options, on_notification: Callable[[str, Json], None]
    ) -> None:
        self.link = make_link(self)
        self.lost: SessionLost | None = None
        self.ended = asyncio.Event()
        self._options = options
        self._on_notification = on_notification
        self._pending: dict[int, tuple[str, asyncio.Future[Any]]] = {}
        self._tasks = Tasks()
        self._cancellations = Tasks()

    async def request(self, message: Json, headers: dict[str, str]) -> Any:
        """The result, unchecked. Cancelling the caller, as a deadline does, cancels the request."""
        self._check_alive()
        reply = asyncio.get_running_loop().create_future()
        self._pending[message["id"]] = message["method"], reply
        sending = self._tasks.spawn(self._send_request(message, headers))
        try:
            return await reply
        except (asyncio.CancelledError, TransportError) as error:
            # A broken connection does not stop the work of a session. Only saying so does.
            if not isinstance(error, TransportError) or (error.may_have_run and error.status is None):
                self._cancellations.spawn(self._cancel(message, sending))
            raise
        finally:
            del self._pending[message["id"]]
            if not sending.done():
                # A stream that is read to its end leaves its connection fit for the next request.
                asyncio.get_running_loop().call_later(self._options.limits.grace, sending.cancel)

    async def notify(self, method: str, params: Json | None = None) -> None:
        self._check_alive()
        await self.link.send(jsonrpc.notification(method, params), {})

    def _check_alive(self) -> None:
        if self.lost is not None:
            raise SessionLost(str(self.lost), may_have_run=False, is_transient=self.lost.is_transient)

    async def _send_request(self, message: Json, headers: dict[str, str]) -> None:
        try:
            await self.link.send(message, headers)
        except Exception as error:
            self._fail(message["id"], error)

    async def _cancel(self, message: Json, sending: asyncio.Task[None]) -> None:
        is_said_by_closing = self.link.has_reply_streams and (self.link.revision is None or self.link.is_stateless)
        needs_notice = not is_said_by_closing and message["method"] not in _NEVER_CANCELLED
        try:
            if needs_notice and self._options.safeguards.cancellation:
                async with asyncio.timeout(self._options.limits.grace):
                    await self.notify("notifications/cancelled", {"requestId": message["id"], "reason": "gave up"})
        except (HostError, TimeoutError) as error:
            log.info("request %s could not be cancelled: %r", message["id"], error)
        finally:
            sending.cancel()

    def awaits(self, request_id: Any) -> bool:
        # The type matters: `true` and 1.0 would find the key 1.
        return type(request_id) is int and request_id in self._pending and not self._pending[request_id][1].done()

    def _fail(self, request_id: Any, error: Exception) -> None:
        if self.awaits(request_id):
            self._pending[request_id][1].set_exception(error)

    def lose(self, error: SessionLost) -> None:
        if self.lost is None:
            self.lost = error
            self.ended.set()
            for request_id in self._pending:
                # Whatever became of the request that found out, these may have got through.
                self._fail(request_id, SessionLost(str(error), is_transient=error.is_transient))

    def receive(self, data: bytes, reply_to: Any = None) -> None:
        try:
            message = jsonrpc.decode(data)
        except ValueError as error:
            return self._take_noise(data, f"is not JSON in UTF-8 ({error})")
        for each in message if isinstance(message, list) else [message]:
            if not isinstance(each, dict) or not each.keys() & {"jsonrpc", "result", "error"}:
                self._take_noise(data, "is not JSON-RPC")
            elif "method" not in each:
                self._take_response(each, reply_to)
            elif jsonrpc.flaw(each):
                self._take_noise(data, "is not a well-formed request or notification")
            elif "id" in each:
                self._take_request(each)
            elif each["method"] == "notifications/cancelled":
                self._take_cancellation(each.get("params", {}).get("requestId"))
            else:
                self._on_notification(each["method"], each.get("params", {}))
        return None

    def _take_noise(self, data: bytes, problem: str) -> None:
        description = f"the server sent something that {problem}: {data[:80]!r}"
        log.warning("%s", description)
        if not self._options.safeguards.tolerance:
            self.lose(SessionLost(description, is_transient=False))
            return
        # If it is a response with bad bytes in it, its caller should not have to wait for a deadline.
        with suppress(ValueError):
            mended = jsonrpc.decode(data.decode(errors="replace").encode())
            if isinstance(mended, dict) and mended.keys() & {"result", "error"}:
                self._fail(mended.get("id"), InvalidResponse(description))

    def _take_request(self, request: Json) -> None:
        """The server numbers its requests by itself, so this id says nothing about ours."""
        if self.link.is_stateless:
            log.warning("ignoring the request %r: a stateless client must send no response", request["method"])
        elif self.lost is None:
            self._tasks.spawn(self._respond(request))

    def _take_cancellation(self, request_id: Any) -> None:
        """Of our requests a server can cancel only a listen. Any other id is one of its own."""
        if self.awaits(request_id) and self._pending[request_id][0] == "subscriptions/listen":
            self._fail(request_id, ProtocolError("the server has cancelled the subscription"))

    def _take_response(self, response: Json, reply_to: Any) -> None:
        request_id: Any = response.get("id")
        if not self.awaits(request_id):
            problem = f"nothing waits for the response with id {jsonrpc.encode(request_id).decode()}"
            if self._options.safeguards.tolerance:
                self._fail(self._meant_for(response, reply_to), _error_in(response, InvalidResponse, problem))
            elif "result" in response:
                self.lose(SessionLost(problem, is_transient=False))
        elif "error" in response:
            self._fail(request_id, _error_in(response, ProtocolError))
        elif "result" in response:
            self._pending[request_id][1].set_result(response["result"])
        else:
            self._fail(request_id, InvalidResponse("the response has neither a result nor an error"))

    def _meant_for(self, response: Json, reply_to: Any) -> Any:
        """The request that a misaddressed response can only belong to. A late or a stray one belongs to none."""
        wrong_id = response.get("id")
        waiting = [
            request_id
            for request_id, (method, _) in self._pending.items()
            if self.awaits(request_id) and method != "subscriptions/listen"
        ]
        for request_id in waiting:
            if str(request_id) == wrong_id:
                return request_id
        if wrong_id is not None and (type(wrong_id) is int or "error" not in response):
            return None
        return waiting[0] if reply_to is None and len(waiting) == 1 else reply_to

    async def _respond(self, request: Json) -> None:
        if request["method"] == "ping" and not self._options.safeguards.pings:
            return
        response: Json = {"jsonrpc": "2.0", "id": request["id"]}
        try:
            response["result"] = await answer(request["method"], request.get("params", {}), self._options)
        except Exception as error:
            code = error.code if isinstance(error, ProtocolError) and error.code else INTERNAL_ERROR
            response["error"] = {"code": code, "message": str(error)}
        self._check_alive()
        await self.link.send(response, {})

    async def close(self) -> None:
        try:
            await self._cancellations.finish(self._options.limits.grace)
        finally:
            self.lose(SessionLost("the session is closed", is_transient=False))
            await self._tasks.cancel()
            await self.link.close()


async def answer(method: Any, params: Any, options: Options) -> Json:
    """The application's answer to a question from the server, in either era."""
    if method == "ping":
        return {}
    answerers = {QUESTIONS[capability]: answerer for capability, answerer in options.answerers.items()}
    if not isinstance(method, str) or method not in answerers:
        raise ProtocolError(f"the server asks for {method}, which this client does not offer", METHOD_NOT_FOUND)
    if not isinstance(params, dict):
        raise InvalidResponse(f"the params of {method} are not an object")
    return await answerers[method](params)


def _error_in(response: Json, kind: type[ProtocolError], problem: str = "") -> ProtocolError:
    error = response.get("error")
    if not isinstance(error, dict):
        return InvalidResponse(problem or f"the response's error is not an object: {error!r}")
    message = "; ".join(filter(None, [str(error.get("message", "an error with no message")), problem]))
    return kind(message, error.get("code"), error.get("data"))
