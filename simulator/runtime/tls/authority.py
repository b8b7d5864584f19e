"""The certificate authority of this process. Its key never leaves memory, and it is added to no trust store."""

import atexit
import os
import ssl
import tempfile
import threading
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from pathlib import Path

from simulator.profile.settings import Certificate
from simulator.runtime.tls.errors import TlsError

_ORGANIZATION = "mcp-simulator"
_USUAL_NAMES = ("localhost", "127.0.0.1", "::1")
_WRONG_NAME = "wrong-host.invalid"
# Far from any date that a test is likely to freeze its clock at. trustme's certificates begin in 2000.
_EXPIRY = datetime(2001, 1, 1)
_KEPT_CONTEXTS = 64
_making = threading.Lock()


class Authority:
    def __init__(self) -> None:
        try:
            import trustme
        except ImportError:
            raise TlsError("TLS needs the extra `tls`: pip install 'mcp-simulator[tls]'") from None
        self._trusted = trustme.CA(organization_name=_ORGANIZATION)
        self._stranger = trustme.CA(organization_name=f"not {_ORGANIZATION}")
        self._context = lru_cache(_KEPT_CONTEXTS)(self._new_context)
        self.pem = self._trusted.cert_pem.bytes()
        descriptor, self.file = tempfile.mkstemp(prefix="mcp-simulator-ca-", suffix=".pem")
        with open(descriptor, "wb") as file:
            file.write(self.pem)
        # It is public, and the client may be another user, as in a container.
        os.chmod(self.file, 0o644)
        atexit.register(self._remove_file, os.getpid())

    def context(self, certificate: Certificate, name: str = "localhost") -> ssl.SSLContext:
        """Return a server's context with that kind of certificate. Raise ValueError if `name` cannot be in one."""
        return self._context(certificate, _USUAL_NAMES if name in _USUAL_NAMES else (name,))

    def _new_context(self, certificate: Certificate, names: tuple[str, ...]) -> ssl.SSLContext:
        issued = (self._stranger if certificate == "untrusted" else self._trusted).issue_cert(
            *((_WRONG_NAME,) if certificate == "wrong-host" else names),
            organization_name=_ORGANIZATION,
            not_after=_EXPIRY if certificate == "expired" else None,
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["http/1.1"])
        # A resumed session shows no certificate.
        context.num_tickets = 0
        context.options |= ssl.OP_NO_TICKET
        context.sni_callback = lambda connection, name, _: self._answer_to(connection, name, certificate)
        issued.configure_cert(context)
        return context

    def _answer_to(self, connection: ssl.SSLObject, name: str | None, certificate: Certificate) -> None:
        """Certify the name that the client asks for: in a container, a server cannot know the names that it goes by."""
        with suppress(ValueError, OSError):
            if name is not None:
                connection.context = self.context(certificate, name)

    def _remove_file(self, owner: int) -> None:
        # A forked child inherits the exit handlers.
        if os.getpid() == owner:
            Path(self.file).unlink(missing_ok=True)


_the_authority = cache(Authority)


def authority(certificate: Certificate = "valid") -> Authority:
    """Return the one authority that all servers share, ready to serve that certificate. Raise TlsError."""
    try:
        with _making:
            (made := _the_authority()).context(certificate)
    except OSError as error:
        raise TlsError(f"TLS needs a temporary directory that it can write to: {error}") from None
    return made
