from statebox import Database, tool


@tool
def get_order(db: Database, order_id: int) -> list[dict]:
    """Look up an order by its number."""
    return db.query("SELECT * FROM orders WHERE id = :id", id=order_id)


@tool
def set_address(db: Database, order_id: int, address: str) -> list[dict]:
    """Change where an order ships."""
    return db.query("UPDATE orders SET address = :to WHERE id = :id RETURNING *", id=order_id, to=address)
