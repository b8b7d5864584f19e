"""Decides when a client needs a new token, gets one for all its requests at once, and knows when to stop."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

import httpx

from simulator.host.background import BackgroundTasks
from simulator.host.errors import OAuthRefusal, SignInFailed, TransportError
from simulator.host.oauth.challenge import Challenge, parse_challenge
from simulator.host.oauth.flow import Flow
from simulator.host.oauth.web import Web, describe_error
from simulator.host.options import OAuth, Options

# After this many tokens in a row that never worked, a refresh is unlikely to give a better one.
_USELESS_TOKENS_UNTIL_SIGN_IN = 2
# The most times that one request is sent. It may also be sent again for each token that other requests get.
_MAX_SENDS = 12


class Authorizer:
    def __init__(self, server: str, oauth: OAuth, options: Options, on_sign_in: Callable[[], None]) -> None:
        self.options = options
        self._web = Web(server, oauth, options)
        self._flow = Flow(self._web)
        self._on_sign_in = on_sign_in
        self._tasks = BackgroundTasks()
        self._renewal: asyncio.Task[None] | None = None
        self._is_refreshing = False
        self._not_before = 0.0
        # The token that was last obtained, until the server has accepted or refused it.
        self._untried_token: str | None = None
        self._useless_tokens = 0
        # The scopes that were granted to no avail.
        self.futile_scopes: set[tuple[str, ...]] = set()

    @property
    def token(self) -> str | None:
        tokens = self._flow.credentials.tokens
        return tokens.access if tokens else None

    def begin(self, *, may_prompt: bool) -> "Attempt":
        return Attempt(self, may_prompt)

    def start_over(self) -> None:
        """Forget every refusal, because the user has asked to connect."""
        self._flow.prompt_failure, self._useless_tokens = None, 0
        self.futile_scopes.clear()
        self._flow.reload()

    def allow_prompt(self) -> None:
        """Let the application's next request ask the user again, unless the user has said no."""
        failure = self._flow.prompt_failure
        if not (isinstance(failure, OAuthRefusal) and failure.error == "access_denied"):
            self._flow.prompt_failure = None

    def note_verdict(self, token: str | None, *, is_accepted: bool) -> None:
        if token is not None and token == self.token and is_accepted:
            self._untried_token, self._useless_tokens = None, 0
        elif token is not None and token == self._untried_token:
            self._untried_token, self._useless_tokens = None, self._useless_tokens + 1

    async def refresh_if_expired(self, *, may_prompt: bool) -> None:
        if self._is_refresh_due():
            challenge = Challenge(metadata_urls=self._flow.credentials.metadata_urls)
            await self.renew(self.token, challenge, may_prompt=may_prompt)

    def _is_refresh_due(self) -> bool:
        tokens = self._flow.credentials.tokens
        return bool(tokens and tokens.refresh and tokens.expires_at is not None and time.time() >= tokens.expires_at)

    async def renew(self, refused: str | None, challenge: Challenge, *, may_prompt: bool) -> bool:
        """Wait for a token other than `refused`. Return whether this caller had to get it. Raise SignInFailed."""
        renewal, is_own = self._renewal, False
        if renewal is None or renewal.done() or not self.options.safeguards.single_flight:
            if self.options.safeguards.single_flight and self.token not in (None, refused):
                return False
            renewal = self._renewal = self._tasks.spawn(self._renew_alone(refused, challenge, may_prompt))
            is_own = True
        # Not `await renewal`: one caller that gives up must not cancel it for the others.
        await asyncio.wait([renewal])
        if renewal.cancelled():
            raise SignInFailed("the client was closed while it was signing in")
        if isinstance(error := renewal.exception(), TransportError):
            # A new error for each caller, since the layers above edit the one that they get.
            raise SignInFailed(f"cannot sign in: {error}", error.is_transient, error.retry_after)
        renewal.result()
        return is_own

    async def _renew_alone(self, refused: str | None, challenge: Challenge, may_prompt: bool) -> None:
        with self.options.deadlines.paused():
            if not self.options.safeguards.single_flight:
                return await self._get_token(challenge, may_prompt)
            async with self._web.oauth.store.lock(str(self._web.server)):
                self._flow.reload()
                if self.token in (None, refused):
                    await self._get_token(challenge, may_prompt)
        return None

    async def _get_token(self, challenge: Challenge, may_prompt: bool) -> None:
        # A token is kept fresh even if it has never worked, since the server may have been at fault.
        useless_tokens = 0 if self._is_refresh_due() else self._useless_tokens
        if self.options.safeguards.sign_in_limits and useless_tokens >= self.options.limits.attempts:
            raise SignInFailed(f"the server refused {self._useless_tokens} new tokens in a row: {_reason(challenge)}")
        if self.options.safeguards.backoff and (seconds := self._not_before - time.monotonic()) > 0:
            raise SignInFailed(f"the authorization server asks for no requests for {seconds:.0f}s", True, seconds)
        try:
            provider = await self._flow.find_provider(challenge)
            # A refresh cannot widen a scope.
            may_refresh = not challenge.wants_scope and useless_tokens < _USELESS_TOKENS_UNTIL_SIGN_IN
            self._is_refreshing = True
            try:
                is_refreshed = may_refresh and await self._flow.refresh(provider)
            finally:
                self._is_refreshing = False
            if not is_refreshed:
                if not may_prompt:
                    raise SignInFailed("the token cannot be refreshed")
                await self._flow.sign_in(provider, challenge)
                self._on_sign_in()
        except TransportError as error:
            self._not_before = time.monotonic() + (error.retry_after or 0)
            raise
        self._untried_token = self.token

    def has_asked_for(self, scopes: tuple[str, ...]) -> bool:
        return set(scopes) <= set(self._flow.credentials.scopes)

    async def close(self) -> None:
        # A refresh that is cut off may have used up the refresh token, with its successor never stored.
        await self._tasks.finish(self.options.limits.grace if self._is_refreshing else 0)


