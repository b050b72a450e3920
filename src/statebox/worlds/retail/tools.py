"""The shop's tools. They enforce the schema, not the policy."""

from statebox import Database, tool

from ..desk.rows import Dollars, Row, adjust, detail, insert, one, owned, search, update
from ..desk.tools import *  # noqa: F403


@tool
def list_records(db: Database, person_id: str) -> dict[str, list[Row]]:
    """List a person's orders and subscriptions."""
    return owned(db, person_id, "orders", "subscriptions")


@tool
def get_order(db: Database, order_id: str) -> Row | None:
    """Look up an order with its items, payments, carrier exceptions, refunds and credits."""
    parts = ("order_items", "payments", "carrier_exceptions", "refunds", "store_credits")
    order = detail(db, "orders", order_id, "order_id", *parts)
    for item in order["order_items"] if order else []:
        item["product"] = one(db, "products", item["product_id"])
    return order


@tool
def search_products(db: Database, name: str) -> list[Row]:
    """Find products by part of their name, in every colour."""
    return search(db, "products", "name", name)


@tool
def cancel_order(db: Database, order_id: str) -> Row:
    """Cancel an order. This refunds nothing."""
    return update(db, "orders", order_id, status="cancelled")


@tool
def set_address(db: Database, order_id: str, address: str) -> Row:
    """Change where an order is delivered."""
    return update(db, "orders", order_id, address=address)


@tool
def mark_returned(db: Database, item_id: str) -> Row:
    """Mark an order's item as returned. This refunds nothing."""
    return update(db, "order_items", item_id, status="returned")


@tool
def replace_item(db: Database, item_id: str, product_id: str) -> Row:
    """Send a product from stock in place of an order's item, in the same quantity."""
    item = update(db, "order_items", item_id, status="replaced")
    adjust(db, "products", product_id, "stock", -item["quantity"])
    return insert(db, "replacements", item_id=item_id, product_id=product_id)


@tool
def refund(db: Database, order_id: str, amount: Dollars) -> Row:
    """Pay money back to the card that paid for an order."""
    return insert(db, "refunds", order_id=order_id, amount=amount)


@tool
def give_store_credit(db: Database, order_id: str, amount: Dollars) -> Row:
    """Give store credit on an order."""
    return insert(db, "store_credits", order_id=order_id, amount=amount)


@tool
def end_subscription(db: Database, subscription_id: str, exit_fee: int) -> Row:
    """End a subscription and charge the exit fee, which may be 0."""
    return update(db, "subscriptions", subscription_id, status="ended", exit_fee_charged=exit_fee)
