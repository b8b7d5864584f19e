"""The careful client survives every failure in the catalogue, and needs each of its safeguards to do so."""

from functools import partial

import pytest

from simulator.catalogue.loading import load_for_drive
from simulator.grading import InProcessDriver, play_case
from simulator.grading.plan import plan
from simulator.host import CAREFUL, NAIVE
from simulator.host.driver import ReferenceDriver
from simulator.host.safeguards import NAMES
from simulator.profile.values import TRANSPORT_ORDER
from tests.host.playing import NEEDED_FOR, complaints, play, wrong_cases

pytestmark = pytest.mark.full


@pytest.mark.usefixtures("unloaded_clock")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("transport", TRANSPORT_ORDER)
async def test_the_careful_client_meets_every_fault_and_gives_no_cause_for_complaint(transport):
    jobs = {each.reference: lambda name=each.reference: play(name, transport) for each in plan([], [transport])}
    assert len(jobs) > 50
    reports = await wrong_cases(jobs, lambda _, case: complaints(case))
    assert not reports, "\n\n".join(reports)


@pytest.mark.usefixtures("unloaded_clock")
@pytest.mark.timeout(900)
async def test_the_careful_client_signs_in_as_well_where_http_has_sessions():
    async def play_with_sessions(name):
        profile = load_for_drive({"extends": name, "server": {"versions": "handshake"}})
        return await play_case(profile, "http", InProcessDriver(ReferenceDriver()))

    names = [each.reference for each in plan([], ["http"]) if each.profile.auth is not None]
    assert len(names) > 50
    jobs = {name: partial(play_with_sessions, name) for name in names}
    reports = await wrong_cases(jobs, lambda _, case: complaints(case))
    assert not reports, "\n\n".join(reports)


@pytest.mark.usefixtures("unloaded_clock")
async def test_each_safeguard_is_needed():
    def job(safeguard):
        name = NEEDED_FOR[safeguard][0]
        transport = "http" if "http" in load_for_drive(name).transports else "stdio"
        return lambda: play(name, transport, CAREFUL.without([safeguard]))

    def judge(safeguard, case):
        expected = NEEDED_FOR[safeguard][1]
        found = complaints(case)
        return None if any(expected in each for each in found) else f"expected `{expected}` among {found}"

    reports = await wrong_cases({name: job(name) for name in NAMES}, judge)
    assert not reports, "\n\n".join(reports)


@pytest.mark.parametrize("transport", TRANSPORT_ORDER)
async def test_the_naive_client_works_as_long_as_the_server_does(transport):
    case = await play("healthy", transport, NAIVE, timeout=30)
    assert case.actions and all(each.is_ok for each in case.actions)
    assert not case.counts["fail"]


@pytest.mark.usefixtures("unloaded_clock")
async def test_a_client_that_drops_the_tokens_of_a_grant_that_it_lost_is_blamed_only_for_the_race():
    case = await play("refresh-race", "http", CAREFUL.without(["single_flight", "token_keeping"]))
    assert [each["check"] for each in case.verdicts if each["verdict"] in ("fail", "warn")] == ["refreshes-once"]


def test_an_unknown_safeguard_is_named():
    with pytest.raises(ValueError, match=r"no safeguard `gates`.*gate, "):
        CAREFUL.without(["gates"])
