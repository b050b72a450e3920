from contextlib import closing, suppress

import apsw
import pytest

from statebox import InputError, ToolError
from statebox.state.sqlite.pages import Pages
from statebox.state.sqlite.seed import load_seed
from tests.state.seeds import NOW, run, seed_of

ONE_ROW = "CREATE TABLE t (id INTEGER PRIMARY KEY, x); INSERT INTO t VALUES (1, 'seed');"
COUNT = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"


def values(store):
    return [row["x"] for row in run(store, "SELECT x FROM t")[0]]


def test_each_trial_sees_the_seed_and_its_own_rows(tmp_path):
    seed = seed_of(tmp_path, ONE_ROW)
    stores = [seed.open() for _ in range(20)]
    for marker, store in enumerate(stores):
        run(store, f"INSERT INTO t (x) VALUES ({marker})")
    assert [values(store) for store in stores] == [["seed", marker] for marker in range(20)]
    assert values(seed.open()) == ["seed"]


def test_the_clock_stands_still_and_luck_repeats(tmp_path):
    seed = seed_of(tmp_path, "CREATE TABLE t (x); INSERT INTO t VALUES (datetime('now'))")
    assert values(seed.open()) == ["2026-03-02 09:00:00"]
    assert run(seed.open(), "SELECT CURRENT_TIMESTAMP AS x")[0] == [{"x": "2026-03-02 09:00:00"}]
    draws = [run(seed.open(luck), "SELECT random(), hex(randomblob(8))")[0] for luck in (0, 0, 1)]
    assert draws[0] == draws[1] != draws[2]


@pytest.mark.parametrize(
    "statement",
    [
        *("COMMIT", "END", "BEGIN", "ROLLBACK", "SELECT 1; COMMIT", "DROP TABLE t", "CREATE TABLE u (x)"),
        *("CREATE TEMP TABLE u (x)", "ALTER TABLE t ADD y", "CREATE INDEX i ON t (x)", "ANALYZE", "VACUUM"),
        *("ATTACH ':memory:' AS other", "PRAGMA foreign_keys = OFF", "PRAGMA writable_schema = ON"),
        *("PRAGMA optimize", "UPDATE sqlite_schema SET sql = ''", "RELEASE nothing"),
    ],
)
def test_a_call_cannot_leave_its_transaction_or_alter_the_schema(tmp_path, statement):
    store = seed_of(tmp_path, ONE_ROW).open()
    run(store, "SELECT 1")
    with pytest.raises((PermissionError, apsw.SQLError)):
        run(store, "DELETE FROM t", statement)
    assert values(store) == ["seed"]


def test_a_tool_that_swallows_a_rollback_cannot_write_on(tmp_path):
    store = seed_of(tmp_path, ONE_ROW).open()

    def stubborn(db):
        for statement in ("INSERT OR ROLLBACK INTO t VALUES (1, 2)", "DELETE FROM t"):
            with suppress(Exception):
                db.query(statement)

    with pytest.raises(ToolError, match="rolled this call back"):
        store.transact(stubborn, 1)
    assert values(store) == ["seed"]


def test_a_handle_ends_with_its_call(tmp_path):
    store = seed_of(tmp_path, ONE_ROW).open()
    kept = store.transact(lambda db: db, 1)[0]
    with pytest.raises(RuntimeError, match="has ended"):
        store.transact(lambda db: kept.query("DELETE FROM t"), 2)


def test_a_deferred_foreign_key_refuses_the_whole_call(tmp_path):
    store = seed_of(
        tmp_path, f"{ONE_ROW} CREATE TABLE c (t REFERENCES t DEFERRABLE INITIALLY DEFERRED)"
    ).open()
    with pytest.raises(ToolError, match="FOREIGN KEY"):
        run(store, "UPDATE t SET x = 0", "INSERT INTO c VALUES (7)")
    assert len(run(store, "INSERT INTO c VALUES (7)", "INSERT INTO t VALUES (7, 'late')")[1]) == 2
    assert values(store) == ["seed", "late"]


def test_endless_writes_are_refused(tmp_path):
    store = seed_of(tmp_path, ONE_ROW).open()
    with pytest.raises(ToolError, match="at most 100,000 rows"):
        run(store, f"{COUNT} INSERT INTO t (x) SELECT i FROM n")
    assert values(store) == ["seed"]


