"""Requests to the token endpoint, for a code and for a refresh."""

import base64
import re
import time
from urllib.parse import quote, urlencode

from simulator.host.credentials import Registration, Tokens
from simulator.host.errors import SignInFailed
from simulator.host.oauth.discovery import Provider
from simulator.host.oauth.web import FORM, Web, shown, text


async def request_tokens(web: Web, provider: Provider, client: Registration, grant: dict[str, str]) -> Tokens:
    """`grant` is the fields that say what is being traded. Raise OAuthRefusal if the provider refuses it."""
    safeguards, old_refresh = web.options.safeguards, grant.get("refresh_token")
    form, headers = dict(grant), {}
    if web.oauth.send_resource and (old_refresh is None or safeguards.audience):
        form["resource"] = provider.resource
    if client.auth_method == "client_secret_basic":
        pair = f"{quote(client.client_id, safe='')}:{quote(client.secret or '', safe='')}"
        headers["Authorization"] = f"Basic {base64.b64encode(pair.encode()).decode()}"
    else:
        form["client_id"] = client.client_id
        if client.auth_method == "client_secret_post":
            form["client_secret"] = client.secret or ""
    # The lifetime began no earlier than this, so the token is never taken to last longer than it does.
    asked_at = time.time()
    answer = await web.post(provider.metadata["token_endpoint"], FORM, urlencode(form).encode(), headers)
    fields = answer.fields
    if not answer.response.is_success or fields.get("error"):
        raise answer.failure("the token request" if old_refresh is None else "the refresh")
    # The body is not quoted in these errors, since it may hold a token.
    access, kind = text(fields, "access_token"), text(fields, "token_type") or "Bearer"
    if access is None or not re.fullmatch(r"[!-~]+", access):
        raise SignInFailed("the token endpoint's answer has no access_token that fits in a header")
    if kind.lower() != "bearer":
        raise SignInFailed(f"the token is of the type {shown(kind)}, not Bearer")
    refresh = text(fields, "refresh_token") or (old_refresh if safeguards.token_keeping else None)
    lifetime = _lifetime(fields.get("expires_in"))
    return Tokens(client, access, refresh, None if lifetime is None else asked_at + lifetime)


def _lifetime(expires_in: object) -> float | None:
    """Read a number of seconds, which may be written as text. Zero, like anything else, means that it is unknown."""
    is_number = re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", written := str(expires_in).strip())
    return (float(written) or None) if is_number else None
