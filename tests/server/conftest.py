import pytest

from tests.harness.memory import PAIRINGS


@pytest.fixture(params=PAIRINGS, ids="-".join)
def pairing(request):
    """Each transport with each revision that it can carry."""
    return request.param
