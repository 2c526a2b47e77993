"""Shared set-up of the end-to-end tests. The helpers that they import are in harness/."""

from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")


def pytest_addoption(parser):
    parser.addoption("--skip-missing-tools", action="store_true", help="as `make check` does")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: left to `make test-long`")


def missing_tool(error):
    """The program that could not be started, if that is what `error` says."""
    if not error.errisinstance(FileNotFoundError):
        return None
    starts_program = error.traceback[-1].name in ("_execute_child", "require_program")
    return Path(error.value.filename).name if starts_program else None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.excinfo and item.config.getoption("--skip-missing-tools"):
        if tool := missing_tool(call.excinfo):
            report.outcome = "skipped"
            report.longrepr = (str(item.path), 0, f"needs {tool}")
