"""What ordinary Postgres tools and triggers do: locks, notifications, deferred checks, temporary tables."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from statebox import StateboxError
from tests.gating.shops import TICKET, call
from tests.gating.test_postgres import ANY_SQL
from tests.shop import shop_with

MOVE = "UPDATE orders SET address = 'x' WHERE id = 'A-17'"
ADVISORY_LOCKS = """SELECT 1 FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE locktype = 'advisory' AND datname = current_database()"""
WAITING = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"


def trigger(body):
    return f"""CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NULL; END $$;
        CREATE TRIGGER t AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION f()"""


@pytest.fixture
def gate(pg, tmp_path):
    return pg.gate(shop_with(tmp_path, tools=ANY_SQL))


@pytest.mark.parametrize(
    "lock",
    ["SELECT 1 FROM tickets WHERE id = 1 FOR UPDATE", "SELECT pg_advisory_xact_lock(1)", "CALL hold()"],
)
def test_a_tool_that_waited_for_a_lock_sees_what_its_holder_wrote(pg, tmp_path, lock):
    import psycopg

    tools = f"""
        @tool
        def refund_once(db: Database) -> None:
            db.query("{lock}")
            if db.query("SELECT 1 FROM refunds"):
                raise ToolError("it is paid already")
            refund(db, 1, 100)
    """
    pg.run(TICKET)
    if "hold" in lock:
        pg.run("CREATE PROCEDURE hold() LANGUAGE sql AS 'SELECT FROM tickets FOR NO KEY UPDATE'")
    gate = pg.gate(shop_with(tmp_path, tools=tools))
    draft = gate.propose([call("refund_once")])
    with ThreadPoolExecutor() as pool, psycopg.connect(pg.address) as application:
        application.execute(f"{lock}; INSERT INTO refunds (ticket_id, amount_cents) VALUES (1, 100)")
        approval = pool.submit(gate.approve, draft.id, by="ann")
        while not (approval.done() or pg.rows(WAITING)):
            time.sleep(0.01)
    assert (approval.result().status, len(pg.rows("SELECT * FROM refunds"))) == ("stale", 1)
    pg.run("DELETE FROM refunds")
    assert gate.approve(gate.propose([call("refund_once")]).id, by="ann").status == "committed"


def test_a_call_that_fails_keeps_no_advisory_lock(pg, gate):
    assert gate.propose([call("sql", text="SELECT pg_advisory_lock(1); SELECT 1 / 0")]).status == "refused"
    assert pg.rows(ADVISORY_LOCKS) == []
    with pytest.raises(StateboxError, match="disk_full"):
        gate.propose([call("sql", text="SELECT pg_advisory_lock(1); DO $$ BEGIN RAISE disk_full; END $$")])
    assert pg.rows(ADVISORY_LOCKS) == []


def test_a_triggers_notification_is_sent_once_and_only_at_the_commit(pg, gate):
    import psycopg

    pg.run(
        trigger("SET LOCAL work_mem = '8MB'; PERFORM pg_advisory_xact_lock(1), pg_notify('moves', NEW.id)")
    )
    heard = []
    with psycopg.connect(pg.address, autocommit=True) as listener:
        listener.add_notify_handler(lambda note: heard.append(note.payload))
        listener.execute("LISTEN moves")
        draft = gate.propose([call("sql", text=f"{MOVE}; NOTIFY moves, 'tool'")])
        listener.execute("NOTIFY moves, 'drafted'")
        assert gate.approve(draft.id, by="ann").status == "committed"
        listener.execute("NOTIFY moves, 'end'")
    assert heard == ["drafted", "A-17", "tool", "end"]


def test_a_temporary_table_is_refused_by_name_and_spoils_no_later_draft(pg, gate):
    scratch = "CREATE TEMP TABLE scratch ON COMMIT DROP AS SELECT 1"
    pg.run(trigger(scratch))
    for text in (MOVE, scratch):
        assert "temporary table" in gate.propose([call("sql", text=text)]).reasons[0]
    assert gate.approve(gate.propose([call("sql", text=TICKET)]).id, by="ann").status == "committed"


def test_each_call_starts_with_its_constraints_as_declared_though_they_share_a_name(pg, gate):
    pg.run("""CREATE TABLE a (id int PRIMARY KEY);
        CREATE TABLE late (id int CONSTRAINT parent REFERENCES a INITIALLY DEFERRED);
        CREATE TABLE strict (id int CONSTRAINT parent REFERENCES a);
        CREATE TABLE prompt (id int REFERENCES a DEFERRABLE)""")

    def child_first(table, id):
        return call("sql", text=f"INSERT INTO {table} VALUES ({id}); INSERT INTO a VALUES ({id})")

    assert gate.propose([child_first("late", 1), child_first("late", 2)]).status == "held"
    for table in ("strict", "prompt"):
        assert "foreign key" in gate.propose([child_first("late", 1), child_first(table, 2)]).reasons[0]
