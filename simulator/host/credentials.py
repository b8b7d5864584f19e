"""What a client keeps from signing in, and where. A store's lock lets one of its clients renew a token at a time."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from filelock import AsyncFileLock
from pydantic import TypeAdapter, ValidationError

from simulator.host.errors import SignInFailed

# Whoever has the lock may be waiting for a person to sign in.
_LOCK_SECONDS = 3600


@dataclass(frozen=True)
class Registration:
    client_id: str
    secret: str | None = field(default=None, repr=False)
    auth_method: str = "none"
    # The scopes that it was registered for. None if it was not registered dynamically.
    scopes: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Tokens:
    # Only the client that they were issued to can refresh them, even once there is a newer registration.
    client: Registration
    access: str = field(repr=False)
    refresh: str | None = field(repr=False)
    # By the wall clock, which other processes share.
    expires_at: float | None


@dataclass(frozen=True)
class Credentials:
    """All that is kept for one MCP server. It is good at `issuer` and nowhere else."""

    issuer: str | None = None
    # The issuer at which the configured client id was first used.
    configured_issuer: str | None = None
    # Where the last challenge said that the resource metadata is.
    metadata_urls: tuple[str, ...] = ()
    registration: Registration | None = None
    tokens: Tokens | None = None
    # Every scope that a successful sign-in has asked for.
    scopes: tuple[str, ...] = ()


class Store(Protocol):
    def load(self, server: str) -> Credentials: ...

    def save(self, server: str, credentials: Credentials) -> None: ...

    def lock(self, server: str) -> AbstractAsyncContextManager[object]: ...


class MemoryStore:
    def __init__(self) -> None:
        self._by_server: dict[str, Credentials] = {}
        self._locks: dict[str, asyncio.Lock] = {}

    def load(self, server: str) -> Credentials:
        return self._by_server.get(server, Credentials())

    def save(self, server: str, credentials: Credentials) -> None:
        self._by_server[server] = credentials

    def lock(self, server: str) -> asyncio.Lock:
        return self._locks.setdefault(server, asyncio.Lock())


class FileStore:
    """A JSON file that processes can share. On POSIX only its owner can read it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        self._format = TypeAdapter(dict[str, Credentials])

    def load(self, server: str) -> Credentials:
        return self._read().get(server, Credentials())

    def save(self, server: str, credentials: Credentials) -> None:
        content = self._format.dump_json(self._read() | {server: credentials})
        try:
            # Replaced whole, so that a reader with no lock never sees half of it.
            with tempfile.NamedTemporaryFile(dir=self._path.parent, delete=False) as draft:
                draft.write(content)
            Path(draft.name).replace(self._path)
        except OSError as error:
            raise SignInFailed(f"cannot write {self._path}: {error.strerror}") from None

    @asynccontextmanager
    async def lock(self, server: str) -> AsyncIterator[None]:
        lock = AsyncFileLock(f"{self._path}.lock", run_in_executor=False)
        try:
            # With no timeout, older releases take a second waiter on one thread for a deadlock.
            await lock.acquire(timeout=_LOCK_SECONDS)
        except OSError as error:
            raise SignInFailed(f"cannot lock {self._path}: {error.strerror or 'another client keeps it'}") from None
        try:
            yield
        finally:
            await lock.release()

    def _read(self) -> dict[str, Credentials]:
        try:
            return self._format.validate_json(self._path.read_bytes().strip() or b"{}")
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise SignInFailed(f"cannot read {self._path}: {error.strerror}") from None
        except ValidationError:
            raise SignInFailed(f"{self._path} is not a file of credentials") from None
