"""Effects outside the database."""

import pytest

import statebox
from tests.gating.shops import TICKET, call
from tests.shop import shop_with

TOOLS = """
    from decimal import Decimal
    from pathlib import Path
    from statebox import effect

    HERE = Path(__file__).parent

    @effect
    def mail(text: str, dollars: Decimal, idempotency_key: str) -> None:
        if (HERE / "outage").exists():
            raise OSError("no mail today")
        with (HERE / "outbox").open("a") as outbox:
            print(text, repr(dollars), idempotency_key, file=outbox)

    @tool
    def complain(db: Database, order_id: str) -> dict:
        ticket = open_ticket(db, order_id, "Complaint")
        mail(f"Ticket {ticket['id']}.", Decimal(get_order(db, order_id)["total_cents"]) / 100)
        return ticket
"""
COMPLAIN = [call("complain", order_id="A-17")]


@pytest.fixture
def suite(tmp_path):
    task = "reference: [{complain: {order_id: A-17}}]"
    return shop_with(tmp_path, task=task, tools=TOOLS, world="gate: {allow: {insert: tickets}}")


def sent(suite):
    return (suite / "outbox").read_text().splitlines() if (suite / "outbox").exists() else []


def test_an_effect_runs_once_after_the_commit_with_the_real_key(shop, suite):
    draft = shop.gate(suite).propose(COMPLAIN)
    assert draft.reasons == ("the gate's terms do not allow running mail without a person's approval",)
    shop.run(TICKET)
    gate = shop.gate(suite)
    gate.reject(gate.propose(COMPLAIN).id, by="ann")
    assert sent(suite) == []
    for _ in range(2):
        assert gate.approve(draft.id, by="ann").effects[0].state == "done"
    [(ticket,)] = shop.rows("SELECT id FROM tickets WHERE summary = 'Complaint'")
    assert sent(suite) == [f"Ticket {ticket}. Decimal('59') {draft.id}-1"]


def test_an_effect_that_would_differ_makes_the_draft_stale(lite, suite):
    gate = lite.gate(suite)
    draft = gate.propose(COMPLAIN)
    lite.run("UPDATE orders SET total_cents = 999900")
    assert "an effect would be mail" in str(gate.approve(draft.id, by="ann"))
    assert sent(suite) == lite.rows("SELECT * FROM tickets") == []


def test_a_failed_effect_is_told_and_runs_again_only_when_asked(lite, suite):
    gate = lite.gate(suite)
    (suite / "outage").touch()
    draft = gate.approve(gate.propose(COMPLAIN).id, by="ann")
    assert (draft.status, draft.effects[0].error) == ("committed", "OSError: no mail today")
    assert "mail failed" in str(draft)
    (suite / "outage").unlink()
    gate.deliver(draft.id, by="ann")
    assert sent(suite) == []
    gate.deliver(draft.id, by="ann", again=True)
    gate.deliver(draft.id, by="ann", again=True)
    assert len(sent(suite)) == 1


def test_an_effect_never_runs_in_a_trial_but_the_gate_counts_it(suite, tmp_path):
    found = statebox.report(statebox.run(suite, agent="reference", n=1, out=tmp_path / "run.db", gate=True))
    assert (found.passed, found.gate.right.held, sent(suite)) == (1, 1, [])
