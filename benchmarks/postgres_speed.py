"""The CPU of a Postgres trial, the server's included, against making a database for each trial.

Run it as `python -m benchmarks.postgres_speed`. It starts a PostgreSQL server of its own.
"""

import asyncio
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path
from statistics import fmean

import psutil
import psycopg

from benchmarks.measure import Targets, require
from statebox.episode.play import play_steps
from statebox.episode.suite import Suite
from statebox.runs.concurrent import closed_after
from statebox.suites.load import load_suite
from tests.postgres_server import PostgresServer
from tests.suites.native.stacks import POSTGRES_SHOP, shop_with

TURNS, ROUNDS, COPIES = 6, 25, 8
MORE_ORDERS = """
    INSERT INTO orders SELECT 'X-' || n, n || '@example.com', 'delivered', n || ' High Street', n
    FROM generate_series(3, {}) n; ANALYZE
"""


def cpu(server: PostgresServer) -> float:
    """Of this process and all of the server's, those that have ended included."""
    postmaster = psutil.Process(int((server.folder / "data/postmaster.pid").read_text().split()[0]))
    total = time.process_time()
    for process in (postmaster, *postmaster.children()):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


async def play_all(suite: Suite, rounds: int) -> None:
    """The tasks take turns, so that each trial starts on a clone that holds another task's rows."""
    for task in [*suite.tasks.values()] * rounds:
        trial = await play_steps(suite, task, task.reference or ())
        require(trial.verdict == "pass", f"{task.id}: {trial.error or trial.findings}")


async def cpu_of_trial(server: PostgresServer, suite: Suite) -> float:
    start = cpu(server)
    await play_all(suite, ROUNDS)
    return (cpu(server) - start) / ROUNDS / len(suite.tasks)


def cpu_of_template(server: PostgresServer, url: str) -> tuple[float, float]:
    """Of the one statement alone, and with the connection and the DROP that a trial would also need."""
    names = [f"copy_{number}" for number in range(COPIES)]
    with closing(psycopg.connect(server.url(), autocommit=True)) as connection:
        start = cpu(server)
        for name in names:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {url.rpartition('/')[2]}".encode())
        created = cpu(server)
        for name in names:
            server.execute("SELECT 1", server.url(name))
            connection.execute(f"DROP DATABASE {name}".encode())
        return (created - start) / COPIES, (cpu(server) - start) / COPIES


async def measure(server: PostgresServer, folder: Path) -> list[float]:
    """The three take turns, so that whatever else the machine does weighs on them alike."""
    urls = [server.create(POSTGRES_SHOP + MORE_ORDERS.format(rows)) for rows in (1000, 1_000_000)]
    small, large = (load_suite(shop_with(folder / str(n), database=url)) for n, url in enumerate(urls))
    async with closed_after(small), closed_after(large):
        await play_all(small, 5)
        await play_all(large, 5)
        server.execute("CHECKPOINT")
        turns = [
            (
                await cpu_of_trial(server, small),
                await cpu_of_trial(server, large),
                *cpu_of_template(server, urls[0]),
            )
            for _ in range(TURNS)
        ]
    return [fmean(costs) for costs in zip(*turns, strict=True)]


def main() -> None:
    targets = Targets()
    with PostgresServer(shared_buffers="128MB", autovacuum_naptime="1h") as server:
        print(f"PostgreSQL {server.execute('SHOW server_version')[0][0]}")
        with tempfile.TemporaryDirectory() as folder:
            small, large, template, cycle = asyncio.run(measure(server, Path(folder)))
    print(
        f"A trial of the shop: {small * 1000:.2f} ms on a thousand rows, {large * 1000:.2f} ms on a million"
    )
    print(f"CREATE DATABASE ... TEMPLATE on a thousand rows: {template * 1000:.1f} ms")
    print(f"With a connection and DROP: {cycle * 1000:.1f} ms, or {cycle / small:.1f} trials")
    targets.at_least("TEMPLATE over a trial", template / small, 5)
    targets.at_most("A million rows over a thousand", large / small, 2)
    targets.finish()


if __name__ == "__main__":
    main()
