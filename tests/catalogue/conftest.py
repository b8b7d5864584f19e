import pytest

pytest.register_assert_rewrite("tests.catalogue.scenes")

from tests.catalogue.scenes import Server  # noqa: E402


@pytest.fixture
def server(request):
    return Server(request.param)
