"""Stands in for the user's browser when a client signs in. docs/drivers.md has what a driver does about OAuth."""

import asyncio
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import parse_qsl, urlsplit

# Nothing listens there: `approve` returns the redirect, and does not follow it.
REDIRECT_URI = "http://127.0.0.1:8090/callback"


async def approve(authorization_url, server_url):
    """Visit the authorization page, and return the URL that it redirects to. It must be on the server's origin."""
    page = urlsplit(authorization_url)
    if page[:2] != urlsplit(server_url)[:2]:
        raise RuntimeError(f"the authorization page is not the simulator's, but at {page.scheme}://{page.netloc}")
    return await asyncio.to_thread(_redirect_of, page)


def granted(callback_url):
    """Return the callback's `code`, `state` and `iss` in a dict, for a client that cannot be told of a refusal."""
    query = dict(parse_qsl(urlsplit(callback_url).query))
    if "code" not in query:
        raise RuntimeError(f"the authorization was refused: {query.get('error', 'no code came')}")
    return {name: query.get(name) for name in ("code", "state", "iss")}


def _redirect_of(page):
    with closing((HTTPSConnection if page.scheme == "https" else HTTPConnection)(page.netloc)) as connection:
        connection.request("GET", f"{page.path}?{page.query}")
        response = connection.getresponse()
        response.read()
    if not (location := response.getheader("Location")):
        raise RuntimeError(f"the authorization page did not redirect: HTTP {response.status}")
    return location
