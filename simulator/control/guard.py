"""Who may use the control API and the page."""

import hmac
from http.cookies import CookieError, SimpleCookie
from urllib.parse import parse_qs

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from simulator.names import TOKEN_COOKIE
from simulator.runtime.http.access import Access


class Guard:
    def __init__(self, app: ASGIApp, access: Access, token: str | None) -> None:
        self._app = app
        self._access = access
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        if refusal := self._refusal(scope, headers):
            challenge = {"www-authenticate": "Bearer"} if refusal[0] == 401 else None
            await JSONResponse({"detail": refusal[1]}, refusal[0], challenge)(scope, receive, send)
            return
        await self._app(scope, receive, self._with_token_cookie(scope, send))

    def _refusal(self, scope: Scope, headers: dict[str, str]) -> tuple[int, str] | None:
        if refusal := self._access.host_refusal(headers):
            return 403, refusal
        # Stricter than for MCP: another port of this machine is another program's page.
        if "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host"):
            return 403, "Forbidden: the Origin must be this server's own page"
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and scope["path"] != "/":
            return 403, "Forbidden: the request comes from another site"
        if self._token is not None and scope["path"] != "/control/health":
            offered = [
                headers.get("authorization", "").partition(" ")[2],
                _token_in_query(scope),
                _token_in_cookie(headers),
            ]
            if not any(self._is_token(each) for each in offered):
                return 401, "Send `Authorization: Bearer TOKEN`, or open /?token=TOKEN. It is MCP_SIMULATOR_TOKEN."
        return None

    def _is_token(self, offered: str) -> bool:
        return self._token is not None and hmac.compare_digest(offered.encode(), self._token.encode())

    def _with_token_cookie(self, scope: Scope, send: Send) -> Send:
        """Wrap `send` so that a page opened with `?token=` gets a cookie for the files and calls that follow."""
        if not self._is_token(token := _token_in_query(scope)):
            return send
        cookie = SimpleCookie({TOKEN_COOKIE: token}).output(header="").strip() + "; Path=/; HttpOnly; SameSite=Strict"

        async def with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), (b"set-cookie", cookie.encode())]
            await send(message)

        return with_cookie


def _token_in_query(scope: Scope) -> str:
    query: str = scope["query_string"].decode("latin-1")
    return parse_qs(query).get("token", [""])[0]


def _token_in_cookie(headers: dict[str, str]) -> str:
    ours = [part for part in headers.get("cookie", "").split(";") if part.strip().startswith(f"{TOKEN_COOKIE}=")]
    try:
        return str(SimpleCookie(ours[0].strip())[TOKEN_COOKIE].value) if ours else ""
    except (CookieError, KeyError):
        return ""
