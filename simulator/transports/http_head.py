"""All of an HTTP request but its body."""

from functools import lru_cache

from simulator.engine.context import HttpDetails


class HttpHead(HttpDetails):
    """A request's verb, decoded path, raw query and headers, and what they say about media types."""

    __slots__ = ("accepts_events", "accepts_json", "is_json", "query", "scheme")

    verb: str
    path: str
    headers: dict[str, str]

    def __init__(self, verb: str, path: str, query: str, headers: dict[str, str], scheme: str = "http") -> None:
        """The names in `headers` must be in lower case."""
        self.verb = verb
        self.path = path
        self.query = query
        self.scheme = scheme
        self.headers = headers
        self.is_json, self.accepts_json, self.accepts_events = _read_media_types(
            headers.get("content-type", ""), headers.get("accept", "*/*")
        )


@lru_cache(maxsize=32)
def _read_media_types(content_type: str, accept: str) -> tuple[bool, bool, bool]:
    """Return whether the body is JSON, whether JSON is accepted, and whether an event stream is."""
    accepted = accept.lower()
    return (
        content_type.partition(";")[0].strip().lower() == "application/json",
        any(each in accepted for each in ("application/json", "application/*", "*/*")),
        any(each in accepted for each in ("text/event-stream", "text/*", "*/*")),
    )
