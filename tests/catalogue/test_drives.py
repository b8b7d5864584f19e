"""Every profile and variant under its own drive, on each transport that it claims."""

import pytest

from simulator.catalogue import catalogue_names
from simulator.loading import load_profile
from tests.catalogue.player import Player


def runs():
    """In the newest revision of each era."""
    for name in catalogue_names():
        profile = load_profile(name)
        for era, revisions in profile.settings.by_era.items():
            for transport in sorted(profile.transports) if revisions else ():
                if (transport, era) != ("sse", "stateless"):
                    yield name, transport, revisions[0]


@pytest.mark.parametrize(("name", "transport", "revision"), list(runs()))
def test_its_drive_fires_its_rules_and_gives_the_same_bytes_twice(name, transport, revision):
    first, second = (Player(name, transport, revision).play() for _ in range(2))
    assert first.bench.unfired() == {}
    assert first.bench.journal(kind="skipped") == []
    assert first.transcript() == second.transcript() != []
