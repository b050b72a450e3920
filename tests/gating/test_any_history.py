"""Any history of proposals, decisions and outside writes, judged by reading the tables themselves."""

from collections import Counter

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import Bundle, RuleBasedStateMachine, multiple, rule, run_state_machine_as_test

from statebox import InputError
from tests.gating.shops import call, ruled_shop

STATUSES = ("open", "hold", "solved")
TERMS = "gate: {allow: [{insert: tickets}, {insert: refunds, total: {amount_cents: 2000}}]}"
ORDERS, CENTS = st.sampled_from(["A-17", "B-20"]), st.sampled_from([1, 2, 3, 2000, 3000, 5900])
PICKS = st.integers(0, 3)
INTENTS = st.one_of(
    st.tuples(st.just("open_ticket"), ORDERS),
    st.tuples(st.just("refund"), PICKS, CENTS),
    st.tuples(st.just("set_ticket_status"), PICKS, st.sampled_from(STATUSES)),
    st.tuples(st.just("set_address"), ORDERS, st.sampled_from("xy")),
)
RESET = """DELETE FROM refunds; DELETE FROM tickets; UPDATE orders SET address = 'home', total_cents = 5900;
    INSERT INTO tickets (order_id, summary) VALUES ('A-17', 'first')"""


def tables_of(shop):
    rows = shop.rows("""SELECT 'orders', id, address, '', total_cents FROM orders
        UNION ALL SELECT 'tickets', '' || id, order_id, '' || status, 0 FROM tickets
        UNION ALL SELECT 'refunds', '' || id, '' || ticket_id, '', amount_cents FROM refunds""")
    return {row[:2]: row[2:] for row in rows}


def tables_after(before, changes):
    """What the approver was shown, on top of the tables. New tickets get keys that cannot clash."""
    tables, new = dict(before), {c.key[0] for c in changes if c.table == "tickets" and c.before is None}

    def ticket(id):
        return f"new {id}" if id in new else str(id)

    for number, change in enumerate(changes):
        row = change.after
        if change.table == "refunds":
            tables["refunds", f"new {number}"] = (ticket(row["ticket_id"]), "", row["amount_cents"])
        elif change.table == "tickets":
            place = ("tickets", ticket(row["id"]))
            assert change.before is None or tables[place][1] == change.before["status"] != "solved"
            tables[place] = (row["order_id"], row["status"], 0)
        else:
            assert tables["orders", row["id"]][0] == change.before["address"]
            tables["orders", row["id"]] = (row["address"], "", row["total_cents"])
    return tables


def without_new_keys(tables, before):
    def named(place):
        return place if place in before else (place[0], tables[place])

    return Counter(
        (
            place if place in before else place[0],
            named(("tickets", row[0])) if place[0] == "refunds" else row[0],
            *row[1:],
        )
        for place, row in tables.items()
    )


def paid_on(order, tables):
    refunds = [row for (table, _), row in tables.items() if table == "refunds"]
    return sum(cents for ticket, _, cents in refunds if tables["tickets", ticket][0] == order)


def test_only_approved_changes_that_keep_the_rules_are_ever_committed(shop, tmp_path):
    gate, seen = shop.gate(ruled_shop(tmp_path, TERMS)), Counter()

    class History(RuleBasedStateMachine):
        drafts = Bundle("drafts")

        def __init__(self):
            super().__init__()
            shop.run(RESET)
            self.ended = set()

        @rule(target=drafts, intents=st.lists(INTENTS, min_size=1, max_size=4))
        def propose(self, intents):
            before = tables_of(shop)
            tickets = sorted((int(id) for table, id in before if table == "tickets"), reverse=True)
            for name, *values in intents:
                names = {"refund": "amount_cents", "set_ticket_status": "status", "set_address": "address"}
                if name == "open_ticket":
                    reply = gate.call("c", **call(name, order_id=values[0], summary="s"))
                    tickets.insert(0, gate.get(reply.draft).changes[-1].key[0])
                elif name == "set_address":
                    gate.call("c", **call(name, order_id=values[0], address=values[1]))
                else:
                    gate.call(
                        "c", name, {"ticket_id": tickets[values[0] % len(tickets)], names[name]: values[1]}
                    )
            is_open = (latest := gate.latest("c")) and latest.status == "open"
            draft = gate.submit("c")
            assert tables_of(shop) == before
            return draft if is_open else multiple()

        @rule(draft=drafts, approves=st.booleans())
        def commit(self, draft, approves):
            before = tables_of(shop)
            try:
                status = (gate.approve if approves else gate.commit)(draft.id, by="ann").status
            except InputError:
                status = "rejected"
                assert draft.id in self.ended
            after = tables_of(shop)
            seen[status] += 1
            if status != "committed" or draft.id in self.ended:
                assert after == before
                return
            self.ended.add(draft.id)
            assert approves or draft.status == "allowed"
            assert approves or sum(c.after.get("amount_cents", 0) for c in draft.changes) <= 2000
            assert without_new_keys(after, before) == without_new_keys(
                tables_after(before, draft.changes), before
            )
            for order in ("A-17", "B-20"):
                assert paid_on(order, after) <= max(paid_on(order, before), 5900)

        @rule(draft=drafts)
        def reject(self, draft):
            if gate.get(draft.id).status in ("allowed", "held"):
                gate.reject(draft.id, by="ann")
                self.ended.add(draft.id)

        @rule(cents=CENTS, status=st.sampled_from(STATUSES), which=PICKS)
        def write_outside(self, cents, status, which):
            shop.run(
                [
                    "INSERT INTO tickets (order_id, summary) VALUES ('B-20', 'theirs')",
                    f"INSERT INTO refunds (ticket_id, amount_cents) SELECT min(id), {cents} FROM tickets",
                    f"UPDATE tickets SET status = '{status}'",
                    f"UPDATE orders SET address = '{cents}'",
                ][which]
            )

    limits = settings(
        max_examples=6 if shop.server else 20,
        stateful_step_count=25,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(History, settings=limits)
    assert seen["committed"] and seen["stale"]
