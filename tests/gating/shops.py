"""A live shop on either database, and suites to gate it with."""

import sqlite3
from contextlib import closing
from pathlib import Path

from statebox import Gate
from tests.shop import SHOP, shop_with

SCHEMAS = {
    "sqlite": (SHOP / "schema.sql").read_text(),
    "postgres": (SHOP.parent / "shop-mcp" / "postgres.sql").read_text(),
}
TICKET = "INSERT INTO tickets (order_id, summary) VALUES ('A-17', 'Damaged');"
NO_OVERPAYING = '''
from statebox import rule

@rule
def no_overpaying(change, db):
    if change.table == "refunds" and change.after:
        [order] = db.query(
            """SELECT total_cents AS total, (SELECT coalesce(sum(amount_cents), 0) FROM refunds r
                JOIN tickets s ON s.id = r.ticket_id WHERE s.order_id = o.id) AS paid
            FROM tickets t JOIN orders o ON o.id = t.order_id WHERE t.id = :id""",
            id=change.after["ticket_id"],
        )
        if order["paid"] + change.after["amount_cents"] > order["total"]:
            return f"only {order['total'] - order['paid']} cents are left to refund"
'''


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


def ticket_with_refund(ticket, cents=1200, order="A-17"):
    return [
        call("open_ticket", order_id=order, summary="Damaged"),
        call("refund", ticket_id=ticket, amount_cents=cents),
        call("set_ticket_status", ticket_id=ticket, status="solved"),
    ]


def ruled_shop(folder, world="", **additions):
    return shop_with(folder, world=f"rules: rules.py\n{world}", rules=NO_OVERPAYING, **additions)


class LiveShop:
    """The database as everybody but the gate uses it."""

    def __init__(self, folder: Path, server=None):
        self.kind = "postgres" if server else "sqlite"
        self.server = server
        self.address = server.create(SCHEMAS["postgres"]) if server else str(folder / "live.db")
        self._gates = []
        if not server:
            self.run(SCHEMAS["sqlite"])

    def run(self, script, postgres=None):
        if self.server:
            self.server.execute(postgres or script, self.address)
        else:
            with closing(sqlite3.connect(self.address, timeout=20)) as connection:
                connection.executescript(script)

    def rows(self, sql):
        if self.server:
            return self.server.execute(sql, self.address)
        with closing(sqlite3.connect(self.address, timeout=20)) as connection:
            return connection.execute(sql).fetchall()

    def business(self):
        return {
            name: self.rows(f"SELECT * FROM {name} ORDER BY id") for name in ("orders", "tickets", "refunds")
        }

    def own(self, table):
        return f"statebox_gate{'.' if self.server else '_'}{table}"

    def gate(self, suite=SHOP):
        self._gates.append(Gate(suite, self.address))
        return self._gates[-1]

    def close(self):
        for gate in self._gates:
            gate.close()
