import logging
from functools import partial

import pytest

from simulator import Simulator


@pytest.fixture(params=["http", "https"])
def either_scheme(request, monkeypatch):
    """Run a test twice, the second time with TLS on each `Simulator` that its module makes."""
    monkeypatch.setattr(request.module, "Simulator", partial(Simulator, tls=request.param == "https"))


@pytest.fixture(autouse=True)
def nothing_is_logged(caplog):
    """Fail a test in which asyncio or uvicorn logs a warning or a traceback."""
    yield
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.WARNING] == []
