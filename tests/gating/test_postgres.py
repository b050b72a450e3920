"""What only a server can do to the gate."""

import re
from pathlib import Path

import pytest

import statebox
from statebox import Gate, InputError, StateboxError
from tests.gating.shops import TICKET, call, ruled_shop, ticket_with_refund
from tests.postgres_server import PASSWORD
from tests.shop import SHOP, shop_with

CUT_OFF = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'statebox gate'"
ANY_SQL = """
    @tool
    def sql(db: Database, text: str) -> None:
        db.query(text)
"""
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
    while pg.rows(CUT_OFF):
        pass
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
        with pytest.raises(InputError, match="As the owner"):
            gate.prepare()
        pg.gate(suite).prepare()
        with pytest.raises(InputError, match=f'GRANT USAGE ON SCHEMA statebox_gate TO "{name}"'):
            gate.prepare()
        pg.run(re.search(r"```sql\n(GRANT.*?)```", DOCS, re.DOTALL)[1].replace("gate_user", name))
        refund = call("refund", ticket_id=1, amount_cents=3000)
        solve = call("set_ticket_status", ticket_id=1, status="solved")
        assert gate.propose([refund, refund, solve]).reasons == ("only 2900 cents are left to refund",)
        assert gate.approve(gate.propose([refund, solve]).id, by="ann").status == "committed"

        # With this, taking a refund back to show a rule the earlier state would change another row too.
        pg.run("""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE orders SET total_cents = total_cents + 9000; RETURN NULL; END $$;
            CREATE TRIGGER t AFTER DELETE ON refunds FOR EACH ROW EXECUTE FUNCTION f()""")
        assert gate.propose([refund]).reasons == ("only 2900 cents are left to refund",)
    assert pg.gate(suite).propose([refund]).reasons == ("only 2900 cents are left to refund",)


def test_an_ignored_audit_table_needs_no_rights_and_may_record_the_transaction(pg, tmp_path):
    name = f"clerk_{pg.address.rpartition('/')[2]}"
    pg.run(f"""{TICKET} CREATE USER {name} PASSWORD '{PASSWORD}';
        GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public TO {name};
        GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {name};
        CREATE TABLE trail (id serial PRIMARY KEY, txid bigint DEFAULT txid_current(), pid int, what text);
        CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER AS $$ BEGIN
            INSERT INTO trail (pid, what) VALUES (pg_backend_pid(), TG_OP); RETURN NULL; END $$;
        CREATE TRIGGER t AFTER INSERT OR DELETE ON refunds FOR EACH ROW EXECUTE FUNCTION f()""")
    suite, refund = ruled_shop(tmp_path), call("refund", ticket_id=1, amount_cents=3000)
    world = suite / "world.yaml"
    world.write_text(re.sub(r"(?m)^ignore:.*(\n +-.*)*", "ignore: [trail]", world.read_text()))
    pg.gate(suite).prepare()
    pg.run(re.search(r"```sql\n(GRANT.*?)```", DOCS, re.DOTALL)[1].replace("gate_user", name))
    with Gate(suite, pg.address.replace("//postgres:", f"//{name}:")) as gate:
        assert gate.propose([refund, refund]).reasons == ("only 2900 cents are left to refund",)
        assert pg.gate(suite).approve(gate.propose([refund]).id, by="ann").status == "committed"
    assert pg.rows("SELECT what FROM trail") == [("INSERT",)]


