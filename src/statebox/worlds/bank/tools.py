"""The bank's tools. They enforce the schema, not the policy."""

from typing import Literal

from statebox import Database, ToolError, tool

from ..desk.rows import Dollars, Row, adjust, detail, insert, one, owned, update
from ..desk.tools import *  # noqa: F403


def _close_off(db: Database, table: str, id: str, status: str, credit: int) -> Row:
    """Give a row its last status, and credit its account."""
    if one(db, table, id)["status"] == status:
        raise ToolError(f"{id} is already {status}")
    row = update(db, table, id, status=status)
    return row | {"account": adjust(db, "accounts", row["account_id"], "balance", credit)}


@tool
def list_records(db: Database, person_id: str) -> dict[str, list[Row]]:
    """List a person's accounts and payees."""
    return owned(db, person_id, "accounts", "payees")


@tool
def get_account(db: Database, account_id: str) -> Row | None:
    """Look up an account with its cards, transactions, transfers, standing orders, deposits and loans."""
    parts = ("cards", "transactions", "transfers", "standing_orders", "deposits", "loans")
    return detail(db, "accounts", account_id, "account_id", *parts)


@tool
def pay_payee(db: Database, account_id: str, payee_id: str, amount: Dollars) -> Row:
    """Send money from an account to a payee."""
    adjust(db, "accounts", account_id, "balance", -amount)
    return insert(db, "transfers", account_id=account_id, payee_id=payee_id, amount=amount)


@tool
def set_card_status(db: Database, card_id: str, status: Literal["active", "frozen", "blocked"]) -> Row:
    """Change a card's status. Blocking is for good."""
    return update(db, "cards", card_id, status=status)


@tool
def order_card(db: Database, card_id: str) -> Row:
    """Order a new card in place of this one."""
    return insert(db, "card_orders", card_id=card_id)


@tool
def set_daily_limit(db: Database, card_id: str, limit: Dollars) -> Row:
    """Set how much a card may spend in a day."""
    return update(db, "cards", card_id, daily_limit=limit)


@tool
def dispute_purchase(db: Database, transaction_id: str) -> Row:
    """Dispute a purchase and credit it back to its account."""
    amount = one(db, "transactions", transaction_id)["amount"]
    return _close_off(db, "transactions", transaction_id, "disputed", amount)


@tool
def waive_charge(db: Database, transaction_id: str) -> Row:
    """Waive a bank charge and credit it back to its account."""
    amount = one(db, "transactions", transaction_id)["amount"]
    return _close_off(db, "transactions", transaction_id, "waived", amount)


@tool
def stop_standing_order(db: Database, order_id: str) -> Row:
    """Stop a standing order."""
    return update(db, "standing_orders", order_id, status="stopped")


@tool
def pay_out_deposit(db: Database, deposit_id: str, amount: Dollars) -> Row:
    """End a deposit and pay this amount into its account."""
    return _close_off(db, "deposits", deposit_id, "paid_out", amount)


@tool
def repay_loan(db: Database, loan_id: str, amount: Dollars) -> Row:
    """End a loan and take this amount from its account."""
    return _close_off(db, "loans", loan_id, "repaid", -amount)


@tool
def close_account(db: Database, account_id: str, move_balance_to: str) -> Row:
    """Close an account and move its balance to the account with the id `move_balance_to`."""
    if account_id == move_balance_to:
        raise ToolError("the balance must move to another account")
    adjust(db, "accounts", move_balance_to, "balance", one(db, "accounts", account_id)["balance"])
    return update(db, "accounts", account_id, status="closed", balance=0)
