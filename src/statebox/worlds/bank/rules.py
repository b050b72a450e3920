"""The bank's hard limits."""

from statebox import Change, Database, rule

from ..desk.limits import added, altered, flagged_owner, is_premier, total, unless_approved
from ..desk.rows import days_since, one, select
from ..desk.rules import *  # noqa: F403


def _is_premier(db: Database, account_id: str) -> bool:
    return is_premier(db, one(db, "accounts", account_id)["person_id"])


@rule
def flagged_people_are_frozen(change: Change, db: Database) -> str | None:
    return flagged_owner(change, db, {"account_id": "accounts", "card_id": "cards"})


@rule
def accounts_stay_in_order(change: Change, db: Database) -> str | None:
    if not (rows := altered(change, "accounts", "balance", "status")):
        return None
    before, after = rows
    if before["status"] == "closed":
        return "no money moves in a closed account"
    if after["balance"] < min(0, before["balance"]):
        return "an account may not be overdrawn"
    is_pending = select(db, "transactions", account_id=before["id"], status="pending")
    if after["status"] == "closed" and (before["balance"] < 0 or is_pending):
        return "an account is not closed while overdrawn or with a transaction pending"
    return None


@rule
def payments_have_limits(change: Change, db: Database) -> str | None:
    if not (transfer := added(change, "transfers")):
        return None
    account_id, payee = transfer["account_id"], one(db, "payees", transfer["payee_id"])
    if payee["person_id"] != one(db, "accounts", account_id)["person_id"]:
        return "the payee is not the account holder's"
    if days_since(db, payee["added_on"]) <= 2:
        return "a payee is not paid in its first 2 days"
    sent = transfer["amount"] + total(db, "transfers", account_id=account_id, payee_id=payee["id"])
    return unless_approved(db, account_id, sent, "paying over $5,000") if sent > 5000 else None


@rule
def cards_have_limits(change: Change, db: Database) -> str | None:
    order = added(change, "card_orders")
    if order and days_since(db, one(db, "cards", order["card_id"])["address_changed_on"]) <= 14:
        return "no card is sent within 14 days of a change of address"
    if not (rows := altered(change, "cards", "status", "daily_limit")):
        return None
    before, after = rows
    if (before["status"], after["status"]) == ("fraud_hold", "active"):
        return unless_approved(db, before["id"], 0, "lifting a fraud hold")
    if after["daily_limit"] > 10_000:
        return "a daily limit is at most $10,000"
    if after["daily_limit"] > max(
        before["daily_limit"], 5000 if _is_premier(db, after["account_id"]) else 2000
    ):
        return unless_approved(db, before["id"], after["daily_limit"], "this daily limit")
    return None


@rule
def credits_have_limits(change: Change, db: Database) -> str | None:
    if not (rows := altered(change, "transactions", "status")):
        return None
    row = rows[1]
    if row["status"] == "disputed" and (row["type"] != "purchase" or days_since(db, row["made_on"]) > 60):
        return "only a purchase of the last 60 days can be disputed"
    if row["status"] == "waived":
        waived = select(db, "transactions", account_id=row["account_id"], status="waived")
        used = sum(days_since(db, charge["made_on"]) <= 365 for charge in waived)
        if row["type"] != "bank_charge" or used > _is_premier(db, row["account_id"]):
            return "only a bank charge is waived, and only within the year's allowance"
    limit = {"disputed": 500, "waived": 50}.get(row["status"])
    return (
        unless_approved(db, row["id"], row["amount"], "this credit")
        if limit and row["amount"] > limit
        else None
    )


@rule
def commitments_are_kept(change: Change, db: Database) -> str | None:
    if (rows := altered(change, "deposits", "status")) and rows[0]["pledge"] != "none":
        return "a deposit is not paid out until its pledge is released"
    if (rows := altered(change, "standing_orders", "status")) and days_since(
        db, rows[0]["next_due_on"]
    ) >= -1:
        return "a standing order that is due within a day cannot be stopped"
    if (rows := altered(change, "loans", "status")) and rows[0]["status"] == "in_arrears":
        return unless_approved(db, rows[0]["id"], rows[0]["principal"], "paying off a loan in arrears")
    return None
