"""Verbs that change the server itself: what it offers, its named state and its gates."""

from typing import Any

from simulator.backend.interface import Difference, OfferChange
from simulator.engine.messenger import Messenger
from simulator.engine.offers import Offers
from simulator.engine.peers import Peer, Session
from simulator.engine.rulebook import Rulebook
from simulator.engine.verbs.scope import Scope, Skip
from simulator.journal.entries import StepEffect
from simulator.scheduling.gates import Gates
from simulator.scheduling.scheduler import Work


class ServerVerbs:
    def __init__(self, scope: Scope, offers: Offers, messenger: Messenger, rulebook: Rulebook, gates: Gates) -> None:
        self._scope = scope
        self._offers = offers
        self._messenger = messenger
        self._rulebook = rulebook
        self._gates = gates

    def change(self, change: OfferChange, effect: StepEffect, *, announce: bool) -> None:
        """Apply a change for every client, now and to come."""
        self._finish_change(self._offers.change_server(change), effect, announce)

    def change_session(self, change: OfferChange, effect: StepEffect, *, announce: bool) -> None:
        session = self.require_session()
        if change.edits and not session.is_reachable:
            raise Skip("the server issues no session ids, so no later request could meet this change")
        self._finish_change(self._offers.change_session(change, session), effect, announce)

    def require_session(self) -> Session:
        if (session := self._scope.context.session) is None:
            raise Skip("there is no session to change")
        return session

    def remember_change(self, replay_key: str, looked_up: list[Any]) -> None:
        """Note a server-wide change as the latest, so that a state file can have it made again."""
        self._offers.history.pop(replay_key, None)
        self._offers.history[replay_key] = looked_up

    def enter_state(self, name: str) -> None:
        self._rulebook.state = name

    def hold(self, gate: str) -> Work[None]:
        return self._gates.hold(gate)

    def release(self, gate: str, *, stays_open: bool) -> None:
        self._gates.release(gate, stays_open=stays_open)

    def _finish_change(self, differences: list[tuple[Peer, Difference]], effect: StepEffect, announce: bool) -> None:
        self._scope.record(effect)
        for peer, difference in differences if announce else ():
            for notice in peer.subscriptions.notices(difference):
                self._messenger.notify(peer, notice, self._scope.context)
