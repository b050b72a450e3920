from contextlib import closing, suppress

import apsw
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox import ToolError
from tests.state.seeds import run, seed_of

TABLES = ("p", "c")
VALUES = st.sampled_from(["NULL", "1", "2", "3", "2.0", "2.5", "'a'", "'A'", "'2'", "x'00'"])
KEYS = st.sampled_from(["1", "2", "3", "4", "'a'", "'A'", "NULL"])
SHAPES = [
    "(k INTEGER PRIMARY KEY, {})",
    "(k INTEGER PRIMARY KEY AUTOINCREMENT, {})",
    "(k TEXT PRIMARY KEY, {})",
    "(k TEXT COLLATE NOCASE PRIMARY KEY, {}) WITHOUT ROWID",
    "(k REAL UNIQUE, {}, PRIMARY KEY (b, k)) WITHOUT ROWID",
    "(k UNIQUE, {}, PRIMARY KEY (k, b))",
    "(k UNIQUE, {})",
]
COMPUTED = ["", "v AS (a || 'v'), ", "s REAL AS (length(a)) STORED, "]
LINKS = [
    "",
    "REFERENCES p (k) ON DELETE CASCADE ON UPDATE CASCADE",
    "REFERENCES p (k) ON DELETE SET NULL",
    "REFERENCES p (k) DEFERRABLE INITIALLY DEFERRED",
]
EXTRAS = [
    "CREATE TRIGGER one AFTER UPDATE ON p BEGIN UPDATE c SET b = NEW.b WHERE k = OLD.k; END;",
    "CREATE TRIGGER two BEFORE INSERT ON c BEGIN DELETE FROM p WHERE b = NEW.b; END;",
    "CREATE VIRTUAL TABLE f USING fts5 (a);"
    "CREATE TRIGGER three AFTER INSERT ON p BEGIN INSERT INTO f VALUES (NEW.k); END;",
    "ALTER TABLE p ADD late REAL DEFAULT 5;",
    "ALTER TABLE c ADD later TEXT DEFAULT 5;",
]


@st.composite
def scripts(draw):
    script = ""
    for table in TABLES:
        kind = draw(st.sampled_from(["", "TEXT", "REAL", "INTEGER", "NUMERIC", "UNIQUE"]))
        link = draw(st.sampled_from(LINKS)) if table == "c" else ""
        columns = f"{draw(st.sampled_from(COMPUTED))}a {kind} {link}, b"
        script += f"CREATE TABLE {table} {draw(st.sampled_from(SHAPES)).format(columns)};"
        script += f"INSERT INTO {table} (k, a, b) VALUES (1, 1, 1), (2, 2, 'a');"
    return script + "".join(draw(st.lists(st.sampled_from(EXTRAS), unique=True)))


@st.composite
def statements(draw):
    table, key, value = draw(st.sampled_from(TABLES)), draw(KEYS), draw(VALUES)
    conflict = draw(
        st.sampled_from(["", "", "OR REPLACE", "OR REPLACE", "OR IGNORE", "OR FAIL", "OR ROLLBACK"])
    )
    where = draw(st.sampled_from(["", f"WHERE k IS {draw(KEYS)}"]))
    insert = f"INSERT {conflict} INTO {table} (k, a, b) VALUES ({key}, {value}, {draw(VALUES)})"
    options = [
        *[insert] * 3,
        f"{insert} ON CONFLICT DO UPDATE SET b = {value}",
        f"UPDATE {conflict} {table} SET {draw(st.sampled_from('ab'))} = {value} {where}",
        f"UPDATE {conflict} {table} SET k = {key} {where}",
        f"UPDATE {conflict} {table} SET k = 3 - k",
        f"DELETE FROM {table} {where}",
        *("SAVEPOINT s", "ROLLBACK TO s", "RELEASE s"),
    ]
    return draw(st.sampled_from(options))


def everything(db, script, schema):
    """Every row by its key, read with no help from the journal."""
    rows = {}
    for name, table in schema.items():
        definition = script.split(f" TABLE {name} ")[1].split(";")[0]
        rowid = "NULL" if "WITHOUT ROWID" in definition else "rowid"
        for row in db.query(f"SELECT {rowid} AS hidden, * FROM {name}"):
            hidden, key = row.pop("hidden"), tuple(row[column] for column in table.key)
            rows[name, key if key and None not in key else (*key, hidden)] = row
    return rows


@settings(max_examples=250, derandomize=True, deadline=None)
@given(scripts(), st.lists(st.lists(statements(), min_size=1, max_size=6), min_size=1, max_size=5))
def test_the_journal_equals_a_full_diff(tmp_path_factory, script, calls):
    seed = seed_of(tmp_path_factory.getbasetemp(), script)
    store = seed.open()

    def state():
        return store.transact(lambda db: everything(db, script, seed.schema), 0)[0]

    for number, call in enumerate(calls, 1):

        def stubborn(db, call=call):
            for statement in call:
                with suppress(apsw.Error):
                    db.query(statement)

        before, changes = state(), []
        with suppress(ToolError):
            changes = store.transact(stubborn, number)[1]
        after = state()
        differing = [row for row in before | after if before.get(row) != after.get(row)]
        net = {}
        for c in changes:
            # Only a number that was handed out again comes twice: as a delete, and then as an insert.
            first = net.get((c.table, c.key))
            assert first is None or (first[1] is None and c.before is None)
            assert c.before != c.after
            net[c.table, c.key] = (first[0] if first else c.before, c.after, c.call)
        assert {row: sides for row, sides in net.items() if sides[0] != sides[1]} == {
            row: (before.get(row), after.get(row), number) for row in differing
        }


