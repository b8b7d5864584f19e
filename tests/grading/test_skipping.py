"""A client that lacks a feature is graded on the rest, but never passed on a fault that it did not meet."""

import asyncio

import pytest

from simulator.catalogue.loading import load_for_drive
from simulator.grading import InProcessDriver, play_case
from simulator.host import CAREFUL
from simulator.host.driver import ReferenceDriver


class Lacking(ReferenceDriver):
    def __init__(self, *lacked):
        super().__init__(CAREFUL)
        self.lacked = set(lacked)

    async def perform(self, action, emit):
        if self.lacked & {action["action"], action.get("kind")}:
            return {"outcome": "unsupported"}
        return await super().perform(action, emit)


def play(profile, *lacked):
    return asyncio.run(play_case(load_for_drive(profile), "http", InProcessDriver(Lacking(*lacked)), timeout=30))


@pytest.mark.parametrize("lacked", [("resources", "read"), ("list", "read")])
def test_what_a_client_supports_of_healthy_is_graded(lacked):
    case = play("healthy", *lacked)
    assert case.status == "pass"
    assert (case.actions[-1].action, case.actions[-1].outcome) == ("prompt greet", "ok")


@pytest.mark.parametrize(
    ("profile", "lacked", "reason"),
    [
        ("healthy", ("list", "call", "read", "prompt"), "`list tools`"),
        ("healthy", ("connect",), "the http transport"),
        ("awkward-schemas", ("list",), "`list tools`"),
    ],
)
def test_a_case_is_skipped_if_the_client_lacks_what_it_is_about(profile, lacked, reason):
    assert play(profile, *lacked).skipped == f"the client does not support {reason}"


def test_a_failure_to_sign_in_is_not_taken_for_another_revision():
    case = play({"auth": {"resource": "ignored"}, "server": {"versions": "2025-06-18"}, "drive": ["connect"]})
    assert (case.skipped, case.actions[0].outcome) == (None, "error")
