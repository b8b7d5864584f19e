"""Facts about signing in that routing, rules and the journal share with the authorization server."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias, get_args

# The last two are MCP requests that the token check has refused, with 401 and with 403.
EndpointName: TypeAlias = Literal[
    "resource_metadata", "server_metadata", "register", "authorize", "token", "jwks", "challenge", "scope_challenge"
]
ENDPOINTS: tuple[EndpointName, ...] = get_args(EndpointName)
CHALLENGES = ("challenge", "scope_challenge")

# Every code, token and secret that a simulator issues begins so, by which the journal finds one wherever it is.
SECRET_PREFIX = "mcpsim_"
# The name of the channel on which the authorization server's endpoints reply.
CHANNEL = "oauth"

RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
OAUTH_METADATA = "/.well-known/oauth-authorization-server"
OPENID_METADATA = "/.well-known/openid-configuration"

_WELL_KNOWN = "|".join(map(re.escape, (RESOURCE_METADATA, OAUTH_METADATA, OPENID_METADATA)))
_SERVER = r"(?:/servers/(?P<server>[^/]+))?(?P<rest>(?:/.*)?)"
_PREFIXED = re.compile(f"(?P<prefix>{_WELL_KNOWN}){_SERVER}")
_SUFFIXED = re.compile(f"(?!/control/|/page/){_SERVER}(?P<suffix>{_WELL_KNOWN}|/register|/authorize|/token|/jwks)")


class SignInPath(NamedTuple):
    """A path that may be one of a server's sign-in addresses. It has either a prefix or a suffix."""

    # A well-known name, put in front of the path that it describes.
    prefix: str
    # From `/servers/NAME`, if the path has that.
    server: str | None
    rest: str
    suffix: str

    @property
    def endpoint(self) -> EndpointName:
        name = self.prefix or self.suffix
        if name.startswith("/.well-known"):
            return "resource_metadata" if name == RESOURCE_METADATA else "server_metadata"
        return next(each for each in ENDPOINTS if name == f"/{each}")


@lru_cache(maxsize=64)
def sign_in_path(path: str) -> SignInPath | None:
    if match := _PREFIXED.fullmatch(path):
        return SignInPath(match["prefix"], match["server"], match["rest"], "")
    match = _SUFFIXED.fullmatch(path)
    return match and SignInPath("", match["server"], match["rest"], match["suffix"])
