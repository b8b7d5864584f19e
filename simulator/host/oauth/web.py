"""The HTTP requests of a sign-in. None carries the access token or a cookie, and none follows a redirect."""

import asyncio
from dataclasses import dataclass
from urllib.parse import parse_qsl

import httpx

from simulator.host.errors import DeadlineExceeded, OAuthRefusal, SignInFailed, TransportError
from simulator.host.links.http import JSON, Http, http_error, media_type
from simulator.host.oauth.addresses import permitted_url
from simulator.host.options import OAuth, Options
from simulator.protocol import jsonrpc
from simulator.protocol.jsonrpc import Json

FORM = "application/x-www-form-urlencoded"
_TRANSIENT_ERRORS = ("temporarily_unavailable", "server_error", "slow_down")
_SHOWN_CHARS = 200


@dataclass(frozen=True)
class Answer:
    response: httpx.Response
    body: bytes

    @property
    def fields(self) -> Json:
        """The body as an object, which is empty if the body is anything else."""
        if media_type(self.response) == FORM:
            return dict(parse_qsl(self.body.decode(errors="replace")))
        try:
            fields = jsonrpc.decode(self.body)
        except ValueError:
            return {}
        return fields if isinstance(fields, dict) else {}

    def failure(self, what: str) -> TransportError:
        """Build the error for an answer that is not the one that was wanted."""
        fields, failure = self.fields, http_error(self.response)
        error, status = fields.get("error"), self.response.status_code
        said = describe_error(fields) if error else shown(self.body.decode(errors="replace").strip())
        message = f"{what} failed with HTTP {status}: {said}"
        if failure.is_transient or error in _TRANSIENT_ERRORS:
            return SignInFailed(message, is_transient=True, retry_after=failure.retry_after)
        # Some providers send their errors with status 200.
        return OAuthRefusal(message, str(error or "")) if error or status in (400, 401) else SignInFailed(message)


class Web:
    def __init__(self, server: str, oauth: OAuth, options: Options) -> None:
        self.server = httpx.URL(server)
        self.oauth = oauth
        self.options = options

    def permitted(self, url: str) -> httpx.URL:
        return permitted_url(url, self.server, self.oauth)

    async def get(self, url: str, accept: str = JSON) -> Answer:
        return await self._request("GET", url, {"Accept": accept}, None)

    async def post(self, url: str, content_type: str, body: bytes, headers: dict[str, str] | None = None) -> Answer:
        return await self._request("POST", url, {"Accept": JSON, "Content-Type": content_type, **(headers or {})}, body)

    async def _request(self, verb: str, url: str, headers: dict[str, str], body: bytes | None) -> Answer:
        http, seconds = Http(str(self.permitted(url)), self.options), self.options.limits.oauth_request
        try:
            # Not `Options.deadline`, which stands still during a sign-in.
            async with asyncio.timeout(seconds if self.options.safeguards.deadlines else None):
                async with http.bare_request(verb, http.url, headers, body) as response:
                    return Answer(response, await http.body(response))
        except TimeoutError:
            raise DeadlineExceeded(f"{verb} {url.partition('?')[0]}", seconds) from None
        finally:
            await http.close()


def describe_error(fields: Json) -> str:
    return ", ".join(shown(fields[key]) for key in ("error", "error_description") if fields.get(key))


def shown(value: object) -> str:
    """Quote a value from the server for an error message, so that it stays one short line of text."""
    return repr(value)[:_SHOWN_CHARS]


def text(fields: Json, key: str) -> str | None:
    """Return a field if it is text, and not empty."""
    return value if isinstance(value := fields.get(key), str) and value else None


def texts(fields: Json, key: str) -> tuple[str, ...]:
    values = fields.get(key)
    return tuple(each for each in values if isinstance(each, str)) if isinstance(values, list) else ()
