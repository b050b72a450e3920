"""What only a server can do to the gate."""

import re
from pathlib import Path

import pytest

import statebox
from statebox import Gate, InputError, StateboxError
from tests.gating.shops import TICKET, call, ruled_shop, ticket_with_refund
from tests.postgres_server import PASSWORD
from tests.shop import SHOP, shop_with

CUT_OFF = (
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'statebox gate'"
)
DOCS = (Path(__file__).parents[2] / "docs" / "gate.md").read_text(encoding="utf-8")


def test_a_lost_connection_writes_nothing_and_the_draft_can_still_commit(pg, tmp_path):
    tools = """
        from pathlib import Path

        @tool
        def flaky(db: Database) -> None:
            if Path(__file__).with_name("cut").exists():
                try:
                    db.query("SELECT pg_terminate_backend(pg_backend_pid())")
                except Exception:
                    pass
    """
    suite = shop_with(tmp_path, tools=tools)
    gate, before = pg.gate(suite), pg.business()
    draft = gate.propose([*ticket_with_refund(1), call("flaky")])
    (suite / "cut").touch()
    with pytest.raises(StateboxError, match=r"was lost.*Nothing was written") as caught:
        gate.approve(draft.id, by="ann")
    assert PASSWORD not in str(caught.value) + gate.database
    assert (pg.business(), gate.get(draft.id).status) == (before, "held")
    (suite / "cut").unlink()
    pg.run(CUT_OFF)
    assert gate.approve(draft.id, by="ann").status == "committed"


def test_a_write_that_lands_during_the_commit_makes_it_stale(pg, tmp_path):
    tools = f"""
        from pathlib import Path
        import psycopg

        @tool
        def overtaken(db: Database) -> None:
            if (flag := Path(__file__).with_name("overtake")).exists():
                flag.unlink()
                with psycopg.connect("{pg.address}") as other:
                    other.execute("UPDATE orders SET status = 'shipped'")
            try:
                set_address(db, "A-17", "9 Elm Road")
            except Exception:
                pass
    """
    suite = shop_with(tmp_path, tools=tools)
    gate = pg.gate(suite)
    draft = gate.propose([call("overtaken")])
    (suite / "overtake").touch()
    assert 'is now "shipped"' in str(gate.approve(draft.id, by="ann"))


def test_a_gated_database_can_still_be_a_worlds_own(shop, tmp_path):
    suite = shop_with(tmp_path, task="reference: [{set_address: {order_id: A-17, address: x}}]")
    world = suite / "world.yaml"
    world.write_text(world.read_text().replace("schema.sql", shop.address))
    shop.gate(suite).propose(ticket_with_refund(1))
    assert statebox.report(statebox.run(suite, agent="reference", n=1, out=tmp_path / "run.db")).passed == 1


def test_a_wrong_password_is_not_shown(pg):
    with pytest.raises(InputError, match="password") as caught:
        Gate(SHOP, pg.address.replace(PASSWORD, "wrong-guess"))
    assert "wrong-guess" not in str(caught.value)


def test_a_user_who_owns_nothing_works_once_the_owner_has_set_it_up(pg, tmp_path):
    name = f"clerk_{pg.address.rpartition('/')[2]}"
    pg.run(f"""{TICKET} CREATE USER {name} PASSWORD '{PASSWORD}';
        GRANT ALL ON ALL TABLES IN SCHEMA public TO {name};
        GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {name}""")
    suite = ruled_shop(tmp_path)
    with Gate(suite, pg.address.replace("//postgres:", f"//{name}:")) as gate:
        with pytest.raises(InputError, match="as the owner"):
            gate.prepare()
        pg.gate(suite).prepare()
        pg.run(re.search(r"```sql\n(GRANT.*?)```", DOCS, re.DOTALL)[1].replace("gate_user", name))
        refund = call("refund", ticket_id=1, amount_cents=3000)
        solve = call("set_ticket_status", ticket_id=1, status="solved")
        assert gate.propose([refund, refund, solve]).reasons == ("only 2900 cents are left to refund",)
        assert gate.approve(gate.propose([refund, solve]).id, by="ann").status == "committed"

        # With this, taking a refund back to show a rule the earlier state would change another row too.
        pg.run("""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE orders SET total_cents = total_cents + 9000; RETURN NULL; END $$;
            CREATE TRIGGER t AFTER DELETE ON refunds FOR EACH ROW EXECUTE FUNCTION f()""")
        assert "GRANT SET ON PARAMETER" in str(gate.propose([refund]))
    assert pg.gate(suite).propose([refund]).reasons == ("only 2900 cents are left to refund",)


def test_partitions_count_as_their_table(pg, tmp_path):
    pg.run("""CREATE TABLE events (id int PRIMARY KEY, body jsonb) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF events FOR VALUES FROM (0) TO (10)""")
    tools = """
        @tool
        def add(db: Database, id: int) -> None:
            db.query("INSERT INTO events VALUES (:id, :body)", id=id, body={"a": ["it's", None]})
    """
    gate = pg.gate(shop_with(tmp_path, tools=tools))
    gate.prepare()
    pg.run("CREATE TABLE high PARTITION OF events FOR VALUES FROM (10) TO (20)")
    draft = gate.propose([call("add", id=1), call("add", id=11)])
    assert [(c.table, c.after["body"]) for c in draft.changes] == [("events", {"a": ["it's", None]})] * 2
    assert gate.approve(draft.id, by="ann").status == "committed"


def test_the_docs_remove_all_that_the_gate_adds(shop):
    def everything():
        return shop.server.dump(shop.address) if shop.server else shop.rows("SELECT * FROM sqlite_schema")

    before = everything()
    with shop.gate() as gate:
        gate.propose([call("set_address", order_id="A-17", address="x")])
    assert everything() != before
    shop.run(*re.findall(r"```sql\n(DROP.*?)```", DOCS, re.DOTALL))
    assert everything() == before


@pytest.mark.parametrize("first_query", ["SELEC 1", "SELECT FROM FROM", "SELECT 1 / 0", "SELECT nothing"])
def test_a_first_query_that_fails_undoes_no_earlier_call(pg, tmp_path, first_query):
    tools = f'''
        @tool
        def clumsy(db: Database) -> None:
            "Fails once, then writes."
            try:
                db.query("{first_query}")
            except Exception:
                db.query("UPDATE orders SET address = 'Second' WHERE id = 'B-20'")
    '''
    gate = pg.gate(shop_with(tmp_path, tools=tools))
    draft = gate.propose([call("set_address", order_id="A-17", address="First"), call("clumsy")])
    assert [(change.call, change.after["address"]) for change in draft.changes] == [
        (1, "First"),
        (2, "Second"),
    ]
    assert gate.approve(draft.id, by="reviewer").status == "committed"
    assert [list(row) for row in pg.rows("SELECT address FROM orders ORDER BY id")] == [["First"], ["Second"]]
