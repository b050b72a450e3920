from contextlib import closing

import apsw
import pytest

import statebox
from statebox.suites.load import load_suite
from tests.postgres_server import PASSWORD


def database_at(path, script):
    with closing(apsw.Connection(str(path))) as db:
        db.execute(script).fetchall()
    return path


def assert_works(root):
    assert not statebox.check(root).problems
    assert statebox.run(root, agent="reference", n=1, out=root / "run.db", workers=1).complete
    assert statebox.report(root / "run.db").dependable == len(load_suite(root).tasks)


def test_a_suite_from_nothing_works(tmp_path):
    files = statebox.init(tmp_path / "new" / "gym")
    assert set(files) == {path for path in tmp_path.rglob("*") if path.is_file()}
    assert_works(tmp_path / "new" / "gym")


@pytest.mark.parametrize(
    ("script", "tool"),
    [
        (
            "PRAGMA journal_mode = WAL;"
            "CREATE TABLE t (id INTEGER PRIMARY KEY, mail UNIQUE, state CHECK (state < 3));"
            "INSERT INTO t VALUES (1, 'a', 1), (2, 'b', 1)",
            "set_t_state",
        ),
        (
            '''CREATE TABLE "Order ""X""" ("class" TEXT, db INT, "größe: \\" REAL, PRIMARY KEY ("class", db));
            INSERT INTO "Order ""X""" VALUES ('007', 1, 2.5)''',
            "set_order_x_gr_e",
        ),
        ("CREATE TABLE empty (id INTEGER PRIMARY KEY, name TEXT NOT NULL, price REAL)", "add_empty"),
        ("CREATE TABLE log (line); INSERT INTO log VALUES ('a')", "add_log"),
        ("CREATE TABLE strict (x CHECK (x = 'only'))", "count_strict"),
        (
            "CREATE TABLE t (id INTEGER PRIMARY KEY, x); INSERT INTO t VALUES (1, 1);"
            "PRAGMA writable_schema = ON;"
            "INSERT INTO sqlite_schema VALUES"
            "('table', 'v', 'v', 0, 'CREATE VIRTUAL TABLE v USING absent (x)')",
            "set_t_x",
        ),
    ],
)
def test_a_suite_from_the_users_database_works(tmp_path, script, tool):
    database = database_at(tmp_path / "mine.db", script)
    before = database.read_bytes()
    statebox.init(tmp_path / "suite", database)
    assert database.read_bytes() == before
    database.unlink()
    assert load_suite(tmp_path / "suite").tasks["sample"].tools[-1].name == tool
    assert_works(tmp_path / "suite")


def test_a_database_inside_the_folder_is_used_where_it_is(tmp_path):
    database = database_at(tmp_path / "mine.db", "CREATE TABLE t (x)")
    assert database not in statebox.init(tmp_path, database)
    assert_works(tmp_path)


@pytest.mark.parametrize("name", ["world.yml", "tools.py", "tasks"])
def test_nothing_is_overwritten_or_left_behind(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(statebox.InputError, match=name):
        statebox.init(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


def test_a_bad_database_writes_nothing(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b")
    for name, message in (("rows.csv", "not a SQLite file"), ("absent.db", "not a file")):
        with pytest.raises(statebox.InputError, match=message):
            statebox.init(tmp_path / "suite", tmp_path / name)
    assert not (tmp_path / "suite").exists()


def test_the_sample_leaves_logs_alone_and_ignores_those_that_triggers_fill(tmp_path):
    script = """
        CREATE TABLE audit_log (id INTEGER PRIMARY KEY, line TEXT, token DEFAULT (random()));
        CREATE TABLE log_requests (id INTEGER PRIMARY KEY, topic TEXT);
        CREATE TABLE orders (id INTEGER PRIMARY KEY, status TEXT);
        CREATE TRIGGER note AFTER UPDATE ON orders BEGIN INSERT INTO audit_log (line) VALUES ('moved'); END;
        INSERT INTO orders VALUES (1, 'open'); UPDATE orders SET status = 'paid';
    """
    statebox.init(tmp_path / "suite", database_at(tmp_path / "mine.db", script))
    assert "ignore:\n  - audit_log\n#" in (tmp_path / "suite/world.yaml").read_text()
    assert "update: orders" in (tmp_path / "suite/tasks/sample.yaml").read_text()


def test_json_and_random_ids_on_postgres(tmp_path, postgres, monkeypatch):
    script = """
        CREATE TABLE people (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), name text, prefs jsonb);
        INSERT INTO people (name, prefs) VALUES ('A', '{"a": 1}'), ('B', '[]');
    """
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    statebox.init(tmp_path, postgres.create(script))
    with (tmp_path / "tools.py").open("a") as file:
        file.write(
            "@tool\ndef add(db): db.query('INSERT INTO people DEFAULT VALUES')\n"
            "@tool\ndef prefer(db, id: str, prefs: dict):\n"
            "    db.query('UPDATE people SET prefs = :prefs WHERE id = :id', id=id, prefs=prefs)\n"
        )
    steps = ["add", "prefer: {id: {new: people.id}, prefs: {mail: '01'}}"]
    assert (
        """prefs: {equals: {mail: "01"}}""" in statebox.record(tmp_path, "b", steps, opens="Hi").read_text()
    )
    assert not statebox.check(tmp_path).problems
