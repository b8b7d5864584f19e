"""In CI a skip is a failure, so that a missing client or tool cannot quietly shrink the suite."""

import os

import pytest


def _without_skip(report):
    # pytest reports an expected failure as a skip too.
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        path, line, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"{path}:{line}: in CI a skip is a failure. {reason}"
    return report


# Under xdist these run in the workers, before a report is sent on.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _without_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _without_skip((yield))
