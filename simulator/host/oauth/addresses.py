"""Decides which URLs a server may send the client to. Each comes from the server, which may be hostile."""

import ipaddress
import socket
from contextlib import suppress

import httpx

from simulator.host.errors import SignInFailed
from simulator.host.links.http import is_loopback, origin_of
from simulator.host.options import OAuth


def permitted_url(text: str, server: httpx.URL, oauth: OAuth) -> httpx.URL:
    """Return the URL, or raise SignInFailed if a sign-in to `server` must not go there."""
    try:
        url = httpx.URL(text)
        objection = _objection(url, server, oauth)
    except (httpx.InvalidURL, ValueError):
        objection = "it is not a URL"
    if objection:
        raise SignInFailed(f"will not go to {text[:200]!r}: {objection}")
    return url


def _objection(url: httpx.URL, server: httpx.URL, oauth: OAuth) -> str | None:
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or not 0 < (url.port or 1) < 2**16:
        return "it is not a plain HTTP or HTTPS URL"
    if origin_of(url) == origin_of(server):
        return None
    if oauth.other_origins is not None:
        is_listed = origin_of(url) in (origin_of(httpx.URL(each)) for each in oauth.other_origins)
        return None if is_listed else "it is on another origin, which is not among `other_origins`"
    if is_loopback(url.host) and is_loopback(server.host):
        return None
    if _is_private(url.host) and url.host != server.host:
        return "it is a private address"
    return None if url.scheme == "https" else "it is not HTTPS"


def _is_private(host: str) -> bool:
    host = host.rstrip(".")
    # The resolver also takes 2130706433 and 0x7f.1 for addresses.
    with suppress(OSError):
        host = socket.inet_ntoa(socket.inet_aton(host))
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return is_loopback(host)
    return not (getattr(address, "ipv4_mapped", None) or address).is_global
