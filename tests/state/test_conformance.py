"""What every backend must do alike."""

from collections import Counter
from contextlib import ExitStack

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statebox.state.backend import RowError
from tests.state.backends import BACKENDS, Backend

TABLES = """
CREATE TABLE parents (id {serial} PRIMARY KEY, code TEXT UNIQUE, n INTEGER CHECK (n < 4), at {instant});
CREATE TABLE children (name TEXT, slot INTEGER, n INTEGER,
    parent INTEGER REFERENCES parents (id) ON DELETE CASCADE ON UPDATE CASCADE, PRIMARY KEY (name, slot));
CREATE TABLE notes (code TEXT, n INTEGER);
INSERT INTO parents (code, n, at) VALUES ('a', 1, NULL), ('b', 2, NULL);
INSERT INTO children VALUES ('a', 1, 1, 1), ('a', 2, 2, 1), ('b', 1, NULL, 2);
INSERT INTO notes VALUES ('a', 1), ('a', 1), (NULL, NULL);
"""
REACTION = """
    INSERT INTO notes VALUES (NEW.code, NEW.n); UPDATE children SET n = NEW.n WHERE parent = NEW.id;
    UPDATE notes SET n = 0 WHERE n = 3;
"""
SCRIPTS = {
    "sqlite": TABLES.format(serial="INTEGER", instant="TEXT DEFAULT CURRENT_TIMESTAMP")
    + f"CREATE TRIGGER react AFTER UPDATE OF n ON parents BEGIN {REACTION} END;",
    "postgres": TABLES.format(serial="serial", instant="timestamp DEFAULT CURRENT_TIMESTAMP")
    + f"CREATE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {REACTION} RETURN NULL; END $$;"
    + "CREATE TRIGGER react AFTER UPDATE OF n ON parents FOR EACH ROW EXECUTE FUNCTION react();",
}
COLUMNS = {"parents": "id, code, n", "children": "name, slot, n, parent", "notes": "code, n"}
TEXTS = st.sampled_from(["'a'", "'b'", "''", "NULL", """'"(c), \\ ''é'"""])
NUMBERS = st.sampled_from(["1", "2", "3", "4", "NULL"])


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request, tmp_path_factory):
    with Backend(request.param, request, tmp_path_factory.mktemp("seed"), SCRIPTS) as made:
        yield made


@st.composite
def statements(draw):
    text, number, slot = draw(TEXTS), draw(NUMBERS), draw(st.integers(1, 3))
    table = draw(st.sampled_from(list(COLUMNS)))
    where = draw(st.sampled_from(["", f"WHERE n = {draw(NUMBERS)}"]))
    options = [
        f"INSERT INTO parents (code, n) VALUES ({text}, {number})",
        f"INSERT INTO parents (code, n) VALUES ({text}, 1) ON CONFLICT (code) DO UPDATE SET n = {number}",
        f"INSERT INTO children VALUES ('c', {slot}, {number}, {draw(NUMBERS)})",
        f"INSERT INTO notes VALUES ({text}, {number})",
        *[f"UPDATE {table} SET n = {number} {where}"] * 2,
        f"UPDATE {table} SET n = n + 1",
        f"UPDATE parents SET code = {text} WHERE id = {slot}",
        f"UPDATE parents SET id = id + 10 {where}",
        f"UPDATE children SET slot = {slot} {where}",
        f"DELETE FROM {table} {where}",
    ]
    return draw(st.sampled_from(options))


CALLS = st.lists(st.tuples(st.lists(statements(), min_size=1, max_size=4), st.integers(0, 5)), max_size=5)


def everything(read):
    """Every row, with no help from the journal."""
    return Counter(
        (table, *row.values())
        for table, names in COLUMNS.items()
        for row in read(f"SELECT {names} FROM {table}")
    )


def counted(changes, side):
    rows = [(change.table, getattr(change, side)) for change in changes]
    return Counter((table, *(row[c] for c in COLUMNS[table].split(", "))) for table, row in rows if row)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(CALLS)
