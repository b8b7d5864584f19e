"""Verbs that act on the authorization server."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from simulator.engine.verbs.scope import Scope, Skip
from simulator.journal.entries import StepEffect
from simulator.profile.auth import Auth

if TYPE_CHECKING:
    from simulator.auth.authority import Authority


class SignInVerbs:
    def __init__(self, scope: Scope, authority: "Authority | None") -> None:
        if authority is None:
            raise Skip("the profile has no `auth`")
        self._scope = scope
        self._authority = authority

    def change(self, changes: Auth) -> None:
        self._authority.change(changes, self._scope.cause)

    def expire_tokens(self) -> None:
        self._end(self._authority.expire_tokens, "live access token")

    def revoke_grants(self) -> None:
        self._end(self._authority.revoke_grants, "grant")

    def forget_clients(self) -> None:
        self._end(self._authority.forget_clients, "registered client")

    def _end(self, end: Callable[[str], int], noun: str) -> None:
        if not (count := end(self._scope.cause)):
            raise Skip(f"there is no {noun}")
        self._scope.record(StepEffect(step=self._scope.step, effect=f"{count} {noun}{'s' * (count > 1)}"))
