"""Holds back the requests that need something which is still being loaded, while all others are served."""

from collections import defaultdict
from collections.abc import Callable

from simulator.profile.profile import Profile
from simulator.runtime.http.parsing import HttpRequest
from simulator.runtime.http.routing import route_of
from simulator.runtime.preloading import Needs, Stage


class StartupGate:
    """To its server, a request that is held has not arrived yet. No later request to that server overtakes it."""

    def __init__(self, default_profile: Profile, loaded: Stage) -> None:
        self.is_open = False
        self._needs = Needs(default_profile)
        self._loaded = loaded
        # Sets, in order of arrival.
        self._waiting: defaultdict[Stage, dict[Callable[[], None], None]] = defaultdict(dict)

    def holds(self, request: HttpRequest, retry: Callable[[], None]) -> bool:
        """Return whether the request has to wait. If so, `retry` is called once it need not."""
        needed = self._needed_by(request)
        if needed > self._loaded:
            self._waiting[needed][retry] = None
        return needed > self._loaded

    def reach(self, stage: Stage) -> None:
        """Learn that the next stage is loaded, and serve what has waited for it."""
        self._loaded, self.is_open = stage, stage is Stage.CONTROL
        for retry in self._waiting.pop(stage, ()):
            retry()

    def _needed_by(self, request: HttpRequest) -> Stage:
        route = route_of(request.head.path)
        if route is None:
            return Stage.CONTROL
        if route.server != "default":
            return Stage.LANGUAGE
        # What a stdio relay sends after its upgrade does not come past here.
        if self._loaded >= Stage.FAKER or Stage.FAKER in self._waiting or "upgrade" in request.head.headers:
            return Stage.FAKER
        return self._needs.of(request.body or b"")
