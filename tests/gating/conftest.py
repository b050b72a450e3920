from contextlib import closing

import pytest

from tests.gating.shops import LiveShop


@pytest.fixture(params=["sqlite", "postgres"])
def shop(request, tmp_path):
    server = request.getfixturevalue("postgres") if request.param == "postgres" else None
    with closing(LiveShop(tmp_path, server)) as live:
        yield live


@pytest.fixture
def lite(tmp_path):
    """For what does not depend on the database."""
    with closing(LiveShop(tmp_path)) as live:
        yield live


@pytest.fixture
def pg(postgres, tmp_path):
    with closing(LiveShop(tmp_path, postgres)) as live:
        yield live
