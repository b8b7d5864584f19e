"""What has been issued: grants, each with its code, its refresh tokens and its access tokens."""

from collections.abc import Callable
from dataclasses import dataclass

from simulator import limits
from simulator.auth.errors import at_limit
from simulator.auth.mint import Mint
from simulator.profile.values import SECOND

CODE_LIFETIME = 600 * SECOND


@dataclass(slots=True, eq=False, repr=False)
class Code:
    challenge: str
    redirect_uri: str
    expires: int
    is_used: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Grant:
    """One sign-in."""

    number: int
    issuer_path: str
    client_id: str
    scopes: tuple[str, ...]
    code: Code | None = None
    # The number of its newest refresh token, or 0 if it has none.
    refreshes: int = 0
    is_revoked: bool = False
    # The rule that revoked it, if one did.
    revoked_by: str | None = None


@dataclass(slots=True, eq=False, repr=False)
class AccessToken:
    grant: Grant
    scopes: tuple[str, ...]
    expires: int
    is_for_this_server: bool
    # The rule that ended it before its time.
    ended_by: str | None = None


class Grants:
    def __init__(self, mint: Mint, now: Callable[[], int]) -> None:
        self.by_number: dict[int, Grant] = {}
        self.tokens: dict[int, AccessToken] = {}
        self._mint = mint
        self._now = now
        self._last_sweep = -SECOND

    def new_grant(self, issuer_path: str, client_id: str, scopes: tuple[str, ...]) -> Grant:
        if len(self.by_number) >= limits.OAUTH_GRANTS:
            self._sweep()
        if len(self.by_number) >= limits.OAUTH_GRANTS:
            raise at_limit(limits.OAUTH_GRANTS, "grants")
        grant = Grant(self._mint.next_number("grant"), issuer_path, client_id, scopes)
        self.by_number[grant.number] = grant
        return grant

    def new_token(self, grant: Grant, scopes: tuple[str, ...], lifetime: int, *, is_for_this_server: bool) -> str:
        if len(self.tokens) >= limits.OAUTH_TOKENS:
            self._sweep()
        if len(self.tokens) >= limits.OAUTH_TOKENS:
            raise at_limit(limits.OAUTH_TOKENS, "live access tokens")
        number = self._mint.next_number("token")
        self.tokens[number] = AccessToken(grant, scopes, self._now() + lifetime, is_for_this_server)
        return self._mint.secret("access", number)

    def expire_tokens(self, rule: str) -> int:
        """End every access token that is live, and return how many were."""
        live = [token for token in self.tokens.values() if self._is_live(token)]
        for token in live:
            token.ended_by = rule
        return len(live)

    def revoke(self, rule: str, is_chosen: Callable[[Grant], bool]) -> int:
        """Revoke the chosen grants, and return how many had not been before."""
        chosen = [grant for grant in self.by_number.values() if not grant.is_revoked and is_chosen(grant)]
        for grant in chosen:
            grant.is_revoked, grant.revoked_by = True, rule
        return len(chosen)

    def _is_live(self, token: AccessToken) -> bool:
        return token.ended_by is None and not token.grant.is_revoked and self._now() < token.expires

    def _sweep(self) -> None:
        """Forget all that can never be used again. A table that stays full is swept at most once a second."""
        if (now := self._now()) - self._last_sweep < SECOND:
            return
        self._last_sweep = now
        self.tokens = {number: token for number, token in self.tokens.items() if self._is_live(token)}
        with_tokens = {token.grant for token in self.tokens.values()}

        def may_be_used(grant: Grant) -> bool:
            has_code = grant.code is not None and not grant.code.is_used and now < grant.code.expires
            return not grant.is_revoked and (has_code or grant.refreshes > 0 or grant in with_tokens)

        self.by_number = {number: grant for number, grant in self.by_number.items() if may_be_used(grant)}
