import shutil
import sys
from pathlib import Path

import pytest

TINY = Path(__file__).parent / "checkout"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A made-up checkout. Its servers run on this Python, so that nothing is installed."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("STATEBOX_CACHE", str(tmp_path_factory.getbasetemp() / "thinkingbox-cache"))
        patch.setenv("STATEBOX_THINKINGBOX_PYTHON", sys.executable)
        yield TINY


@pytest.fixture
def copy(tiny, tmp_path):
    return shutil.copytree(tiny, tmp_path / "checkout")
