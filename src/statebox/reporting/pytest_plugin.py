"""Run a suite as tests: `pytest --statebox SUITE --statebox-args "--model M -n 5"`.

pytest imports this at every start, so the rest of statebox loads only when a suite is named.
"""

import shlex

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("statebox")
    group.addoption(
        "--statebox", action="append", default=[], metavar="SUITE", help="add a test for each task of a suite"
    )
    group.addoption(
        "--statebox-args",
        type=shlex.split,
        default=[],
        metavar="OPTIONS",
        help='options of `statebox run`, as "--model M -n 5"',
    )
    group.addoption(
        "--statebox-pass-rate",
        type=float,
        default=1.0,
        metavar="SHARE",
        help="the share of a task's trials that must pass (default: 1, all of them)",
    )
    group.addoption("--statebox-out", metavar="FOLDER", help="keep the run files under this folder")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "statebox: a task of a suite named by --statebox")
    if not 0 < config.getoption("statebox_pass_rate") <= 1:
        raise pytest.UsageError("--statebox-pass-rate is a share above 0 and up to 1, such as 0.9.")


# First, so that -k and -m choose among these tests too.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> None:
    for suite in dict.fromkeys(session.config.getoption("statebox")):
        from statebox.reporting.pytest_suite import SuiteTests

        items.extend(session.genitems(SuiteTests.from_parent(session, name=suite, nodeid=suite)))
