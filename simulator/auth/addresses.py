"""A server's URLs, as the client of one request knows them. Behind a published port, only its `Host` can tell."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from simulator.profile.auth import Auth
from simulator.protocol.oauth import RESOURCE_METADATA

MCP_PATHS = ("/mcp", "/mcp/", "/sse", "/sse/")
ELSEWHERE = "/elsewhere"

_HOST = re.compile(r"(?:[\w.~-]+|\[[0-9A-Fa-f:.]+\])(?::\d+)?", re.ASCII)
_URL = re.compile(r"([^/?#]+//[^/?#]+)([^?#]*)(?:\?[^#]*)?")


@dataclass(frozen=True)
class Addresses:
    origin: str
    # `/servers/NAME`, or empty for the server at the root.
    base: str

    @classmethod
    def of(cls, scheme: str, host: str, server: str | None) -> "Addresses":
        origin = _without_default_port(f"{scheme}://{host if _HOST.fullmatch(host) else 'localhost'}".lower())
        return cls(origin, "" if server is None else f"/servers/{quote(server, safe=':@+=,')}")

    def url(self, path: str) -> str:
        return f"{self.origin}{self.base}{path}"

    def resource_metadata(self, auth: Auth, mcp_path: str) -> str | None:
        """Return the address that a challenge names, or None if the metadata is served nowhere."""
        well_known = f"{self.origin}{RESOURCE_METADATA}{self.base}"
        if "elsewhere" in auth.resource_metadata_at:
            return f"{well_known}{ELSEWHERE}{mcp_path}"
        if "path" in auth.resource_metadata_at:
            return f"{well_known}{mcp_path}"
        return well_known if "root" in auth.resource_metadata_at else None

    def is_this_server(self, resource: str) -> bool:
        """Return whether a `resource` parameter names one of the server's MCP URLs, or what leads up to them."""
        if (match := _URL.fullmatch(resource)) is None or _without_default_port(match[1].lower()) != self.origin:
            return False
        return unquote(match[2]) in (f"{unquote(self.base)}{path}" for path in ("", "/", *MCP_PATHS))


def _without_default_port(origin: str) -> str:
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")
