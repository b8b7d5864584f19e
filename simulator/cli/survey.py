"""Asks an upstream for its identity and its lists, and calls nothing."""

from itertools import count

import httpx

from simulator import limits
from simulator.api import Simulator
from simulator.protocol import jsonrpc
from simulator.protocol.jsonrpc import Json, encode
from simulator.protocol.methods import CAPABILITY, advertises
from simulator.protocol.revisions import of_era
from simulator.protocol.stateless import CLIENT_CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION
from simulator.recording import bodies
from simulator.recording.capture import LISTS, Capture, CaptureError, Request, Response, as_object
from simulator.recording.faults import is_fault
from simulator.runtime.upstream.target import Target
from simulator.version import __version__

_CLIENT = {"name": "mcp-simulator", "version": __version__}


def survey(target: Target, seconds: float) -> Capture:
    """Return the replies as a capture's `other_lists`. Raise CaptureError if any fails, or takes that long."""
    headers = {name: value.encode("latin-1").decode() for name, value in target.headers.items()}
    # Behind a simulator, every kind of upstream speaks Streamable HTTP.
    with Simulator(upstream=target.url or target.argv, upstream_headers=headers) as front:
        with httpx.Client(timeout=seconds, trust_env=False) as client:
            try:
                return _Surveyor(client, front.url).capture
            except httpx.TimeoutException:
                raise CaptureError(f"did not answer within {seconds:g}s") from None
            except httpx.HTTPError:
                raise CaptureError("ended the connection before its reply") from None


class _Surveyor:
    def __init__(self, client: httpx.Client, url: str) -> None:
        self.capture = Capture()
        self._client, self._url = client, url
        self._ids = count(1)
        self._headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
        self._meta: Json = {}
        capabilities = as_object(self._open().get("capabilities"))
        for method in LISTS:
            if advertises(capabilities, *CAPABILITY[method]):
                self._read_list(method)

    def _open(self) -> Json:
        params = {"protocolVersion": of_era("handshake")[0], "capabilities": {}, "clientInfo": _CLIENT}
        handshake = self._ask("initialize", params)
        if (result := handshake.result) is not None:
            self._headers |= {
                key: value for key, value in handshake.response.headers.items() if key == "mcp-session-id"
            }
            self._headers["mcp-protocol-version"] = str(result.get("protocolVersion"))
            initialized = encode(jsonrpc.notification("notifications/initialized"))
            self._client.post(self._url, content=initialized, headers=self._headers)
            return result
        self._headers["mcp-protocol-version"] = version = of_era("stateless")[0]
        self._meta = {"_meta": {PROTOCOL_VERSION: version, CLIENT_CAPABILITIES: {}, CLIENT_INFO: _CLIENT}}
        if (result := self._ask("server/discover", {}).result) is None:
            raise _refusal(handshake)
        self.capture.refuses_handshake = True
        return result

    def _read_list(self, method: str) -> None:
        params: Json = {}
        for _ in range(limits.UPSTREAM_PAGES):
            if is_fault(page := self._ask(method, params)):
                raise _refusal(page)
            if (cursor := (page.result or {}).get("nextCursor")) is None:
                return
            params = {"cursor": cursor}
        raise CaptureError(f"goes on past {limits.UPSTREAM_PAGES:,} pages of {method}")

    def _ask(self, method: str, params: Json) -> Request:
        message = jsonrpc.request(next(self._ids), method, params | self._meta)
        headers = self._headers | ({"mcp-method": method} if self._meta else {})
        got = self._client.post(self._url, content=encode(message), headers=headers)
        is_stream = got.headers.get("content-type", "").startswith("text/event-stream")
        response = Response(status=got.status_code, headers=dict(got.headers), is_stream=is_stream)
        bodies.read_body(response, message, got.content)
        self.capture.other_lists.append(request := Request("the survey", "http", message, response))
        return request


def _refusal(request: Request) -> CaptureError:
    response = request.response
    said = as_object(as_object(response.reply).get("error")).get("message") or response.body or "no reply"
    status = f"HTTP {response.status}: " if response.is_refusal else ""
    return CaptureError(f"failed at {request.method}: {status}{said}")
