"""The shop gives the same verdicts whatever holds its database and runs its tools."""

import pytest

import statebox
from tests.suites.native.stacks import POSTGRES_SHOP, assert_shop_verdicts, shop_with


def test_on_postgres_while_the_source_is_in_use(postgres, tmp_path, monkeypatch):
    import psycopg

    url = postgres.create(POSTGRES_SHOP)
    monkeypatch.setenv("SHOP_URL", url)
    before = postgres.dump(url)
    with psycopg.connect(url) as other:
        other.execute("UPDATE orders SET address = 'not committed'")
        assert_shop_verdicts(shop_with(tmp_path, database="${SHOP_URL}"))
        other.rollback()
    assert postgres.dump(url) == before
    assert postgres.clones() == []


@pytest.mark.parametrize("stateless", [False, True])
def test_with_the_node_server(node_shop, tmp_path, stateless):
    tools = {"command": ["node", str(node_shop / "server.js")], "stateless": stateless, "processes": 3}
    assert_shop_verdicts(shop_with(tmp_path, tools=tools))


def test_with_the_node_server_on_postgres(node_shop, postgres, tmp_path):
    url = postgres.create(POSTGRES_SHOP)
    before = postgres.dump(url)
    tools = {"command": ["node", str(node_shop / "server.js")], "stateless": True, "processes": 2}
    assert_shop_verdicts(shop_with(tmp_path, database=url, tools=tools))
    assert postgres.dump(url) == before
    assert postgres.clones() == []


def test_the_node_example_is_a_sound_suite(node_shop):
    assert not statebox.check(node_shop).problems
