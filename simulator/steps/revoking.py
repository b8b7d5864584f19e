"""Steps that make the authorization server forget, and tell no one."""

from simulator.engine.firing import Firing, RunnableStep
from simulator.profile.step import Trait
from simulator.profile.values import OVER_HTTP


class _Revoking(RunnableStep):
    def traits(self) -> Trait:
        return Trait.NEEDS_AUTH

    def transports(self) -> frozenset[str]:
        return OVER_HTTP


class ExpireTokens(_Revoking):
    """Ends every access token before its time. Refresh tokens still work."""

    keyword = "expire_tokens"

    def run(self, firing: Firing) -> None:
        firing.sign_in.expire_tokens()


class RevokeGrants(_Revoking):
    """Ends every code, access token and refresh token, so that clients have to sign in again."""

    keyword = "revoke_grants"

    def run(self, firing: Firing) -> None:
        firing.sign_in.revoke_grants()


class ForgetClients(_Revoking):
    """Forgets every client that has registered, with its grants. Those of the profile stay."""

    keyword = "forget_clients"

    def run(self, firing: Firing) -> None:
        firing.sign_in.forget_clients()
