"""The drafts in live.sql were made with exactly these tools."""

from statebox import Database, effect, tool


@effect
def notify(payment_id: int) -> None:
    pass


@tool
def pay(db: Database, cents: int) -> int:
    [row] = db.query("INSERT INTO payments (cents) VALUES (:cents) RETURNING id", cents=cents)
    notify(row["id"])
    return row["id"]


@tool
def add_fee(db: Database, payment_id: int) -> None:
    db.query("UPDATE payments SET cents = cents + 1 WHERE id = :id", id=payment_id)
