"""A Postgres state that trials start from: the source's, or that with a task's rows."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from decimal import InvalidOperation
from functools import lru_cache, partial
from typing import Any

import psycopg
from msgspec.structs import astuple

from statebox.errors import InputError
from statebox.state.backend import StateLostError, TypedTable
from statebox.state.change import Change, Key, Row
from statebox.state.database import Database
from statebox.state.postgres.address import parse_address
from statebox.state.postgres.clone import Clone, State
from statebox.state.postgres.connection import literal, reason_of, run
from statebox.state.postgres.given import write_rows
from statebox.state.postgres.journal import hidden_id
from statebox.state.postgres.outlet import PostgresOutlet
from statebox.state.postgres.pool import Pool
from statebox.state.postgres.store import PostgresStore, give_back_unchanged
from statebox.state.postgres.values import TEXT_TYPES, USE_OUTPUT_SETTINGS, exact_number
from statebox.state.postgres.walk import walk
from statebox.state.schema import Schema, quoted


def load_postgres(url: str, now: datetime, ignore: Collection[str] = ()) -> tuple["PostgresSnapshot", str]:
    """A copy of the database at `url`, which is only read, and a hash of its content. Raises InputError."""
    pool = Pool(parse_address(url), now, ignore)
    return PostgresSnapshot(pool, pool.seed), pool.digest


class PostgresSnapshot:
    def __init__(self, pool: Pool, state: State, parent: "PostgresSnapshot | None" = None) -> None:
        self._pool = pool
        self.state = state
        self.parts = pool.parts
        """A hash of each part of the source, less what was given as `ignore`."""
        if parent:
            self.schema: Schema = parent.schema
            self.computed: frozenset[str] = parent.computed
            return
        self._read = lru_cache(4096)(self._read_by_server)
        self.schema = {
            name: TypedTable(
                *astuple(layout.table), stored=partial(self._stored, name), spellings=layout.spellings
            )
            for name, layout in pool.layouts.items()
        }
        self.computed = frozenset(
            f"{name}.{column}" for name, layout in pool.layouts.items() for column in layout.computed
        )

    def open(self, luck: int = 0) -> PostgresStore:
        """Postgres cannot seed its UUIDs, so every store has luck of its own."""
        return PostgresStore(self._pool, self.state)

    def expose(self, needed: bool) -> PostgresOutlet | None:
        try:
            server = self._pool.server
            clone = server.clone(needed, is_for_visitors=True)
        except InputError as error:
            raise StateLostError(f"The trial's database is out of reach: {error}") from None
        return PostgresOutlet(server, clone) if clone else None

    def find(self, table: str, where: Row, limit: int) -> list[tuple[Key, Row]]:
        layout = self._pool.layouts[table]
        order = ", ".join(f"t.{quoted(column)}" for column in layout.table.key) or "1"
        sql = f"SELECT {layout.row_of_t}::text FROM {layout.own_rows} t WHERE {layout.matching(where)}"
        sql += f" ORDER BY {order} LIMIT {'ALL' if limit < 0 else limit}"
        with self._visit() as clone:
            texts = run(clone.connection, USE_OUTPUT_SETTINGS + sql)
        found = []
        copies: Counter[str] = Counter()
        for (text,) in texts:
            key, row = layout.keyed(text)
            copies[text] += 1
            found.append((key or hidden_id(text, copies[text]), row))
        return found

    def with_rows(self, rows: Sequence[tuple[str, Row]]) -> "PostgresSnapshot":
        if not rows:
            return self
        with self._visit() as clone:
            write_rows(clone, self._pool.layouts, rows)
            return PostgresSnapshot(self._pool, clone.state.copy(), self)

    def walk(self, journal: Iterable[Change]) -> Iterator[tuple[Change, Database]]:
        with self._visit() as clone:
            yield from walk(clone.connection, self._pool.server.audit, list(journal))

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _visit(self) -> Iterator[Clone]:
        clone = self._pool.take(self.state)
        try:
            yield clone
        except psycopg.Error as error:
            raise StateLostError(f"The database refused a statement of ours: {reason_of(error)}.") from None
        finally:
            clone.holder = None
            give_back_unchanged(self._pool, clone)

    def _stored(self, table: str, column: str, written: Any) -> Any:
        layout = self._pool.layouts[table]
        kind = layout.kinds[column]
        text = kind.text(written) or ""
        if not kind.is_array:
            # A cast would cut a long text and round a number, without a word.
            if kind.base in TEXT_TYPES:
                return kind.plain(text)
            if kind.base == "numeric":
                try:
                    return exact_number(text)
                except InvalidOperation:
                    raise ValueError("write a number as 1234.5, with no unit or thousands mark") from None
        return kind.plain(self._read(layout.table.columns[column], text))

    def _read_by_server(self, type_name: str, text: str) -> str:
        clone = self._pool.take(self.state)
        try:
            sql = f"{USE_OUTPUT_SETTINGS}SELECT format('%s', CAST({literal(text)} AS {type_name}))"
            return str(run(clone.connection, sql)[0][0])
        except psycopg.Error as error:
            if clone.connection.closed:
                raise StateLostError(f"The database was lost: {reason_of(error)}.") from None
            raise ValueError(reason_of(error)) from None
        finally:
            clone.holder = None
            self._pool.give_back(clone)
