"""From a draft to a commit, on both databases."""

import json
from datetime import UTC, datetime, timedelta

import apsw
import pytest
import time_machine

from statebox import InputError
from tests.gating.shops import TICKET, call, ruled_shop, ticket_with_refund
from tests.shop import shop_with

MOVE = [call("set_address", order_id="A-17", address="9 Elm Road")]


def test_a_held_draft_writes_nothing_survives_a_restart_and_commits_once(shop):
    before = shop.business()
    with shop.gate() as gate:
        draft = gate.propose(ticket_with_refund(1), by="bot")
        assert (draft.status, gate.commit(draft.id).status) == ("held", "held")
        assert "NOT happened" in str(draft)
    assert shop.business() == before

    gate = shop.gate()
    assert [gate.approve(draft.id, by=name, note="Fine").status for name in ("ann", "bob")] == [
        "committed"
    ] * 2
    joined = "SELECT status, amount_cents FROM tickets t JOIN refunds r ON r.ticket_id = t.id"
    assert shop.rows(joined) == [("solved", 1200)]
    log = gate.log(draft.id)
    assert [(e.event, e.by) for e in log] == [("proposed", "bot"), ("approved", "ann"), ("committed", "ann")]
    last = log[-1].changes[-1]
    assert (last["before"]["status"], last["after"]["status"]) == ("open", "solved")
    assert [tuple(last["key"])] == shop.rows("SELECT id FROM tickets")


def test_an_agent_reads_its_own_writes_and_nobody_else_does(shop):
    gate = shop.gate()

    def address(conversation):
        return json.loads(gate.call(conversation, "get_order", {"order_id": "A-17"}).result)["address"]

    reply = gate.call("ours", **MOVE[0])
    assert "not happened yet" in reply.text
    assert (address("ours"), address("theirs")) == ("9 Elm Road", "4 Oak Street")
    assert gate.latest("theirs") is None
    if shop.server:  # Any lock would make these fail.
        shop.run("BEGIN; LOCK orders NOWAIT; COMMIT")
    else:
        apsw.Connection(shop.address).execute("BEGIN EXCLUSIVE; COMMIT")
    with pytest.raises(InputError, match="is open"):
        gate.approve(reply.draft, by="ann")
    assert shop.gate().submit("ours").status == "held"
    assert address("ours") == "4 Oak Street"
    gate.approve(reply.draft, by="ann")
    assert address("theirs") == "9 Elm Road"


def test_pythons_sqlite3_may_come_and_go_beside_the_gate_in_wal_mode(lite):
    lite.run("PRAGMA journal_mode = WAL")
    with lite.gate() as gate:
        for count in (1, 2, 3):
            gate.approve(gate.propose(ticket_with_refund(count)).id, by="ann")
            assert lite.rows("SELECT count(*) FROM refunds") == [(count,)]
    assert lite.rows("PRAGMA integrity_check") == [("ok",)]


def test_a_call_that_fails_or_breaks_a_rule_is_left_out_with_a_reason(shop, tmp_path):
    shop.run(TICKET)
    gate = shop.gate(ruled_shop(tmp_path))
    assert not gate.call("c", "refund", {"ticket_id": 1, "amount_cents": 5000}).is_error
    assert "only 900 cents are left" in gate.call("c", "refund", {"ticket_id": 1, "amount_cents": 901}).text
    assert "foreign key" in gate.call("c", "refund", {"ticket_id": 99, "amount_cents": 1}).text.lower()
    assert "Did you mean 'refund'" in gate.call("c", "refnd", {}).text
    assert "JSON object" in gate.call("c", "refund", [1]).text
    gate.call("c", "set_ticket_status", {"ticket_id": 1, "status": "solved"})
    assert "may not go from" in gate.call("c", "set_ticket_status", {"ticket_id": 1, "status": "open"}).text
    assert gate.approve(gate.submit("c").id, by="ann").status == "committed"
    assert shop.rows("SELECT amount_cents, status FROM refunds, tickets") == [(5000, "solved")]
    assert [event.event for event in gate.log()].count("refused call") == 2


def test_a_rule_sees_the_state_before_each_change_of_one_call(shop, tmp_path):
    shop.run(TICKET)
    tools = """
        @tool
        def twice(db: Database, cents: int) -> None:
            db.query("INSERT INTO refunds (ticket_id, amount_cents) VALUES (1, :c), (1, :c)", c=cents)
    """
    gate = shop.gate(ruled_shop(tmp_path, tools=tools))
    refused = gate.propose([call("twice", cents=2951)])
    assert (refused.status, refused.reasons) == ("refused", ("only 2949 cents are left to refund",))
    assert gate.approve(refused.id, by="ann").status == "refused"
    assert gate.approve(gate.propose([call("twice", cents=2950)]).id, by="ann").status == "committed"
    assert shop.rows("SELECT sum(amount_cents) FROM refunds") == [(5900,)]


