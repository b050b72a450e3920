"""Postgres's own types and layouts, through the journal and back."""

from contextlib import closing, suppress
from datetime import timedelta
from decimal import Decimal
from uuid import UUID

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox import ToolError
from statebox.state.backend import StateLostError
from statebox.state.change import Change
from tests.postgres_server import PASSWORD
from tests.state.backends import postgres_seed
from tests.state.seeds import run

SCRIPT = """
CREATE TYPE mood AS ENUM ('calm', 'very cross');
CREATE DOMAIN price AS numeric CHECK (VALUE >= 0);
CREATE TABLE things (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(), gone int, mood mood, moods mood[], price price,
    ratio float8, doc jsonb, raw json, words text[], grid int[], data bytea, at timestamptz, span interval,
    days daterange, code char(4), ok boolean,
    "Odd: name" text, twice numeric GENERATED ALWAYS AS (price * 2) STORED);
ALTER TABLE things DROP gone;
CREATE SCHEMA billing;
CREATE TABLE billing.events (id int GENERATED ALWAYS AS IDENTITY, year int, t text, PRIMARY KEY (id, year))
    PARTITION BY LIST (year);
CREATE TABLE billing.old PARTITION OF billing.events FOR VALUES IN (2025);
CREATE TABLE billing.new (t text, year int NOT NULL, id int NOT NULL);
ALTER TABLE billing.events ATTACH PARTITION billing.new FOR VALUES IN (2026);
INSERT INTO billing.events (year, t) VALUES (2025, 'one'), (2026, 'two');
CREATE TABLE animals (t text);
CREATE TABLE dogs (breed text) INHERITS (animals);
INSERT INTO animals VALUES ('cat'); INSERT INTO dogs VALUES ('cat', 'odd');
CREATE TABLE stamps (id int PRIMARY KEY, touched timestamptz,
    due date DEFAULT CURRENT_DATE + 7 CHECK (due > CURRENT_DATE));
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.id < 0 THEN RAISE 'no now() for you'; END IF; NEW.touched = CURRENT_TIMESTAMP; RETURN NEW; END $$;
CREATE TRIGGER touch BEFORE INSERT ON stamps FOR EACH ROW EXECUTE FUNCTION touch();
ALTER TABLE stamps ENABLE ALWAYS TRIGGER touch;
CREATE VIEW today AS SELECT current_date, localtimestamp(0);
CREATE MATERIALIZED VIEW census AS SELECT count(*) FROM animals;
"""


@pytest.fixture(scope="module")
def seed(postgres):
    with closing(postgres_seed(postgres, SCRIPT)) as snapshot:
        yield snapshot


def query(store, sql, **params):
    return store.transact(lambda db: db.query(sql, **params), 1)


def state_after(seed, journal, sql):
    """As a rule sees it, once the journal has been through a run file."""
    stored = msgspec.msgpack.decode(msgspec.msgpack.encode(journal), type=list[Change])
    assert stored == journal
    last = run(seed.open(), "INSERT INTO stamps VALUES (99)")[1]
    return [db.query(sql) for _, db in seed.walk(stored + last)][-1]


@pytest.mark.parametrize(
    ("column", "constant", "plain"),
    [
        ("mood", "'very cross'", "very cross"),
        ("moods", "'{calm,very cross}'", ["calm", "very cross"]),
        ("price", "10", 10),
        ("price", "19.99", 19.99),
        ("price", "0.1234567890123456789", "0.1234567890123456789"),
        ("price", "1e30", "1" + "0" * 30),
        ("price", "'NaN'", "NaN"),
        ("ratio", "0.1::float8 + 0.2", 0.1 + 0.2),
        ("ratio", "'NaN'", "NaN"),
        ("doc", """'{"a": [1, 2.5, null]}'""", {"a": [1, 2.5, None]}),
        ("doc", "'null'", "null"),
        ("doc", f"'[{'9' * 30}]'", f"[{'9' * 30}]"),
        ("raw", """'"text"'""", '"text"'),
        ("words", """ARRAY['', NULL, 'NULL', '{a,"b"} \\']""", ["", None, "NULL", '{a,"b"} \\']),
        ("grid", "'{{1,2},{3,NULL}}'", [[1, 2], [3, None]]),
        ("grid", "'[0:1]={1,2}'", "[0:1]={1,2}"),
        ("data", "'\\x00ff'", b"\0\xff"),
        ("at", "'2026-03-02 10:00+01'", "2026-03-02 09:00:00+00"),
        ("span", "'36 hours'", "36:00:00"),
        ("days", "'[2026-01-01,2026-01-02]'", "[2026-01-01,2026-01-03)"),
        ("code", "'ab'", "ab"),
        ("ok", "false", False),
    ],
)
def test_a_value_is_plain_and_loses_nothing(seed, column, constant, plain):
    store, read = seed.open(), f"SELECT {column}::text FROM things"
    insert = f"INSERT INTO things ({column}) VALUES ({constant})"
    _, journal = run(store, "SET LOCAL TimeZone = 'Asia/Tokyo'", "SET LOCAL bytea_output = escape", insert)
    assert (journal[0].after[column], type(journal[0].after[column])) == (plain, type(plain))
    assert state_after(seed, journal, read) == run(store, read)[0]


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.text("\\\"'(){},:%$ \t\nNULé", max_size=6), max_size=3))
def test_any_text_survives_as_a_parameter_and_in_the_journal(seed, words):
    sql = 'INSERT INTO things (words, doc, "Odd: name") VALUES (:words, :words, :text) RETURNING *'
    rows, (change,) = query(seed.open(), sql, words=words, text="".join(words))
    for row in (rows[0], change.after):
        assert (row["words"], row["doc"], row["Odd: name"]) == (words, words, "".join(words))


