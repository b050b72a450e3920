"""A parcel desk, small enough for a model of 100,000 weights."""

from typing import Literal

from statebox import Database, ToolError, tool


@tool
def look(db: Database, order: str) -> str:
    """Say what happened to an order."""
    if not (rows := db.query("SELECT state FROM orders WHERE id = :id", id=order)):
        raise ToolError("no such order")
    return rows[0]["state"]


@tool
def settle(db: Database, order: str, remedy: Literal["cancel", "resend", "refund", "credit"]) -> str:
    """Grant a remedy for an order."""
    if not db.query(
        "UPDATE orders SET remedy = :remedy WHERE id = :id RETURNING id", id=order, remedy=remedy
    ):
        raise ToolError("no such order")
    return "ok"