@pytest.mark.parametrize(
    ("calls", "meanwhile", "reason"),
    [
        (MOVE, "UPDATE orders SET status = 'shipped'", 'status was "packing" and is now "shipped"'),
        (MOVE, "UPDATE orders SET address = '9 Elm Road'", "would no longer be changed"),
        ([call("refund", ticket_id=1, amount_cents=5)], "DELETE FROM tickets", "tickets"),
        (
            [call("refund", ticket_id=1, amount_cents=5900)],
            "INSERT INTO refunds (ticket_id, amount_cents) VALUES (1, 1)",
            "only 5899 cents",
        ),
    ],
)
def test_a_draft_is_stale_once_it_would_do_something_else(shop, tmp_path, calls, meanwhile, reason):
    shop.run(TICKET)
    gate = shop.gate(ruled_shop(tmp_path))
    draft = gate.propose([call("open_ticket", order_id="B-20", summary="First"), *calls])
    shop.run(meanwhile)
    before = shop.business()
    stale = gate.approve(draft.id, by="ann")
    assert (stale.status, gate.get(draft.id).status) == ("stale", "stale")
    assert reason in str(stale)
    assert shop.business() == before


def test_an_open_draft_goes_stale_too_and_the_agent_can_start_again(lite):
    gate = lite.gate()
    gate.call("c", **MOVE[0])
    lite.run("UPDATE orders SET status = 'shipped'")
    reply = gate.call("c", "get_order", {"order_id": "A-17"})
    assert reply.is_error and "stale" in reply.text
    assert gate.call("c", **MOVE[0]).draft != reply.draft
    assert gate.discard("c").status == "discarded"


def test_an_idempotency_key_makes_one_draft(shop):
    gate = shop.gate()
    first = gate.propose(MOVE, key="k")
    gate.approve(first.id, by="ann")
    assert shop.gate().propose(MOVE, key="k").id == first.id
    with pytest.raises(InputError, match="other calls"):
        gate.propose(ticket_with_refund(1), key="k")
    ticket = call("open_ticket", order_id="A-17", summary="Late")
    assert gate.call("c", **ticket, key="1").result == gate.call("c", **ticket, key="1").result
    submitted = gate.submit("c", key="s")
    assert gate.call("c", **ticket, key="1").draft == gate.submit("c", key="s").id == submitted.id
    assert (len(submitted.changes), len(gate.drafts())) == (1, 2)


def test_unknown_rejected_and_expired_drafts_are_named(shop):
    gate, before = shop.gate(), shop.business()
    assert gate.drafts() == gate.log() == []
    rejected, forgotten = gate.propose(MOVE), gate.propose(MOVE)
    gate.call("c", **MOVE[0])
    assert "Ask first" in str(gate.reject(rejected.id, by="ann", note="Ask first"))
    with time_machine.travel(datetime.now(UTC) + timedelta(days=8)):
        for id, message in (("d0", "no draft 'd0'"), (rejected.id, "rejected"), (forgotten.id, "expired")):
            with pytest.raises(InputError, match=message):
                gate.approve(id, by="ann")
        assert (len(gate.drafts("held")), len(gate.drafts("expired"))) == (0, 2)
        assert "expired" in gate.call("c", **MOVE[0]).text
        assert not gate.call("c", **MOVE[0]).is_error
    assert shop.business() == before


def test_changed_tools_or_a_changed_schema_stop_a_commit(shop, tmp_path):
    gate = shop.gate()
    draft, before = gate.propose(MOVE), shop.business()
    with pytest.raises(InputError, match="tools have changed"):
        shop.gate(shop_with(tmp_path, tools="LIMIT = 1")).approve(draft.id, by="ann")
    shop.run("ALTER TABLE refunds ADD COLUMN note text")
    with pytest.raises(InputError, match="schema has changed"):
        gate.approve(draft.id, by="ann")
    assert shop.business() == before
    assert gate.approve(gate.propose(MOVE).id, by="ann").status == "committed"


def test_a_table_made_later_is_journalled_and_the_gates_own_are_out_of_reach(shop, tmp_path):
    tools = """
        @tool
        def sql(db: Database, text: str) -> list:
            return db.query(text)
    """
    gate = shop.gate(shop_with(tmp_path, tools=tools))
    gate.prepare()
    shop.run("CREATE TABLE notes (body text); INSERT INTO notes VALUES ('a'), ('a')")
    rows = ", ".join(f"('{n}')" for n in range(130))
    draft = gate.propose([call("sql", text=f"UPDATE notes SET body = 'b'; INSERT INTO notes VALUES {rows}")])
    assert [change.after["body"] for change in draft.changes] == ["b", "b", *map(str, range(130))]
    assert gate.approve(draft.id, by="ann").status == "committed"
    for text in (f"DELETE FROM {shop.own('log')}", "COMMIT", "DROP TABLE notes", "TRUNCATE notes"):
        assert gate.propose([call("sql", text=text)]).status == "refused"
    assert shop.rows("SELECT count(*) FROM notes") == [(132,)]


def test_a_deferred_constraint_is_checked_at_the_end_of_each_call(shop, tmp_path):
    shop.run("CREATE TABLE tags (ticket_id integer REFERENCES tickets (id) DEFERRABLE INITIALLY DEFERRED)")
    tools = """
        @tool
        def tag(db: Database, mend: bool) -> None:
            db.query("INSERT INTO tags VALUES (77)")
            if mend:
                db.query("UPDATE tags SET ticket_id = NULL")
    """
    gate = shop.gate(shop_with(tmp_path, tools=tools))
    assert gate.propose([call("tag", mend=True), call("tag", mend=True)]).status == "held"
    assert "call 1, tag, failed" in str(gate.propose([call("tag", mend=False), call("tag", mend=True)]))
