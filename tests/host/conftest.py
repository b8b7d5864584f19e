import asyncio
import inspect

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs an `async def` test on a loop of its own. No task may outlive it, or crash unseen."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None

    async def run():
        await test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters})
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            _, left = await asyncio.wait(others, timeout=10)
            assert not left

    asyncio.run(run())
    return True


@pytest.fixture(autouse=True)
def nothing_crashes_in_the_background(caplog):
    yield
    records = [each for each in caplog.get_records("call") if each.name in ("simulator.host", "asyncio")]
    assert not [each.getMessage() for each in records if each.levelname == "ERROR"]