def test_what_the_journal_cannot_show_is_refused(pg, tmp_path):
    options = f"host '127.0.0.1', port '{pg.server.port}', dbname '{pg.address.rpartition('/')[2]}'"
    pg.run(f"""CREATE EXTENSION postgres_fdw; CREATE TABLE near (n int); CREATE TABLE theirs (n int);
        ALTER EXTENSION postgres_fdw ADD TABLE theirs;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options});
        CREATE USER MAPPING FOR postgres SERVER far OPTIONS (password '{PASSWORD}');
        CREATE FOREIGN TABLE far (n int) SERVER far OPTIONS (table_name 'near')""")
    gate = pg.gate(shop_with(tmp_path, tools=ANY_SQL))
    gate.prepare()
    for statement in (
        "DO $$ BEGIN DROP TABLE refunds; END $$",
        "DO $$ BEGIN ALTER TABLE orders DISABLE TRIGGER USER; UPDATE orders SET address = 'x'; END $$",
        "DO $$ BEGIN GRANT ALL ON orders TO PUBLIC; END $$",
        "DO $$ BEGIN CREATE ROLE stranger; END $$",
        "SELECT * INTO spare FROM orders",
        "SELECT lo_from_bytea(0, 'x')",
        "SELECT setval('tickets_id_seq', 500)",
        "INSERT INTO far VALUES (1)",
        "INSERT INTO theirs VALUES (1)",
    ):
        draft = gate.propose([call("sql", text=statement)])
        assert (draft.status, " may " in draft.reasons[0]) == ("refused", True), statement
    assert gate.propose([call("sql", text="SELECT * FROM far, theirs")]).status == "allowed"
    assert pg.rows("SELECT * FROM near") == []


def test_a_cursor_cannot_put_off_a_write_until_the_commit(pg, tmp_path):
    pg.run("CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM orders RETURNING 1'")
    gate, before = pg.gate(shop_with(tmp_path, tools=ANY_SQL)), pg.business()
    draft = gate.propose([call("sql", text="DECLARE later CURSOR WITH HOLD FOR SELECT wipe()")])
    assert (gate.commit(draft.id).status, pg.business()) == ("committed", before)


def test_a_calls_role_and_settings_end_with_it(pg, tmp_path):
    role = f"web_{pg.address.rpartition('/')[2]}"
    pg.run(f"""CREATE ROLE {role}; GRANT ALL ON orders TO {role};
        ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON orders USING (id = current_setting('app.order'))""")
    gate = pg.gate(shop_with(tmp_path, tools=ANY_SQL))
    write = "UPDATE orders SET address = current_user || current_setting('app.order')"
    first = f"SELECT set_config('app.order', 'B-20', true); SET LOCAL ROLE {role}; {write}"
    draft = gate.propose([call("sql", text=first), call("sql", text=f"{write} WHERE id = 'A-17'")])
    assert gate.approve(draft.id, by="ann").status == "committed"
    assert pg.rows("SELECT address FROM orders ORDER BY id") == [("postgres",), (f"{role}B-20",)]


def test_a_locked_row_leaves_the_draft_waiting(pg, tmp_path):
    import psycopg

    gate = pg.gate(shop_with(tmp_path, tools=ANY_SQL))
    draft = gate.propose([call("sql", text="SET LOCAL lock_timeout = 20; UPDATE orders SET address = 'x'")])
    with psycopg.connect(pg.address) as other:
        other.execute("SELECT * FROM orders FOR UPDATE")
        with pytest.raises(StateboxError, match=r"lock timeout\. Nothing was written"):
            gate.approve(draft.id, by="ann")
    assert gate.approve(draft.id, by="ann").status == "committed"


def test_a_rule_gets_exact_numbers_and_the_state_of_a_table_with_no_key(pg, tmp_path):
    pg.run("CREATE TABLE dues (amount numeric, body json); INSERT INTO dues VALUES (0.10, '{\"a\":  1}')")
    rules = """
        from statebox import rule

        @rule
        def same(change, db):
            [row] = db.query("SELECT amount FROM dues")
            return f"{row['amount'] == change.before['amount']} {change.after['amount'] - row['amount']}"
    """
    gate = pg.gate(shop_with(tmp_path, world="rules: rules.py", tools=ANY_SQL, rules=rules))
    assert gate.propose([call("sql", text="UPDATE dues SET amount = 0.30")]).reasons == ("True 0.2",)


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