def test_the_journal_equals_a_full_diff_and_leaves_nothing_behind(backend, calls):
    rows = {(table, key): row for table in COLUMNS for key, row in backend.seed.find(table, {}, 100)}
    journal, states = [], {}
    with backend.trial() as trial:
        state = everything(trial.read)
        assert state.total() == len(rows) == 8
        for number, (call, luck) in enumerate(calls, 1):
            states[number] = state
            changes = trial.call(*call, number=number, fails=luck == 5)
            state = everything(trial.read)
            assert states[number] + counted(changes, "after") == state + counted(changes, "before")
            assert len({(change.table, change.key) for change in changes}) == len(changes)
            for change in changes:
                assert change.before == rows.get((change.table, change.key)) != change.after
                rows[change.table, change.key] = change.after
            journal += changes
        assert trial.missed() == []
    for change, db in backend.seed.walk(journal):
        if change.call in states:
            assert everything(db.query) == states.pop(change.call)


def test_trials_at_once_see_the_seed_and_their_own_rows(backend):
    with ExitStack() as stack:
        trials = [stack.enter_context(backend.trial()) for _ in range(3)]
        for number, trial in enumerate(trials):
            trial.call(f"INSERT INTO parents (code) VALUES ('marker {number}')")
        for number, trial in enumerate(trials):
            rows = trial.read("SELECT id, code FROM parents ORDER BY id")
            assert [tuple(row.values()) for row in rows] == [(1, "a"), (2, "b"), (3, f"marker {number}")]


def test_the_schema_reads_alike(backend):
    shapes = {name: (t.key, set(t.generated), dict(t.references)) for name, t in backend.seed.schema.items()}
    assert shapes == {
        "parents": (("id",), {"id"}, {}),
        "children": (("name", "slot"), set(), {"parent": ("parents", "id")}),
        "notes": ((), set(), {}),
    }


def test_a_default_reads_the_stopped_clock(backend):
    with backend.trial() as trial:
        (change,) = trial.call("INSERT INTO parents (code) VALUES ('c')")
    assert change.after == {"id": 3, "code": "c", "n": None, "at": "2026-03-02 09:00:00"}


def test_a_row_with_no_key_keeps_its_identity_through_updates(backend):
    ((key, _),) = backend.seed.find("notes", {"code": None}, 2)
    with backend.trial() as trial:
        (first,) = trial.call(
            "UPDATE notes SET n = 5 WHERE code IS NULL", "UPDATE notes SET n = 6 WHERE n = 5"
        )
        (second,) = trial.call("DELETE FROM notes WHERE n = 6")
    assert (first.key, first.after["n"], second.key, second.after) == (key, 6, key, None)


def test_given_rows_are_upserted_in_any_order_and_move_the_numbering_on(backend):
    child = {"name": "z", "slot": 1, "parent": 7}
    start = backend.seed.with_rows(
        [("children", child), ("parents", {"id": 7}), ("parents", {"id": 1, "n": 2})]
    )
    assert start.find("parents", {"id": 1}, 1)[0][1]["code"] == "a"
    for snapshot, notes, next_id in ((start, 4, 8), (backend.seed, 3, 3), (start, 4, 8)):
        with backend.trial(snapshot) as trial:
            assert len(trial.read("SELECT * FROM notes")) == notes
            assert [c.key for c in trial.call("INSERT INTO parents (code) VALUES ('new')")] == [(next_id,)]


@pytest.mark.parametrize(
    "row",
    [("children", {"name": "z", "slot": 1, "parent": 9}), ("parents", {"n": 9}), ("children", {"n": 1})],
)
def test_a_refused_row_is_named(backend, row):
    with pytest.raises(RowError) as refusal:
        backend.seed.with_rows([("notes", {"n": 1}), row])
    assert refusal.value.index == 1


def test_a_rule_reads_through_a_swap_of_unique_values_and_cannot_write(backend):
    swap = [
        f"UPDATE parents SET code = '{code}' WHERE id = {id}" for id, code in ((1, "x"), (2, "a"), (1, "b"))
    ]
    with backend.trial() as trial:
        journal = trial.call(*swap) + trial.call("DELETE FROM notes WHERE n IS NULL", number=2)
    for _, db in backend.seed.walk(journal):
        with pytest.raises(Exception, match=r"read-?only"):
            db.query("DELETE FROM notes")
        codes = db.query("SELECT code FROM parents ORDER BY id")
    assert codes == [{"code": "b"}, {"code": "a"}]