def test_a_trial_reads_only_the_pages_that_it_needs(tmp_path, monkeypatch):
    seed = seed_of(tmp_path, f"{ONE_ROW} {COUNT} INSERT INTO t (x) SELECT i FROM n LIMIT 200000")
    reads, read = [], Pages.xRead
    monkeypatch.setattr(Pages, "xRead", lambda *arguments: reads.append(1) or read(*arguments))
    store = seed.with_rows([("t", {"id": 100_000, "x": "given"})]).open()
    (change,) = run(store, "UPDATE t SET x = 0 WHERE id = 100000")[1]
    assert change.before["x"] == "given"
    assert 0 < len(reads) < 20


def test_keys_that_the_database_makes_up(tmp_path):
    script = """
        CREATE TABLE Auto (id INTEGER PRIMARY KEY);
        CREATE TABLE token (id TEXT PRIMARY KEY DEFAULT (hex(randomblob(4))));
        CREATE TABLE detail (id INTEGER PRIMARY KEY REFERENCES AUTO);
        CREATE TABLE plain (id INT PRIMARY KEY);
        CREATE TABLE trio (a INTEGER, b DEFAULT 'eu', c DEFAULT (date('now')), PRIMARY KEY (a, b, c));
    """
    schema = seed_of(tmp_path, script).schema
    assert {name for name, table in schema.items() if table.generated} == {"Auto", "token"}
    assert schema["detail"].references == {"id": ("Auto", "id")}


@pytest.mark.parametrize("page_size", [512, 65536])
@pytest.mark.parametrize("mode", ["delete", "wal", "wal, still open"])
def test_a_sqlite_file_is_only_read(tmp_path, mode, page_size):
    path = tmp_path / "live.db"
    with closing(apsw.Connection(str(path))) as owner:
        owner.execute(f"PRAGMA page_size = {page_size}; PRAGMA auto_vacuum = FULL")
        owner.pragma("journal_mode", mode.split(",")[0])
        owner.execute(ONE_ROW)
        if "open" not in mode:
            owner.close()
        files = {file: file.read_bytes() for file in tmp_path.iterdir() if not file.name.endswith("-shm")}
        listing = set(tmp_path.iterdir())
        store = load_seed(path, NOW)[0].open()
        run(store, "INSERT INTO t (x) VALUES (zeroblob(900000))")
        run(store, "DELETE FROM t WHERE id = 2")
        run(store, "INSERT INTO t (x) VALUES ('new')")
        assert values(store) == ["seed", "new"]
        assert {file: file.read_bytes() for file in files} == files
        assert set(tmp_path.iterdir()) == listing


def test_a_dump_loads(tmp_path):
    script = """PRAGMA foreign_keys=OFF; PRAGMA journal_mode=WAL;
        BEGIN TRANSACTION; -- it's a dump; really
        CREATE TABLE t (x); /* a; b */
        CREATE TRIGGER twice AFTER INSERT ON t BEGIN SELECT 1; UPDATE t SET x = x || x; END;
        INSERT INTO t VALUES ('a;''--'); COMMIT; VACUUM; -- the end"""
    assert values(seed_of(tmp_path, script).open()) == ["a;'--a;'--"]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("CREATE TABLE t (x);\n\n-- é\nCREATE TABLE u (\n  x,,\n  y);", "seed.sql:5: near"),
        (
            "CREATE TABLE t (x UNIQUE);\nINSERT INTO t VALUES (1);\nINSERT INTO t VALUES (1);",
            "seed.sql:3: UNIQUE",
        ),
        ("CREATE TABLE t (x);\nINSERT INTO t VALUES ('open);", "seed.sql:2: unrecognized token"),
        ("CREATE TABLE t (x);\nATTACH ':memory:' AS other;", "seed.sql:2: a script cannot open other files"),
        ("-- nothing", "has no tables"),
        (
            "--\n-- PostgreSQL database dump\n--\nSET statement_timeout = 0;",
            "is for Postgres.*give that one's URL",
        ),
    ],
)
def test_a_broken_script_names_its_line(tmp_path, script, message):
    with pytest.raises(InputError, match=message):
        seed_of(tmp_path, script)


@pytest.mark.parametrize(
    "content", [b"", b"id,x\n1,2\n", b"SQLite format 3\0", b"SQLite format 3\0" + b"\1" * 5000]
)
def test_a_file_that_is_no_database_is_refused(tmp_path, content):
    (tmp_path / "bad.db").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.db"):
        load_seed(tmp_path / "bad.db", NOW)
