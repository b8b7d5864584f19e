"""The one error of this package. It stands apart, so that a launch with no upstream can catch it cheaply."""


class UpstreamError(ValueError):
    """The upstream cannot be used. The message is for the user."""
