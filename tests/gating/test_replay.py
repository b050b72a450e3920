"""What may differ between a draft and its commit: generated keys and the clock, and nothing else."""

import json
import time

import pytest

from tests.gating.shops import TICKET, call, ticket_with_refund
from tests.shop import shop_with

OTHER_TICKET = "INSERT INTO tickets (order_id, summary) VALUES ('B-20', 'Not ours');"
REFUNDED = "SELECT order_id, status, amount_cents FROM refunds r JOIN tickets t ON t.id = r.ticket_id"


def test_a_moved_key_follows_into_later_calls_and_an_equal_amount_does_not(shop):
    gate = shop.gate()
    draft = gate.propose(ticket_with_refund(1, cents=1))
    shop.run(OTHER_TICKET)
    assert gate.approve(draft.id, by="ann").status == "committed"
    assert shop.rows(REFUNDED) == [("A-17", "solved", 1)]
    assert shop.rows("SELECT status FROM tickets WHERE order_id = 'B-20'") == [("open",)]


def test_a_reference_that_stays_put_while_its_row_moves_is_stale(shop, tmp_path):
    tools = """
        @tool
        def careless(db: Database) -> None:
            open_ticket(db, "A-17", "Damaged")
            db.query("INSERT INTO refunds (ticket_id, amount_cents) SELECT min(id), 5 FROM tickets")
    """
    gate = shop.gate(shop_with(tmp_path, tools=tools))
    draft = gate.propose([call("careless")])
    theirs = "INSERT INTO tickets (id, order_id, summary) {} VALUES (1, 'B-20', 'Theirs')"
    shop.run(theirs.format(""), theirs.format("OVERRIDING SYSTEM VALUE"))
    assert (gate.approve(draft.id, by="ann").status, shop.rows("SELECT * FROM refunds")) == ("stale", [])


def test_a_full_text_table_is_part_of_the_draft(lite, tmp_path):
    lite.run("CREATE VIRTUAL TABLE notes USING fts5 (body); INSERT INTO notes VALUES ('old')")
    tools = """
        @tool
        def note(db: Database, body: str) -> None:
            db.query("UPDATE notes SET body = :body", body=body)
    """
    gate = lite.gate(shop_with(tmp_path, tools=tools))
    draft = gate.propose([call("note", body="one"), call("note", body="two")])
    assert [(c.before["body"], c.after["body"]) for c in draft.changes] == [("old", "one"), ("one", "two")]
    assert (draft.status, gate.approve(draft.id, by="ann").status) == ("held", "committed")
    assert lite.rows("SELECT * FROM notes('two')") == [("two",)]


def test_a_key_that_is_handed_out_again_is_not_taken_for_its_old_row(lite):
    lite.run(TICKET)
    gate = lite.gate()
    draft = gate.propose(ticket_with_refund(1, order="B-20")[:2])
    lite.run("DELETE FROM tickets")
    assert "would refer to another row" in str(gate.approve(draft.id, by="ann"))


def test_keys_that_move_between_an_agents_calls_keep_working(shop, tmp_path):
    tools = """
        @tool
        def pay(db: Database, case: int, cents: int) -> dict:
            return refund(db, case, cents)

        @tool
        def get_refund(db: Database, id: int) -> dict:
            return only(db.query("SELECT * FROM refunds WHERE id = :id", id=id), "refund")
    """
    gate = shop.gate(shop_with(tmp_path, tools=tools))
    ticket = json.loads(gate.call("c", "open_ticket", {"order_id": "A-17", "summary": "Late"}).result)["id"]
    shop.run(OTHER_TICKET)
    paid = gate.call("c", "pay", {"case": ticket, "cents": ticket})
    assert "provisional" in paid.notice
    row = json.loads(paid.result)
    assert json.loads(gate.call("c", "get_refund", {"id": row["id"]}).result)["amount_cents"] == ticket
    assert not gate.call("c", "set_ticket_status", {"ticket_id": row["ticket_id"], "status": "hold"}).is_error
    shop.run(OTHER_TICKET)
    assert gate.approve(gate.submit("c").id, by="ann").status == "committed"
    assert shop.rows(REFUNDED) == [("A-17", "hold", ticket)]


@pytest.mark.parametrize(("parameter", "status"), [("ticket_id", "committed"), ("record_id", "stale")])
def test_a_key_stored_without_a_foreign_key_never_points_at_another_row(shop, tmp_path, parameter, status):
    shop.run("CREATE TABLE links (record_id integer)")
    tools = f"""
        @tool
        def link(db: Database, {parameter}: int) -> None:
            db.query("INSERT INTO links VALUES (:id)", id={parameter})
    """
    gate = shop.gate(shop_with(tmp_path, tools=tools))
    draft = gate.propose(
        [call("open_ticket", order_id="A-17", summary="Late"), call("link", **{parameter: 1})]
    )
    shop.run(OTHER_TICKET)
    assert gate.approve(draft.id, by="ann").status == status
    linked = shop.rows("SELECT order_id FROM links LEFT JOIN tickets ON id = record_id")
    assert linked == ([("A-17",)] if status == "committed" else [])