def test_parameters_are_found_only_in_code_and_keep_their_types(seed):
    sql = """SELECT ':a %s' AS text, $x$ :b; $x$ AS more, 1-:n AS sum, :n::text AS cast, -- :c
        (ARRAY[1, 2])[1:n] AS part, /* /* :d */ :e */ :none IS NULL AS none, 2 = ANY(:ids) AS among,
        :id::uuid AS id, :money + 0.2 AS money, :wait::interval AS wait, ARRAY['calm'::mood] AS moods
        FROM (SELECT 1 AS n) t"""
    values = {"n": -1, "none": None, "ids": [1, 2], "id": UUID(int=1), "wait": timedelta(1, 2)}
    assert query(seed.open(), sql, money=Decimal("0.1"), **values)[0] == [
        {"text": ":a %s", "more": " :b; ", "sum": 2, "cast": "-1", "part": [1], "none": True, "among": True}
        | {"id": UUID(int=1), "money": Decimal("0.3"), "wait": timedelta(1, 2), "moods": ["calm"]}
    ]
    with pytest.raises(TypeError, match=":absent"):
        query(seed.open(), "SELECT :absent")


def test_a_setting_takes_a_number_as_a_parameter(seed):
    sql = "SET LOCAL app.tenant = :n; SELECT current_setting('app.tenant') AS tenant"
    assert query(seed.open(), sql, n=7)[0] == [{"tenant": "7"}]


def test_json_true_is_not_one(seed):
    store = seed.open()
    run(store, "INSERT INTO things (doc) VALUES ('[1]')")
    assert len(run(store, "UPDATE things SET doc = '[true]'")[1]) == 1


def test_partitions_count_as_their_table_and_heirs_do_not(seed):
    assert set(seed.schema) == {"things", "billing.events", "animals", "dogs", "stamps"}
    store = seed.open()
    journal = run(store, "UPDATE billing.events SET year = 2026, t = t || '!'")[1]
    assert [(c.key, c.after and c.after["t"]) for c in journal] == [
        ((1, 2025), None),
        ((1, 2026), "one!"),
        ((2, 2026), "two!"),
    ]
    assert [change.table for change in run(store, "DELETE FROM animals")[1]] == ["animals", "dogs"]
    assert run(seed.open(), "SELECT t FROM billing.new")[0] == [{"t": "two"}]


def test_truncate_and_writes_as_a_replica_are_journalled_and_undone(seed):
    store = seed.open()
    assert len(run(store, "TRUNCATE billing.events RESTART IDENTITY")[1]) == 2
    assert len(run(store, "SET LOCAL session_replication_role = replica", "DELETE FROM dogs")[1]) == 1
    rows = run(seed.open(), "INSERT INTO billing.events (year) SELECT 2025 FROM dogs RETURNING id")[0]
    assert rows == [{"id": 3}]


def test_the_clock_stands_still_in_defaults_checks_triggers_views_and_queries(seed):
    store = seed.open()
    (change,) = run(store, "INSERT INTO stamps (id) VALUES (1)")[1]
    assert change.after == {"id": 1, "touched": "2026-03-02 09:00:00+00", "due": "2026-03-09"}
    (row,) = run(store, "SELECT *, now(), CURRENT_TIMESTAMP FROM today")[0]
    assert {name: str(value)[:10] for name, value in row.items()} == dict.fromkeys(
        ["current_date", "localtimestamp", "now", "current_timestamp"], "2026-03-02"
    )
    with pytest.raises(ToolError, match=r"no now\(\) for you"):
        run(store, "INSERT INTO stamps (id) VALUES (-1)")


