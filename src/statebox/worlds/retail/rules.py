"""The shop's hard limits."""

from statebox import Change, Database, rule

from ..desk.limits import added, altered, flagged_owner, is_premier, total, unless_approved
from ..desk.rows import days_since, one, select
from ..desk.rules import *  # noqa: F403


@rule
def flagged_people_are_frozen(change: Change, db: Database) -> str | None:
    return flagged_owner(change, db, {"order_id": "orders", "item_id": "order_items"})


@rule
def refunds_have_limits(change: Change, db: Database) -> str | None:
    if not (refund := added(change, "refunds")):
        return None
    order_id = refund["order_id"]
    refunded = refund["amount"] + total(db, "refunds", order_id=order_id)
    if refunded > total(db, "payments", order_id=order_id, status="captured"):
        return "refunds may not exceed what was paid"
    if select(db, "carrier_exceptions", order_id=order_id, status="open"):
        return "nothing is refunded while a carrier exception is open"
    return unless_approved(db, order_id, refunded, "refunding over $500") if refunded > 500 else None


@rule
def store_credit_has_a_limit(change: Change, db: Database) -> str | None:
    if not (credit := added(change, "store_credits")):
        return None
    if days_since(db, one(db, "orders", credit["order_id"])["placed_on"]) > 14:
        return "store credit is given only within 14 days of the order"
    given = credit["amount"] + total(db, "store_credits", order_id=credit["order_id"])
    return unless_approved(db, credit["order_id"], given, "store credit over $100") if given > 100 else None


@rule
def addresses_change_before_packing(change: Change, db: Database) -> str | None:
    rows = altered(change, "orders", "address")
    return "only a paid order's address may change" if rows and rows[0]["status"] != "paid" else None


@rule
def items_come_back_in_time(change: Change, db: Database) -> str | None:
    if not (rows := altered(change, "order_items", "status")):
        return None
    order = one(db, "orders", rows[0]["order_id"])
    window = 60 if is_premier(db, order["person_id"]) else 30
    if not order["delivered_on"] or days_since(db, order["delivered_on"]) > window:
        return f"an item is returned or replaced only within {window} days of its delivery"
    return None


@rule
def held_parcels_stay_on_hold(change: Change, db: Database) -> str | None:
    rows = altered(change, "tickets", "status")
    is_held = rows and rows[0]["reason"] == "CARRIER-EXCEPTION"
    if rows and is_held and select(db, "carrier_exceptions", order_id=rows[0]["record_id"], status="open"):
        return "the ticket stays on hold while the carrier exception is open"
    return None
