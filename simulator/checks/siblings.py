"""What the other servers of the same host saw, indexed once for all of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from simulator.checks.parts import Conversation
from simulator.checks.story import Story


class Siblings:
    def __init__(self, stories: Iterable[Story]) -> None:
        self._stories = list(stories)

    def issuer(self, session_id: str, asker: Story) -> Story | None:
        """Never the same server before a reset, whose ids a client may rightly still hold."""
        return next((story for story in self._issuers.get(session_id, ()) if story.name != asker.name), None)

    def alongside(self, conversation: Conversation, asker: Story, time: float) -> Iterator[tuple[Story, Conversation]]:
        """What the same client had open with other servers at that time on the asker's clock.

        One that was over by then, or had not begun, may well belong to another test. Without a common clock
        there is no telling, and all of them count.
        """
        for story, other in self._by_client_name.get(conversation.client.name, ()):
            if story is asker:
                continue
            then = None if story.began is None or asker.began is None else time + asker.began - story.began
            if then is None or other.exchanges[0].time <= then <= _left(story, other):
                yield story, other

    @cached_property
    def _issuers(self) -> dict[str, list[Story]]:
        issuers = defaultdict(list)
        for story in self._stories:
            for session in story.sessions:
                if session.session_id:
                    issuers[session.session_id].append(story)
        return issuers

    @cached_property
    def _by_client_name(self) -> dict[str, list[tuple[Story, Conversation]]]:
        found = defaultdict(list)
        for story in self._stories:
            for conversation in story.conversations:
                if conversation.exchanges:
                    found[conversation.client.name].append((story, conversation))
        return found


def _left(story: Story, conversation: Conversation) -> float:
    last = conversation.exchanges[-1]
    if conversation.breaks and conversation.breaks[-1]["seq"] > last.seq:
        return float(conversation.breaks[-1]["time"])
    # A journal that is read while its server runs ends at its last entry, not at the present.
    return story.end if story.has_stopped else float("inf")
