"""The codes, settings and statements of Postgres that a trial must take as its manual describes them."""

from contextlib import closing, suppress

import pytest

from statebox import ToolError
from statebox.state.backend import StateLostError
from statebox.state.postgres.snapshot import load_postgres
from tests.postgres_server import PASSWORD
from tests.state.backends import postgres_seed
from tests.state.seeds import NOW, run

SCRIPT = """
CREATE TABLE accounts (id serial PRIMARY KEY, cents int CONSTRAINT solvent CHECK (cents >= 0));
INSERT INTO accounts (cents) VALUES (5);
CREATE VIEW small AS SELECT * FROM accounts WHERE cents < 10 WITH CHECK OPTION;
CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    CREATE TEMP TABLE scratch (n int PRIMARY KEY) ON COMMIT DROP;
    PERFORM pg_notify('gone', ''), pg_advisory_lock(1); RETURN OLD; END $$;
CREATE TRIGGER guard BEFORE DELETE ON accounts FOR EACH ROW EXECUTE FUNCTION guard();
SELECT lo_from_bytea(20000, 'contract');
GRANT ALL ON LARGE OBJECT 20000 TO PUBLIC;
"""


@pytest.fixture(scope="module", params=["superuser", "owner"])
def seed(postgres, request):
    with closing(postgres_seed(postgres, SCRIPT, request.param == "owner")) as snapshot:
        yield snapshot


@pytest.mark.parametrize(
    "statement",
    [
        "DO $$ BEGIN RAISE 'no' USING ERRCODE = 'AB123'; END $$",
        "DO $$ BEGIN RAISE insufficient_privilege; END $$",
        "DO $$ BEGIN ASSERT false; END $$",
        "DO $$ DECLARE n int; BEGIN SELECT 1 INTO STRICT n WHERE false; END $$",
        "UPDATE small SET cents = 50",
    ],
)
def test_a_refusal_is_a_tool_error_whatever_its_code(seed, statement):
    with pytest.raises(ToolError):
        run(seed.open(), statement)


def test_a_trigger_may_use_a_temporary_table_a_notification_and_a_lock(seed):
    for _ in range(2):
        assert len(run(seed.open(), "DELETE FROM accounts")[1]) == 1


def test_upserts_and_merges_are_journalled(seed, postgres):
    store = seed.open()
    upsert = "INSERT INTO accounts VALUES (1, 6), (2, 7) ON CONFLICT (id) DO UPDATE SET cents = 6"
    assert [(bool(c.before), c.after["cents"]) for c in run(store, upsert)[1]] == [(True, 6), (False, 7)]
    if postgres.version >= 15:
        merge = """MERGE INTO accounts USING (VALUES (2), (3)) v (n) ON id = n
            WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (n, 0)"""
        assert {c.key: bool(c.after) for c in run(store, merge)[1]} == {(2,): False, (3,): True}


@pytest.mark.parametrize(
    "alteration",
    ["DROP CONSTRAINT solvent", "DISABLE TRIGGER guard", "RENAME TO gone", "ENABLE ROW LEVEL SECURITY"],
)
def test_a_tables_guards_and_name_cannot_be_altered(seed, alteration):
    with pytest.raises(PermissionError):
        run(seed.open(), f"DO $$ BEGIN ALTER TABLE accounts {alteration}; END $$")


@pytest.mark.parametrize("write", ["lo_put(20000, 0, 'X')", "lo_unlink(20000)", "lo_create(0)"])
def test_writing_a_large_object_ends_the_trial_and_no_other(seed, write):
    def stubborn(db):
        with suppress(Exception):
            db.query(f"SELECT {write}")

    with pytest.raises(StateLostError, match="large object"):
        seed.open().transact(stubborn, 1)
    assert run(seed.open(), "SELECT lo_get(20000) AS t", "UPDATE accounts SET cents = 1")[1]
    assert run(seed.open(), "SELECT lo_get(20000) AS t")[0] == [{"t": b"contract"}]


def test_a_tool_server_may_not_write_a_large_object(seed, postgres):
    with closing(seed.expose(needed=True)) as outlet:
        outlet.show(seed, keep_sessions=False)
        postgres.execute("SELECT lo_get(20000); DELETE FROM accounts", outlet.address)
        assert len(outlet.last_changes(1)) == 1
        postgres.execute("SELECT lo_unlink(20000)", outlet.address)
        with pytest.raises(StateLostError, match="large object"):
            outlet.last_changes(1)


def test_a_tool_may_not_set_a_sequence(seed):
    with pytest.raises(PermissionError, match="setval"):
        run(seed.open(), "SELECT pg_catalog.SETVAL ('accounts_id_seq', 500)")


def test_a_roles_own_settings_do_not_undo_those_of_a_clone(postgres):
    url = postgres.create("CREATE SCHEMA app; CREATE TABLE app.t (n int)")
    name = url.rpartition("/")[2]
    postgres.execute(f"""CREATE ROLE careful LOGIN SUPERUSER PASSWORD '{PASSWORD}';
        ALTER ROLE careful SET search_path = app; ALTER ROLE careful SET default_transaction_read_only = on;
        ALTER ROLE careful SET app.a = role; ALTER DATABASE {name} SET app.a = database;
        ALTER ROLE careful SET app.b = role; ALTER ROLE careful IN DATABASE {name} SET app.b = here""")
    with closing(load_postgres(postgres.url(name, "careful"), NOW)[0]) as seed:
        assert len(run(seed.open(), "INSERT INTO t VALUES (1)")[1]) == 1
        with closing(seed.expose(needed=True)) as outlet:
            sql = "SELECT now(), current_setting('app.a'), current_setting('app.b')"
            assert postgres.execute(sql, outlet.address) == [(NOW, "role", "here")]
