"""The one error of TLS, in a module that loads nothing."""


class TlsError(Exception):
    """TLS cannot be served. The message is for the user."""