@dataclass
class Attempt:
    """One HTTP request, which is sent again for as long as a new token may help."""

    authorizer: Authorizer
    may_prompt: bool
    _token: str | None = None
    _challenge: Challenge = Challenge()  # noqa: RUF009
    _sends: int = 0
    _renewals: int = 0
    _has_repeated_scopes: bool = False

    async def token(self) -> str | None:
        if not self._sends:
            await self.authorizer.refresh_if_expired(may_prompt=self.may_prompt)
        self._sends += 1
        self._token = self.authorizer.token
        return self._token

    def is_refused(self, response: httpx.Response, *, has_session: bool) -> bool:
        status, headers = response.status_code, response.headers.get_list("www-authenticate")
        if status == 401 and not headers and has_session and self._token is not None:
            # Some servers say this of a lost session. If the token is the cause, the next handshake will show it.
            return False
        self.authorizer.note_verdict(self._token, is_accepted=status != 401)
        if status not in (401, 403):
            return False
        self._challenge = parse_challenge(status, headers)
        return status == 401 or self._challenge.wants_scope

    async def recover(self) -> None:
        """Return once there is a new token to try. Raise SignInFailed if there is none, or if enough were tried."""
        authorizer, challenge, options = self.authorizer, self._challenge, self.authorizer.options
        is_current = self._token == authorizer.token and options.safeguards.sign_in_limits
        if self._sends >= _MAX_SENDS or (is_current and self._renewals >= options.limits.attempts):
            raise SignInFailed(f"the server refused each of {self._sends} tries with a token: {_reason(challenge)}")
        if is_current and challenge.wants_scope and authorizer.has_asked_for(challenge.scopes):
            # Once more is worth it, since the user may have withheld a scope.
            if self._has_repeated_scopes or challenge.scopes in authorizer.futile_scopes:
                authorizer.futile_scopes.add(challenge.scopes)
                raise SignInFailed(f"signing in again does not give the scope that is needed: {_reason(challenge)}")
            self._has_repeated_scopes = True
        self._renewals += await authorizer.renew(self._token, challenge, may_prompt=self.may_prompt)


def _reason(challenge: Challenge) -> str:
    said = describe_error({"error": challenge.error, "error_description": challenge.description})
    scopes = f"for {' '.join(challenge.scopes)[:200]!r}" if challenge.wants_scope else ""
    return " ".join(filter(None, [f"HTTP {challenge.status}", said, scopes]))
