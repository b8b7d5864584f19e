"""The catalogue works in front of a real server, here a second simulator, as it does alone."""

from contextlib import asynccontextmanager

import pytest

from simulator.catalogue.loading import load_for_drive, load_profile
from simulator.grading import InProcessDriver, Target
from simulator.grading.cases import play_on
from simulator.grading.plan import plan
from simulator.host import CAREFUL
from simulator.host.driver import ReferenceDriver
from simulator.profile.values import TRANSPORT_ORDER
from simulator.runtime.hub import Hub
from simulator.runtime.server_handle import ServerHandle
from simulator.runtime.service import Service
from simulator.runtime.upstream import target
from simulator.runtime.upstream.upstream import Upstream
from tests.host.playing import complaints, wrong_cases

pytestmark = pytest.mark.full


@asynccontextmanager
async def served(profile, upstream=None):
    service = Service(Hub(0), ServerHandle("default", profile, upstream=upstream), "127.0.0.1")
    service.bind_own(0)
    try:
        await service.start()
        yield service
    finally:
        await service.stop()


async def play_in_front(name, transport):
    async with (
        served(load_profile()) as behind,
        served(load_for_drive(name, has_upstream=True), Upstream(target.Target.parse(behind.url))) as front,
    ):
        driver = InProcessDriver(ReferenceDriver(CAREFUL))
        target_of_host = Target(transport, front.url, ca_file=front.authority and front.authority.file)
        return await play_on(front.default, target_of_host, driver, then_stop=True)


@pytest.mark.usefixtures("unloaded_clock")
@pytest.mark.timeout(900)
async def test_every_entry_passes_its_drive():
    # Each entry is played once, and the transports take turns where it can fire on several.
    transports = {}
    for each in plan([], TRANSPORT_ORDER):
        transports.setdefault(each.reference, []).append(each.transport)
    chosen = {name: each[number % len(each)] for number, (name, each) in enumerate(transports.items())}
    jobs = {f"{name} on {way}": lambda case=(name, way): play_in_front(*case) for name, way in chosen.items()}
    assert len(jobs) > 200
    reports = await wrong_cases(jobs, lambda _, case: complaints(case))
    assert not reports, "\n\n".join(reports)