@settings(max_examples=100, derandomize=True, deadline=None)
@given(scripts(), st.lists(statements(), min_size=2, max_size=10))
def test_walking_a_journal_shows_the_state_before_each_call(tmp_path_factory, script, calls):
    seed = seed_of(tmp_path_factory.getbasetemp(), script)
    store, journal, before = seed.open(), [], {}
    for number, statement in enumerate(calls, 1):
        before[number] = store.transact(lambda db: everything(db, script, seed.schema), 0)[0]
        with suppress(ToolError, apsw.Error):
            journal += run(store, statement, call=number)[1]
    for change, db in seed.walk(journal):
        if change.call in before:
            assert everything(db, script, seed.schema) == before.pop(change.call)


def test_a_changed_key_is_a_delete_and_an_insert(tmp_path):
    store = seed_of(tmp_path, "CREATE TABLE t (k TEXT PRIMARY KEY); INSERT INTO t VALUES ('a')").open()
    changes = run(store, "UPDATE t SET k = 'b'")[1]
    assert [(c.key, c.before, c.after) for c in changes] == [
        (("a",), {"k": "a"}, None),
        (("b",), None, {"k": "b"}),
    ]


def test_changes_come_in_the_order_written_and_net(tmp_path):
    store = seed_of(tmp_path, "CREATE TABLE a (x); CREATE TABLE b (x)").open()
    inserts = [f"INSERT INTO {table} VALUES ({x})" for x, table in enumerate("baba")]
    changes = run(store, *inserts, "DELETE FROM a WHERE x = 3", "UPDATE b SET x = 9 WHERE x = 0")[1]
    assert [(c.table, c.after["x"]) for c in changes] == [("b", 9), ("a", 1), ("b", 2)]


@pytest.mark.parametrize(
    ("module", "values", "search"),
    [
        ("fts5 (x)", "('red kettle')", "v MATCH 'kettle'"),
        ("fts4 (x)", "('red kettle')", "v MATCH 'kettle'"),
        ("rtree (id, low, high)", "(1, 2, 3)", "low < 5"),
    ],
)
def test_a_virtual_tables_rows_are_journalled_and_walked(tmp_path, module, values, search):
    seed = seed_of(tmp_path, f"CREATE VIRTUAL TABLE v USING {module}; INSERT INTO v VALUES {values}")
    [(key, row)], store = seed.find("v", {}, 9), seed.open()
    column = list(row)[-1]
    journal = run(store, f"UPDATE v SET {column} = 7")[1] + run(store, "DELETE FROM v", call=2)[1]
    journal += run(store, f"INSERT INTO v VALUES {values}", call=3)[1]
    changed = row | {column: 7}
    assert [(c.table, c.key, c.before, c.after) for c in journal] == [
        ("v", key, *sides) for sides in ((row, changed), (changed, None), (None, row))
    ]
    assert len(run(store, f"SELECT * FROM v WHERE {search}")[0]) == 1
    assert [db.query("SELECT * FROM v") for _, db in seed.walk(journal)] == [[row], [changed], []]
    with closing(seed.expose(needed=True)) as outlet:
        outlet.show(seed, keep_sessions=False)
        with closing(apsw.Connection(outlet.address)) as server:
            server.execute("DELETE FROM v")
        assert [(c.before, c.after) for c in outlet.last_changes(1)] == [(row, None)]


def test_a_full_text_index_of_another_table_is_no_table(tmp_path):
    script = """CREATE TABLE t (x); CREATE VIRTUAL TABLE v USING fts5 (x, content = t);
        CREATE TRIGGER s AFTER INSERT ON t BEGIN INSERT INTO v (rowid, x) VALUES (NEW.rowid, NEW.x); END"""
    store = seed_of(tmp_path, script).open()
    assert [change.table for change in run(store, "INSERT INTO t VALUES ('kettle')")[1]] == ["t"]
    assert run(store, "SELECT x FROM v('kettle')")[0] == [{"x": "kettle"}]


def test_sqlites_own_counters_move_only_by_themselves(tmp_path):
    store = seed_of(tmp_path, "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT)").open()
    run(store, "INSERT INTO t DEFAULT VALUES")
    for statement in ("UPDATE SQLITE_SEQUENCE SET seq = 9", "DELETE FROM sqlite_sequence"):
        with pytest.raises(PermissionError):
            run(store, statement)


@pytest.mark.parametrize(
    ("statements", "sides"),
    [
        (["DELETE FROM t", "INSERT INTO t (x) VALUES ('b')"], [("a", None), (None, "b")]),
        (["REPLACE INTO t VALUES (1, 'b')"], [("a", "b")]),
        (["REPLACE INTO t VALUES (1, 'c')", "REPLACE INTO t VALUES (1, 'b')"], [("a", "b")]),
        (["SAVEPOINT s", "DELETE FROM t", "INSERT INTO t (x) VALUES ('b')", "ROLLBACK TO s"], []),
    ],
)
def test_a_number_that_is_handed_out_again_belongs_to_another_row(tmp_path, statements, sides):
    seed = seed_of(tmp_path, "CREATE TABLE t (id INTEGER PRIMARY KEY, x); INSERT INTO t VALUES (1, 'a')")
    changes = run(seed.open(), *statements)[1]
    assert [(c.before and c.before["x"], c.after and c.after["x"]) for c in changes] == sides
