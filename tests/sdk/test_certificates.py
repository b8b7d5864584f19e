"""Each ready driver has its client trust the authority, with verification left on."""

import asyncio

import pytest

from simulator.catalogue.loading import load_for_drive
from simulator.grading import DriverProcess, play_case
from tests.harness.drivers import READY, driver_command

BAD = ["bad-certificate", "bad-certificate:wrong-host", "bad-certificate:untrusted"]


@pytest.mark.parametrize("transport", ["http", "sse"])
@pytest.mark.parametrize("client", READY)
def test_the_client_takes_the_private_authority_and_no_bad_certificate(client, transport, tmp_path):
    async def play(names):
        async with DriverProcess(command) as driver:
            return [await play_case(load_for_drive(name), transport, driver, timeout=30) for name in names]

    command = driver_command(client, tmp_path)
    plain, trusted, *refused = asyncio.run(play(["healthy", "private-authority", *BAD]))
    assert plain.actions[0].outcome == "ok"
    assert [each.outcome for each in trusted.actions] == ["ok"] * 4
    for case in refused:
        assert (case.status, case.actions[0].outcome) == ("pass", "error"), case.name
        assert not any(entry["kind"] == "received" for entry in case.entries)
