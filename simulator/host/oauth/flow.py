"""Gets a new token: by a refresh where that can work, and otherwise through the user."""

from dataclasses import replace

from simulator.host.credentials import Credentials, Registration
from simulator.host.errors import NoCallback, OAuthRefusal, SignInFailed, TransportError
from simulator.host.oauth.authorization import authorize, require_pkce
from simulator.host.oauth.challenge import Challenge
from simulator.host.oauth.discovery import Provider, discover
from simulator.host.oauth.registration import can_register, existing_client, register
from simulator.host.oauth.tokens import request_tokens
from simulator.host.oauth.web import Web, texts
from simulator.host.options import log

_UNKNOWN_CLIENT = ("invalid_client", "unauthorized_client")


class Flow:
    def __init__(self, web: Web) -> None:
        self._web = web
        self._safeguards = web.options.safeguards
        self._provider: Provider | None = None
        self._credentials: Credentials | None = None
        # The failure of the last attempt that involved the user, who is not asked again until this is cleared.
        self.prompt_failure: TransportError | None = None

    @property
    def credentials(self) -> Credentials:
        return self._credentials or self.reload()

    def reload(self) -> Credentials:
        """Take up what another client of the same store may have saved."""
        self._credentials = self._web.oauth.store.load(str(self._web.server))
        return self._credentials

    def _keep(self, credentials: Credentials) -> None:
        if credentials != self._credentials:
            self._web.oauth.store.save(str(self._web.server), credentials)
            self._credentials = credentials

    async def find_provider(self, challenge: Challenge) -> Provider:
        """Discover the authorization server afresh. If it is another one, forget all that the last one issued."""
        if self._provider is None or self._safeguards.issuer_binding:
            known_issuer = self.credentials.issuer or self._web.oauth.issuer
            self._provider = await discover(self._web, challenge.metadata_urls, known_issuer)
        kept, issuer = self.credentials, self._provider.issuer
        configured_issuer = self._web.oauth.issuer or kept.configured_issuer or issuer
        kept = kept if kept.issuer == issuer else Credentials(issuer)
        self._keep(replace(kept, configured_issuer=configured_issuer, metadata_urls=challenge.metadata_urls))
        return self._provider

    async def refresh(self, provider: Provider) -> bool:
        """Return whether the token was refreshed. Raise TransportError if that may yet work another time."""
        if (tokens := self.credentials.tokens) is None or tokens.refresh is None:
            return False
        grant = {"grant_type": "refresh_token", "refresh_token": tokens.refresh}
        try:
            renewed = await request_tokens(self._web, provider, tokens.client, grant)
        except TransportError as error:
            if not isinstance(error, OAuthRefusal) and self._safeguards.token_keeping:
                raise
            log.info("dropping the tokens: %s", error)
            self._keep(replace(self.credentials, tokens=None))
            if self._is_client_unknown(error) and self.credentials.registration == tokens.client:
                self._keep(replace(self.credentials, registration=None))
            if not self._safeguards.token_keeping:
                raise
            return False
        self._keep(replace(self.credentials, tokens=renewed))
        return True

    async def sign_in(self, provider: Provider, challenge: Challenge) -> None:
        """Ask the user. If the provider does not know the client, register and ask once more."""
        if self.prompt_failure is not None and self._safeguards.sign_in_limits:
            raise SignInFailed(str(self.prompt_failure))
        require_pkce(self._web, provider)
        scopes = self._scopes_to_ask_for(provider, challenge)
        client = existing_client(self._web, provider, self.credentials, scopes)
        client = client or await self._register(provider, scopes)
        try:
            await self._ask_user(provider, client, scopes)
        except TransportError as error:
            is_replaceable = client.client_id != self._web.oauth.client_id and can_register(provider)
            if not (is_replaceable and self._is_client_unknown(error)):
                raise
            log.warning("registering, since the client %r was not accepted: %s", client.client_id, error)
            self._keep(replace(self.credentials, registration=None))
            await self._ask_user(provider, await self._register(provider, scopes), scopes)

    async def _register(self, provider: Provider, scopes: tuple[str, ...]) -> Registration:
        client = await register(self._web, provider, scopes)
        self._keep(replace(self.credentials, registration=client))
        return client

    async def _ask_user(self, provider: Provider, client: Registration, scopes: tuple[str, ...]) -> None:
        try:
            grant = await authorize(self._web, provider, client, scopes)
            tokens = await request_tokens(self._web, provider, client, grant)
        except TransportError as error:
            # Trying again would mean asking the user again, which is for the application to decide.
            error.is_transient, self.prompt_failure = not self._safeguards.sign_in_limits, error
            raise
        self.prompt_failure = None
        self._keep(replace(self.credentials, tokens=tokens, scopes=scopes))

    def _scopes_to_ask_for(self, provider: Provider, challenge: Challenge) -> tuple[str, ...]:
        scopes = challenge.scopes or provider.resource_scopes
        if not self._safeguards.scopes:
            return scopes
        scopes = (*self.credentials.scopes, *scopes)
        # On its own it would take the place of the provider's default scopes.
        if scopes and "offline_access" in texts(provider.metadata, "scopes_supported"):
            scopes += ("offline_access",)
        return tuple(dict.fromkeys(scopes))

    def _is_client_unknown(self, error: TransportError) -> bool:
        # A provider must not redirect for a client that it does not know, so no callback is the only sign.
        is_refused = isinstance(error, OAuthRefusal) and error.error in _UNKNOWN_CLIENT
        return self._safeguards.registration and (is_refused or isinstance(error, NoCallback))
