"""Under its drive, each profile sends the bytes that it sent in the release."""

from collections import defaultdict
from unittest.mock import patch

import faker
import pytest

from tests.released.wire import digest, play, released_digests

pytestmark = pytest.mark.slow

RELEASED_FAKER = "40.83.0"
CASES = defaultdict(dict)
for case, recorded in released_digests().items():
    CASES[case[0]][case] = recorded


def holds(case, recorded):
    """Made-up values, and nothing else, may differ under another Faker. There they must still repeat."""
    with patch.object(faker.Faker, "seed_instance", autospec=True, side_effect=faker.Faker.seed_instance) as seeding:
        sent = digest(play(*case))
    if seeding.called and faker.VERSION != RELEASED_FAKER:
        return sent == digest(play(*case))
    return sent == recorded


@pytest.mark.parametrize("name", CASES)
def test_the_bytes_are_those_of_the_release(name):
    changed = [" ".join(case) for case, recorded in CASES[name].items() if not holds(case, recorded)]
    assert not changed, f"{changed} differ. To see one: python -m tests.released.wire {changed[0]}"
