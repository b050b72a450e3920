"""The world's `gate` key."""

import pytest

from statebox import Gate, InputError
from tests.gating.shops import TICKET, call
from tests.shop import SHOP, shop_with

TERMS = """
gate:
  max_rows: 4
  allow:
    - insert: tickets
      rows: 1
    - update: tickets
      columns: [status]
      values: {status: {one_of: [hold]}}
    - insert: refunds
      total: {amount_cents: 1000}
  refuse:
    - delete: refunds
      reason: refunds are final
    - update: orders
      columns: [status]
    - insert: refunds
      total: {amount_cents: 5000}
"""
OPEN = call("open_ticket", order_id="A-17", summary="Late")


def refund(cents):
    return call("refund", ticket_id=1, amount_cents=cents)


def test_each_draft_is_allowed_held_or_refused(shop, tmp_path):
    shop.run(f"{TICKET} INSERT INTO refunds (ticket_id, amount_cents) VALUES (1, 1)")
    gate = shop.gate(shop_with(tmp_path, world=TERMS))
    for calls, status, reason in [
        ([call("get_order", order_id="A-17")], "allowed", ""),
        ([refund(400), refund(600), OPEN], "allowed", ""),
        ([call("set_ticket_status", ticket_id=1, status="hold")], "allowed", ""),
        (
            [call("set_ticket_status", ticket_id=1, status="solved")],
            "held",
            "terms do not allow changing tickets.status",
        ),
        ([call("set_address", order_id="A-17", address="x")], "held", "orders.address"),
        ([refund(400), refund(601)], "held", "comes to 1001, over the limit of 1000"),
        ([OPEN, OPEN], "held", "2 times, over the limit of 1"),
        ([refund(5000)], "held", "limit of 1000"),
        ([refund(5001)], "refused", "limit of 5000"),
        ([call("void_refund", refund_id=1)], "refused", "refunds are final"),
        ([call("send_replacement", order_id="A-17")], "refused", "changing orders.status is never allowed"),
        ([refund(1)] * 5, "refused", "may touch 4 rows, not 5"),
    ]:
        draft = gate.propose(calls)
        assert (draft.status, reason in str(draft)) == (status, True), str(draft)
    assert shop.rows("SELECT count(*) FROM refunds") == [(1,)]
    assert gate.commit(gate.propose([refund(1000)]).id).status == "committed"


def test_the_terms_at_the_time_of_the_commit_are_those_that_count(lite, tmp_path):
    lite.run(TICKET)
    draft = lite.gate(shop_with(tmp_path, world=TERMS)).propose([refund(5)])
    assert (draft.status, lite.gate(SHOP).commit(draft.id).status) == ("allowed", "held")
    assert lite.rows("SELECT * FROM refunds") == []


def test_a_rule_that_crashes_or_writes_refuses_the_draft(shop, tmp_path):
    rules = """
        from statebox import rule

        @rule
        def meddles(change, db):
            db.query("DELETE FROM orders WHERE id = 'B-20'")
    """
    gate = shop.gate(shop_with(tmp_path, world="rules: rules.py", rules=rules))
    draft = gate.propose([OPEN])
    assert (draft.status, "The rule meddles raised" in str(draft)) == ("refused", True)
    assert len(shop.rows("SELECT * FROM orders")) == 2


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("{alow: []}", "Did you mean 'allow'"),
        ("{allow: [{insert: refund}]}", "Did you mean 'refunds'"),
        ("{allow: [{insert: refunds, delete: refunds}]}", "exactly one"),
        ("{allow: [{insert: refunds, columns: [id]}]}", "does not go with"),
        ("{allow: [{update: refunds, columns: []}]}", "is empty"),
        ("{allow: [{insert: refunds, total: {amount: 5}}]}", "amount_cents"),
        ("{allow: [{insert: refunds, total: {amount_cents: $5}}]}", "no unit"),
        ("{max_rows: 1.5}", "whole number"),
    ],
)
def test_a_mistake_in_the_terms_is_named_with_its_line(lite, tmp_path, terms, message):
    with pytest.raises(InputError, match=rf"world\.yaml:11: .*{message}"):
        lite.gate(shop_with(tmp_path, world=f"gate: {terms}")).propose([OPEN])
    assert lite.rows("SELECT name FROM sqlite_schema WHERE name LIKE 'statebox%'") == []


def test_tools_that_reach_the_database_by_themselves_are_refused(lite, tmp_path):
    with pytest.raises(InputError, match="MCP server writes to the database by itself"):
        Gate(SHOP.parent / "shop-mcp", lite.address)
    suite = shop_with(tmp_path)
    (suite / "tools.py").write_text("from statebox import tool\n@tool\ndef pay(cents: int) -> None: ...")
    with pytest.raises(InputError, match="no tool takes `db`"):
        Gate(suite, lite.address)
