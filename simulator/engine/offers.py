"""Changes to what the server offers, in the engine's settings and in the backend's definitions."""

from collections.abc import Callable
from typing import Any

from simulator.backend.interface import Difference, OfferChange
from simulator.engine.gateway import Gateway
from simulator.engine.peers import EditSizes, Peer, Session
from simulator.engine.registry import PeerRegistry
from simulator.engine.settings import LiveSettings
from simulator.journal.store import Journal
from simulator.memory import size_of
from simulator.profile.definitions import Edits
from simulator.protocol.jsonrpc import Json

# A definition's entries in the tables of a session that has a list of its own.
_LIST_POSITION = 500
_DEFINITION = 2_000


class Offers:
    def __init__(self, settings: LiveSettings, gateway: Gateway, peers: PeerRegistry, journal: Journal) -> None:
        # For a state file: the server-wide changes so far by their `replay_key`, each with what its look-ups gave.
        self.history: dict[str, list[Any]] = {}
        # Roughly what each definition that a server-wide change has made takes in memory.
        self.edit_sizes: EditSizes = {}
        # Each is told of the tools that a server-wide change edits.
        self.on_tools_edited: list[Callable[[Edits], None]] = []
        self._journal = journal
        self._settings = settings
        self._gateway = gateway
        self._editor = gateway.editor
        self._peers = peers

    def capabilities(self) -> Json | None:
        """Return what a client that connected now would be offered, if the backend can tell."""
        return self._editor.capabilities() if self._editor else None

    def tool_names(self) -> set[str]:
        return self._editor.tool_names() if self._editor else set()

    def change_server(self, change: OfferChange) -> list[tuple[Peer, Difference]]:
        """Apply a change for everyone, and return what differs for each live peer."""
        if change.settings is not None:
            self._settings.change_server(change.settings)
            if "session_ids" in change.settings.model_fields_set:
                self._peers.anonymous.are_served_anyway = False
        if self._editor is None:
            return []
        self._note_sizes(change, self.edit_sizes)
        for listener in self.on_tools_edited:
            listener(change.edits.get("tools", {}))
        differences = self._editor.change(change, None)
        return [
            (peer, differences.get(peer.conversation if isinstance(peer, Session) else None, differences[None]))
            for peer in self._peers.live
        ]

    def change_session(self, change: OfferChange, session: Session) -> list[tuple[Peer, Difference]]:
        """Apply a change for one session, and return what differs for it, if it is live."""
        if change.settings is not None and not session.is_over:
            self._settings.change_session(session, change.settings)
        if self._editor is None:
            return []
        if session.edit_sizes is None and change.edits:
            copied = _LIST_POSITION * len(self._editor.tool_names())
            session.edit_sizes = {("", ""): copied}
            self._journal.memory.note_growth(copied)
        self._note_sizes(change, session.edit_sizes or {})
        conversation = self._gateway.conversation(session)
        difference = self._editor.change(change, conversation)[conversation]
        return [(session, difference)] if session.is_live and session.is_kept else []

    def revert(self) -> None:
        """Undo every server-wide change."""
        self._settings.revert()
        self.edit_sizes.clear()
        if self._editor is not None:
            self._editor.revert()

    def _note_sizes(self, change: OfferChange, sizes: EditSizes) -> None:
        for section, edits in change.edits.items():
            for key, definition in edits.items():
                parts = () if definition is None else (definition.listed, definition.written)
                sizes[section, key] = size = _DEFINITION + size_of(parts)
                self._journal.memory.note_growth(size)
