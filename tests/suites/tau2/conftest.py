import sys
from pathlib import Path

import pytest

from statebox.suites.tau2 import catalog
from tests.suites.tau2.checkout import write_checkout


@pytest.fixture
def isolated(monkeypatch, tmp_path_factory):
    """The imitation needs only pydantic, so its workers run on this interpreter and nothing is installed."""
    monkeypatch.setattr(catalog, "environment", lambda *_: Path(sys.executable))
    monkeypatch.setenv("STATEBOX_CACHE", str(tmp_path_factory.getbasetemp() / "tau2-cache"))
    monkeypatch.delenv("TAU2_DATA_DIR", raising=False)


@pytest.fixture(scope="session")
def shared_checkout(tmp_path_factory):
    return write_checkout(tmp_path_factory.mktemp("tau2"))


@pytest.fixture
def checkout(shared_checkout, isolated):
    return shared_checkout


@pytest.fixture
def own_checkout(tmp_path, isolated):
    """One that the test may change."""
    return write_checkout(tmp_path / "tau2")
