"""Where each revision's authorization page asks something of a client, and since when."""

from typing import NamedTuple

from simulator.checks.check import EVERY_REVISION, STATELESS

OAUTH = "https://datatracker.ietf.org/doc/html/draft-ietf-oauth-v2-1-13"


def since(name: str) -> tuple[str, ...]:
    """Return that revision and all later ones, newest first."""
    return EVERY_REVISION[: EVERY_REVISION.index(name) + 1]


WITH_AUTHORIZATION = since("2025-03-26")
WITH_RESOURCES = since("2025-06-18")
WITH_DISCOVERY_ORDER = since("2025-11-25")
WITH_ISSUER_BINDING = since("2026-07-28")


class Requirement(NamedTuple):
    revisions: tuple[str, ...]
    # Its page and section in 2026-07-28, which split the one page of earlier revisions.
    page: str
    anchor: str
    # By revision, the section where that has another name.
    renamed: tuple[tuple[str, str], ...] = ()

    def section(self, revision: str = EVERY_REVISION[0]) -> str:
        """Return where that revision says it, or where the newest does if that one does not."""
        revision = revision if revision in self.revisions else self.revisions[0]
        page = f"/{self.page}" if revision in STATELESS and self.page else ""
        return f"{revision}/basic/authorization{page}#{dict(self.renamed).get(revision, self.anchor)}"


_DISCOVERY, _REGISTRATION, _SECURITY = (
    "authorization-server-discovery",
    "client-registration",
    "security-considerations",
)

BEARER_HEADER = Requirement(WITH_AUTHORIZATION, "", "token-requirements")
OWN_TOKENS = Requirement(WITH_RESOURCES, "", "token-handling")
RESOURCE_PARAMETER = Requirement(WITH_RESOURCES, "", "resource-parameter-implementation")
CANONICAL_URI = Requirement(WITH_RESOURCES, "", "canonical-server-uri")
SCOPE_SELECTION = Requirement(WITH_DISCOVERY_ORDER, "", "scope-selection-strategy")
CHALLENGED_SCOPES = SCOPE_SELECTION._replace(
    renamed=(("2025-11-25", "protected-resource-metadata-discovery-requirements"),)
)
STEP_UP = Requirement(WITH_DISCOVERY_ORDER, "", "step-up-authorization-flow")
SCOPE_UNION = STEP_UP._replace(revisions=WITH_ISSUER_BINDING)
RESPONSE_ISSUER = Requirement(WITH_ISSUER_BINDING, "", "authorization-response-validation")
REFRESH_TOKENS = Requirement(WITH_ISSUER_BINDING, "", "refresh-tokens")

RESOURCE_METADATA = Requirement(WITH_RESOURCES, "", "overview")
RESOURCE_METADATA_ORDER = Requirement(
    WITH_DISCOVERY_ORDER, _DISCOVERY, "protected-resource-metadata-discovery-requirements"
)
SERVER_METADATA_ORDER = Requirement(WITH_DISCOVERY_ORDER, _DISCOVERY, "authorization-server-metadata-discovery")
# Before 2026-07-28 spelt it out, it was part of following RFC 8414.
METADATA_ISSUER = SERVER_METADATA_ORDER._replace(
    revisions=WITH_RESOURCES, renamed=(("2025-06-18", "server-metadata-discovery"),)
)

DOCUMENT_CLIENT_ID = Requirement(WITH_DISCOVERY_ORDER, _REGISTRATION, "client-id-metadata-documents")
REGISTRATION_ORDER = Requirement(
    WITH_DISCOVERY_ORDER, "", "client-registration", (("2025-11-25", "client-registration-approaches"),)
)
APPLICATION_TYPE = Requirement(WITH_ISSUER_BINDING, _REGISTRATION, "application-type-and-redirect-uri-constraints")
ISSUER_BINDING = Requirement(WITH_ISSUER_BINDING, _REGISTRATION, "authorization-server-binding")

PKCE = Requirement(
    WITH_AUTHORIZATION, _SECURITY, "authorization-code-protection", (("2025-03-26", "implementation-requirements"),)
)
PKCE_METHOD = PKCE._replace(revisions=WITH_DISCOVERY_ORDER)
SAFE_REDIRECT = Requirement(
    WITH_AUTHORIZATION, _SECURITY, "communication-security", (("2025-03-26", "security-considerations"),)
)
OPEN_REDIRECTION = Requirement(WITH_RESOURCES, _SECURITY, "open-redirection")