@pytest.mark.parametrize(
    "statement",
    [
        "COMMIT",
        "SELECT 1; /* x */ END",
        "DROP TABLE dogs",
        "SET search_path = billing",
        "SELECT * INTO spare FROM dogs",
        "DO $$ BEGIN CREATE ROLE stranger; END $$",
        "DO $$ BEGIN ALTER ROLE postgres CONNECTION LIMIT 99; END $$",
        "DO $$ BEGIN ALTER DATABASE postgres SET work_mem = '5MB'; END $$",
        "DO $$ BEGIN ALTER TABLE dogs DISABLE TRIGGER USER; DELETE FROM dogs; END $$",
    ],
)
def test_a_call_cannot_leave_its_transaction_or_alter_a_table(seed, statement):
    store = seed.open()
    with pytest.raises(PermissionError):
        run(store, "DELETE FROM ONLY animals", statement)
    assert len(run(store, "SELECT * FROM animals")[0]) == 2


def test_the_servers_own_failure_is_not_the_agents_even_if_the_tool_catches_it(seed):
    def stubborn(db):
        with suppress(Exception):
            db.query("DO $$ BEGIN RAISE disk_full; END $$")

    with pytest.raises(StateLostError, match="disk_full"):
        seed.open().transact(stubborn, 1)


def test_a_mistake_in_a_query_is_told_in_the_tools_own_terms(seed):
    with pytest.raises(TypeError, match="write :name"):
        query(seed.open(), "SELECT * FROM animals WHERE t = %(name)s", name="cat")
    with pytest.raises(Exception, match=r'^column "nope" does not exist$'):
        query(seed.open(), "SELECT nope")


def test_a_failed_call_uses_up_no_number(seed):
    store, insert = seed.open(), "INSERT INTO billing.events (year) VALUES ({}) RETURNING id"
    with pytest.raises(ToolError, match="no partition"):
        run(store, insert.format(1999))
    assert run(store, insert.format(2025))[0] == [{"id": 3}]


def test_what_no_journal_holds_does_not_reach_the_next_trial(seed):
    first = seed.open()
    mess = "CREATE TEMP TABLE memo (); DELETE FROM dogs; REFRESH MATERIALIZED VIEW census;"
    run(first, "SELECT set_config('app.user', 'ann', false)", f"DO $$ BEGIN {mess} END $$")
    first.close()
    sql = "SELECT count, to_regclass('memo') AS memo, current_setting('app.user', true) AS who FROM census"
    (row,) = run(seed.open(), sql)[0]
    assert (row["count"], row["memo"], row["who"] or None) == (2, None, None)


def test_keys_that_a_call_supplies_are_noticed(seed):
    store = seed.open()
    supplied = store.watch_keys(["things", "billing.events"])
    run(store, "INSERT INTO things DEFAULT VALUES", "INSERT INTO billing.events (year) VALUES (2025)")
    assert supplied == set()
    run(store, f"INSERT INTO things (id) VALUES ('{UUID(int=7)}')")
    run(store, "INSERT INTO billing.events OVERRIDING SYSTEM VALUE VALUES (70, 2025)")
    assert supplied == {"things.id", "billing.events.id"}


def test_another_process_reads_the_stopped_clock_and_may_not_add_a_table(seed, postgres):
    with closing(seed.expose(needed=True)) as outlet:
        outlet.show(seed, keep_sessions=False)
        assert postgres.execute("SELECT now() = '2026-03-02 09:00Z'", outlet.address) == [(True,)]
        postgres.execute("CREATE TABLE spare (n int)", outlet.address)
        with pytest.raises(StateLostError, match="made, altered or dropped a table"):
            outlet.changes(1, "")


def test_a_clone_does_not_write_through_a_foreign_table(postgres):
    remote = postgres.create("CREATE TABLE t (n int)")
    options = f"host '127.0.0.1', port '{postgres.port}', dbname '{remote.rpartition('/')[2]}'"
    script = f"""
        CREATE EXTENSION postgres_fdw;
        CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw OPTIONS ({options});
        CREATE USER MAPPING FOR postgres SERVER far OPTIONS (password '{PASSWORD}');
        CREATE FOREIGN TABLE t (n int) SERVER far; CREATE TABLE own (n int); INSERT INTO t VALUES (1)
    """
    with closing(postgres_seed(postgres, script)) as linked:
        for statement in ("INSERT INTO t VALUES (2)", "DELETE FROM t", "TRUNCATE t"):
            with pytest.raises(Exception, match=r"foreign table|not a table"):
                run(linked.open(), statement)
    assert postgres.execute("SELECT n FROM t", remote) == [(1,)]