STAMPS = """
    import datetime, os, secrets, time, uuid

    @tool
    def stamp(db: Database) -> str:
        now, id = datetime.datetime.now(datetime.UTC), str(uuid.uuid4())
        db.query(
            "INSERT INTO stamps SELECT :id, :now, :due, :day, :ms, :token, max(address) FROM orders",
            id=id, now=now, due=now + datetime.timedelta(30), day=now.date(), ms=int(time.time() * 1000),
            token=secrets.token_hex(),
        )
        return id

    @tool
    def unstamp(db: Database, which: str) -> dict:
        return only(db.query("UPDATE stamps SET day = NULL WHERE id = :id RETURNING id", id=which), "stamp")
"""
STAMPS_TABLE = (
    "CREATE TABLE stamps (id text PRIMARY KEY, at text, due text, day text, ms bigint, token text, copy text)"
)


def stamping(folder, ignore):
    suite = shop_with(folder, tools=STAMPS, world="generated: [stamps.id]")
    world = suite / "world.yaml"
    world.write_text(world.read_text().replace("[tickets.summary]", ignore))
    return suite


def test_clocks_made_up_keys_and_ignored_tokens_do_not_make_a_draft_stale(shop, tmp_path, time_machine):
    shop.run(STAMPS_TABLE)
    gate = shop.gate(stamping(tmp_path, "[stamps.token]"))
    first = gate.call("c", "stamp").result
    gate.call("c", "stamp")
    assert not gate.call("c", "unstamp", {"which": first}).is_error
    draft = gate.submit("c")
    time_machine.move_to(time.time() + 2 * 86400 + 1234)
    assert gate.approve(draft.id, by="ann").status == "committed"
    assert shop.rows("SELECT count(*), count(day) FROM stamps") == [(2, 1)]


def test_the_databases_own_clock_does_not_make_a_draft_stale(lite):
    gate = lite.gate()
    draft = gate.propose(ticket_with_refund(1))
    time.sleep(1.05)  # CURRENT_TIMESTAMP counts whole seconds.
    done = gate.approve(draft.id, by="ann")
    assert done.status == "committed"
    assert done.changes[0].after["opened_at"] > draft.changes[0].after["opened_at"]


@pytest.mark.parametrize(("ignore", "column"), [("[stamps.token, stamps.copy]", "copy"), ("[]", "token")])
def test_any_other_difference_is_stale_even_in_an_ignored_column(lite, tmp_path, ignore, column):
    lite.run(STAMPS_TABLE)
    gate = lite.gate(stamping(tmp_path, ignore))
    draft = gate.propose([call("stamp")])
    if column == "copy":
        lite.run("UPDATE orders SET address = '99 Elsewhere'")
    assert f".{column} is" in str(gate.approve(draft.id, by="ann"))
    assert lite.rows("SELECT * FROM stamps") == []


def test_what_a_trigger_does_is_part_of_the_draft(shop, tmp_path):
    table = "CREATE TABLE history (row_id integer, cents integer, at text);"
    note = "INSERT INTO history VALUES (NEW.id, NEW.amount_cents, CURRENT_TIMESTAMP);"
    shop.run(
        f"{TICKET} {table} CREATE TRIGGER noted AFTER INSERT ON refunds BEGIN {note} END",
        f"""{TICKET} {table} CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {note}
        RETURN NULL; END $$;
        CREATE TRIGGER noted AFTER INSERT ON refunds FOR EACH ROW EXECUTE FUNCTION f()""",
    )
    gate = shop.gate()
    drafts = [gate.propose([call("refund", ticket_id=1, amount_cents=cents)]) for cents in (5, 6)]
    assert {change.table for change in drafts[0].changes} == {"refunds", "history"}
    assert [gate.approve(draft.id, by="ann").status for draft in drafts] == ["committed"] * 2
    assert shop.rows("SELECT cents FROM history JOIN refunds ON id = row_id ORDER BY id") == [(5,), (6,)]


def test_a_virtual_column_does_not_hide_a_write_that_is_put_back(lite):
    lite.run("ALTER TABLE orders ADD COLUMN label AS (upper(address))")
    moves = [call("set_address", order_id="A-17", address=text) for text in ("x", "4 Oak Street")]
    draft = lite.gate().propose(moves)
    assert [(c.before["label"], c.after["label"]) for c in draft.changes] == [
        ("4 OAK STREET", "X"),
        ("X", "4 OAK STREET"),
    ]
