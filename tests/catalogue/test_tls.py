"""A certificate needs real sockets, so these take only the profile from their bench."""

import ssl

import httpx
import pytest

from simulator import Simulator
from tests.catalogue.scenes import OVER_HTTP, covers


def first_status(real, scene):
    url = real.sse_url if scene.transport == "sse" else real.url
    headers = {"accept": "text/event-stream", "mcp-protocol-version": scene.revision}
    trust = ssl.create_default_context(cafile=real.ca_file)
    with httpx.stream("GET", url, headers=headers, verify=trust, trust_env=False) as response:
        return response.status_code


@covers("private-authority", on=OVER_HTTP)
def test_only_its_own_authority_vouches_for_it(server):
    with Simulator(server.engine.profile.name) as real:
        with pytest.raises(httpx.ConnectError, match="unable to get local issuer"):
            httpx.get(real.url, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False)
        assert first_status(real, server) == real.wait_for(kind="sent").status


@covers("private-authority:sign-in", on=OVER_HTTP)
def test_the_sign_in_endpoints_need_the_same_trust(server):
    with Simulator(server.engine.profile.name) as real:
        assert first_status(real, server) == 401
        origin, trust = real.url.removesuffix("/mcp"), ssl.create_default_context(cafile=real.ca_file)
        metadata = httpx.get(f"{origin}/.well-known/oauth-authorization-server", verify=trust, trust_env=False).json()
        for endpoint in ("authorization_endpoint", "registration_endpoint", "token_endpoint"):
            assert metadata[endpoint].startswith(f"{origin}/")
            with pytest.raises(httpx.ConnectError, match="unable to get local issuer"):
                httpx.post(metadata[endpoint], verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False)


@covers(
    {
        "bad-certificate": "certificate has expired",
        "bad-certificate:wrong-host": "mismatch",
        "bad-certificate:untrusted": "unable to get local issuer",
    },
    on=OVER_HTTP,
)
def test_trusting_the_authority_is_not_enough(server):
    with Simulator(server.engine.profile.name) as real:
        with pytest.raises(httpx.ConnectError, match=server.expected):
            first_status(real, server)
        assert real.wait_for(kind="tls").rule == "server.tls"
