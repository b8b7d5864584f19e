"""What the two HTTP transports share: sending requests, reading responses, and raising TransportError on failure."""

import ipaddress
import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from email.utils import mktime_tz, parsedate_tz
from functools import cache

import httpx

from simulator.host.errors import TransportError, Unauthorized
from simulator.host.links.link import TokenSource
from simulator.host.options import Options
from simulator.protocol.sse import Event, EventParser

JSON = "application/json"
EVENT_STREAM = "text/event-stream"
_MAX_REDIRECTS = 5


class Http:
    """One session's HTTP connections. They close with it, so that the next session cannot inherit a dead one."""

    def __init__(self, url: str, options: Options, authorizer: TokenSource | None = None) -> None:
        self.url = httpx.URL(url)
        self._options = options
        self._authorizer = authorizer
        self._client = httpx.AsyncClient(
            # Deadlines are per request, and an event stream has none.
            timeout=None,
            limits=httpx.Limits(max_connections=None),
            verify=tls_context(self.url.scheme, options),
            trust_env=not is_loopback(self.url.host),
        )

    def resolve(self, reference: str) -> httpx.URL:
        """Resolve a URL from the server. Raise TransportError for another origin, which must not see our token."""
        try:
            url = self.url.join(reference)
        except (httpx.InvalidURL, ValueError):
            url = httpx.URL()
        if origin_of(url) != origin_of(self.url):
            message = f"the server points to another origin: {reference}"
            raise TransportError(message, may_have_run=False, is_transient=False)
        return url

    @asynccontextmanager
    async def request(
        self, verb: str, headers: dict[str, str], body: bytes | None = None, url: httpx.URL | None = None
    ) -> AsyncIterator[httpx.Response]:
        """Send a request with the current token. If that is refused nothing has run, so send it with a new one."""
        # HTTP+SSE has the session in the URL. Ending a session is no reason to trouble the user.
        has_session = "Mcp-Session-Id" in headers or url is not None
        attempt = self._authorizer.begin(may_prompt=verb != "DELETE") if self._authorizer else None
        while True:
            token = (await attempt.token() if attempt else None) or self._options.token
            bearer = {} if token is None else {"Authorization": f"Bearer {token}"}
            async with self._follow_redirects(verb, url or self.url, headers | bearer, body) as response:
                if attempt is None or not attempt.is_refused(response, has_session=has_session):
                    yield response
                    return
            await attempt.recover()

    @asynccontextmanager
    async def _follow_redirects(
        self, verb: str, url: httpx.URL, headers: dict[str, str], body: bytes | None
    ) -> AsyncIterator[httpx.Response]:
        for _ in range(_MAX_REDIRECTS):
            async with self.bare_request(verb, url, headers, body) as response:
                # The other redirects would turn a POST into a GET.
                if response.status_code not in (307, 308) or not self._options.safeguards.tolerance:
                    yield response
                    return
                url = self.resolve(response.headers.get("location", ""))
        raise TransportError(f"{self.url} redirects too many times", may_have_run=False, is_transient=False)

    @asynccontextmanager
    async def bare_request(
        self, verb: str, url: httpx.URL, headers: dict[str, str], body: bytes | None
    ) -> AsyncIterator[httpx.Response]:
        """Send one request, with no token, and follow no redirect."""
        # httpx encodes text headers as ASCII, and a session id or event id may not be ASCII.
        raw_headers = [(name.encode(), value.encode()) for name, value in headers.items()]
        try:
            async with self._client.stream(verb, url, headers=raw_headers, content=body) as response:
                yield response
        except httpx.ConnectError as error:
            raise connect_error(url, error) from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise TransportError(f"the connection broke: {str(error) or type(error).__name__}") from None

    async def body(self, response: httpx.Response) -> bytes:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            self._check_size(len(body))
        return bytes(body)

    async def events(self, response: httpx.Response) -> AsyncIterator[Event]:
        """Yield each event once it is complete. A chunk can end anywhere, even inside a character."""
        parser, event_bytes = EventParser(), 0
        async for chunk in response.aiter_bytes():
            event_bytes += len(chunk)
            self._check_size(event_bytes)
            for event in parser.feed(chunk):
                event_bytes = 0
                yield event

    def _check_size(self, size: int) -> None:
        if size > (limit := self._options.limits.message_bytes):
            raise TransportError(f"a message is over the limit of {limit} bytes", is_transient=False)

    async def close(self) -> None:
        await self._client.aclose()


def media_type(response: httpx.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def is_event_stream(response: httpx.Response) -> bool:
    return response.status_code == 200 and media_type(response) == EVENT_STREAM


def http_error(response: httpx.Response) -> TransportError:
    """Build the error for an unexpected response, from its status and headers alone."""
    status = response.status_code
    if status in (401, 403) and (challenge := response.headers.get("www-authenticate")):
        return Unauthorized(status, challenge)
    retry_after = _parse_retry_after(response.headers.get("retry-after", ""))
    return TransportError(
        f"HTTP {status} ({media_type(response) or 'no content type'}) from {response.url}",
        # A gateway's 5xx can come after the server behind it has done the work.
        may_have_run=status < 300 or (status >= 500 and retry_after is None),
        is_transient=status in (408, 409, 429) or status >= 500,
        status=status,
        retry_after=retry_after,
    )


def connect_error(url: httpx.URL, error: httpx.ConnectError) -> TransportError:
    """Build the error for a failure to connect. A certificate that was refused would be refused again."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, ssl.SSLCertVerificationError):
        cause = cause.__cause__ or cause.__context__
    if cause is None:
        return TransportError(f"cannot connect to {url}: {error}", may_have_run=False)
    message = f"the certificate of {url} is refused: {cause.verify_message}"
    return TransportError(message, may_have_run=False, is_transient=False)


def _parse_retry_after(retry_after: str) -> float | None:
    """Convert a `Retry-After` value, a number or a date, to seconds. Return None if it is neither."""
    if retry_after.isascii() and retry_after.isdigit():
        return float(retry_after)
    try:
        date = parsedate_tz(retry_after)
        return None if date is None else max(0, mktime_tz(date) - time.time())
    except (ValueError, OverflowError):
        return None


def origin_of(url: httpx.URL) -> tuple[str, str, int | None]:
    return url.scheme, url.host, url.port


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def tls_context(scheme: str, options: Options) -> ssl.SSLContext:
    """Return a shared TLS context. Loading the trusted certificates is slow, so plain HTTP skips it."""
    return _shared_context(scheme, options.ca_file, options.safeguards.verification)


@cache
def _shared_context(scheme: str, ca_file: str | None, verifies: bool) -> ssl.SSLContext:
    if scheme != "https":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca_file is not None and verifies:
        return ssl.create_default_context(cafile=ca_file)
    return httpx.create_ssl_context(verify=verifies)
