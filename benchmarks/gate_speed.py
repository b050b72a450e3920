"""The wall time of proposing and committing a three-call draft, against the same calls made directly.

Run it as `python -m benchmarks.gate_speed`. It starts a PostgreSQL server of its own, with fsync on.
All contenders take turns within each round, and figures are medians, so that a busy machine slows them alike.
"""

import json
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import psycopg
from psycopg.rows import dict_row

from benchmarks.measure import Targets, require
from statebox import Gate
from statebox.tasks.modules import load_code
from tests.gating.shops import LiveShop, ticket_with_refund
from tests.postgres_server import PostgresServer
from tests.shop import SHOP, shop_with

ROUNDS, WARM_UP = 200, 10
SIZES = (1_000, 1_000_000)
TERMS = "gate: {allow: [{insert: [tickets, refunds]}, {update: tickets}]}"
MORE_TICKETS = """
    WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {})
    INSERT INTO tickets (order_id, summary) SELECT 'B-20', 'Ticket ' || n FROM numbers
"""
TOOLS = load_code(SHOP / "tools.py", "tool").functions


class Bare:
    """A `db` with no journal, no checks and no statebox in it. Each call is one durable commit."""

    def __init__(self, shop: LiveShop) -> None:
        self._connection: Any
        if shop.server:
            self._connection = psycopg.connect(shop.address, row_factory=dict_row)
        else:
            self._connection = sqlite3.connect(shop.address)
            self._connection.row_factory = sqlite3.Row
            self._connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")
        self._marker = "%({})s" if shop.server else ":{}"

    def query(self, sql: str, /, **params: Any) -> list[dict[str, Any]]:
        for name in params:
            sql = sql.replace(f":{name}", self._marker.format(name))
        return [dict(row) for row in self._connection.execute(sql, params).fetchall()]

    def play(self, ticket: int) -> None:
        for call in ticket_with_refund(ticket):
            json.dumps(TOOLS[call["name"]](self, **call["arguments"]), default=str)
            self._connection.commit()

    def next_ticket(self) -> int:
        """On Postgres the gate's replay has used up a number too, and the last one is the highest."""
        [row] = self.query("SELECT max(id) + 1 AS id FROM tickets")
        self._connection.commit()
        return int(row["id"])

    def close(self) -> None:
        self._connection.close()


def through(gate: Gate, ticket: int) -> None:
    draft = gate.commit(gate.propose(ticket_with_refund(ticket)).id)
    require(draft.status == "committed", str(draft))


@contextmanager
def contenders(server: PostgresServer | None, rows: int, setup: str) -> Iterator[tuple[Bare, Gate]]:
    with tempfile.TemporaryDirectory() as folder, closing(LiveShop(Path(folder), server)) as shop:
        shop.run(f"{MORE_TICKETS.format(rows)}; {setup}")
        with closing(Bare(shop)) as bare:
            yield bare, shop.gate(shop_with(Path(folder), world=TERMS))


def measure(targets: Targets, name: str, server: PostgresServer | None, setup: str) -> None:
    times: dict[tuple[int, str], list[float]] = {}
    cpu: dict[str, list[float]] = {}
    with ExitStack() as stack:
        pairs = {rows: stack.enter_context(contenders(server, rows, setup)) for rows in SIZES}
        for _ in range(WARM_UP + ROUNDS):
            for rows, (bare, gate) in pairs.items():
                ways: dict[str, Callable[[int], None]] = {"bare": bare.play, "gate": partial(through, gate)}
                for way, play in ways.items():
                    ticket, used, began = bare.next_ticket(), time.process_time(), time.perf_counter()
                    play(ticket)
                    times.setdefault((rows, way), []).append(time.perf_counter() - began)
                    cpu.setdefault(way, []).append(time.process_time() - used)
    ms = {key: 1000 * median(spans[WARM_UP:]) for key, spans in times.items()}
    few, many = SIZES
    for rows in SIZES:
        print(f"{name}, {rows:,} rows: bare {ms[rows, 'bare']:.2f} ms, gate {ms[rows, 'gate']:.2f} ms")
    # Waiting for the disk or a core adds to both sides. This is what the ratio tends to without it.
    print(f"{name}: gate / bare in this process's CPU: {median(cpu['gate']) / median(cpu['bare']):.2f}")
    targets.at_most(f"{name}: gate / bare", ms[few, "gate"] / ms[few, "bare"], 4)
    targets.at_most(f"{name}: {many:,} rows / {few:,}", ms[many, "gate"] / ms[few, "gate"], 2)


def main() -> None:
    targets = Targets()
    measure(targets, "SQLite", None, "")
    measure(targets, "SQLite in WAL mode", None, "PRAGMA journal_mode = WAL")
    with PostgresServer(fsync="on", full_page_writes="on") as server:
        measure(targets, "Postgres", server, "ANALYZE")
    targets.finish()


if __name__ == "__main__":
    main()
