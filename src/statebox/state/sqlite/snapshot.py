"""A SQLite state that trials start from: a world's seed, or that with a task's rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from datetime import datetime
from typing import Any

import apsw

from statebox.state.backend import RowError
from statebox.state.change import Change, Key, Row
from statebox.state.database import Database
from statebox.state.schema import Schema, quoted
from statebox.state.sqlite.layout import Layout, matching, read_layouts
from statebox.state.sqlite.outlet import FileOutlet
from statebox.state.sqlite.pages import Pages, connect
from statebox.state.sqlite.store import Handle, SqliteStore


class SqliteSnapshot:
    def __init__(self, pages: Pages, now: datetime, parent: "SqliteSnapshot | None" = None) -> None:
        self._pages = pages
        self._now = now
        if parent:
            self._layouts: Mapping[str, Layout] = parent._layouts
            self.schema: Schema = parent.schema
            self.computed: frozenset[str] = parent.computed
            return
        with closing(self._connect()) as connection:
            self._layouts = read_layouts(connection)
        self.schema = {name: layout.table for name, layout in self._layouts.items()}
        self.computed = frozenset(
            f"{name}.{column}" for name, layout in self._layouts.items() for column in layout.computed
        )

    def open(self, luck: int = 0) -> SqliteStore:
        return SqliteStore(self._pages.fork(), self._layouts, self._now, luck)

    def find(self, table: str, where: Row, limit: int) -> list[tuple[Key, Row]]:
        with closing(self._connect()) as connection:
            return self._layouts[table].find(connection, where, limit)

    def with_rows(self, rows: Sequence[tuple[str, Row]]) -> "SqliteSnapshot":
        if not rows:
            return self
        pages = self._pages.fork()
        rank = _parents_first(self.schema, dict.fromkeys(table for table, _ in rows))
        with closing(connect(pages, self._now, "given")) as connection:
            connection.execute("PRAGMA foreign_keys = ON; BEGIN; PRAGMA defer_foreign_keys = ON")
            for index, (table, row) in sorted(enumerate(rows), key=lambda item: rank[item[1][0]]):
                try:
                    _upsert(connection, self._layouts[table], row)
                except (apsw.Error, OverflowError, ValueError) as error:
                    raise RowError(index, str(error)) from None
            try:
                connection.execute("COMMIT")
            except apsw.ConstraintError as error:
                raise self._orphan(connection, rows) or RowError(0, str(error)) from None
        return SqliteSnapshot(pages, self._now, self)

    def walk(self, journal: Iterable[Change]) -> Iterator[tuple[Change, Database]]:
        with closing(self.open()) as store:
            # The journal already holds whatever triggers and cascades did.
            store.connection.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, 0)
            store.connection.config(apsw.SQLITE_DBCONFIG_ENABLE_FKEY, 0)
            store.connection.preupdate_hook(None)
            store.command("BEGIN")
            for change in journal:
                store.command("PRAGMA query_only = ON")
                view = Handle(store)
                yield change, view
                view.withdraw()
                store.command("PRAGMA query_only = OFF")
                apply_change(store.connection, self._layouts[change.table], change)

    def expose(self, needed: bool) -> FileOutlet:
        return FileOutlet(self._layouts, self._now)

    def close(self) -> None:
        """All of it is in memory."""

    def _connect(self) -> apsw.Connection:
        return connect(self._pages.fork(), self._now, "")

    def _orphan(self, connection: apsw.Connection, rows: Sequence[tuple[str, Row]]) -> RowError | None:
        for index, (table, row) in enumerate(rows):
            for column, (parent, target) in self.schema[table].references.items():
                value = row.get(column)
                if value is not None and not self._layouts[parent].find(connection, {target: value}, 1):
                    return RowError(
                        index, f"its {column} is {value!r}, but no row of {parent} has that {target}"
                    )
        return None


def _parents_first(schema: Schema, tables: Iterable[str]) -> dict[str, int]:
    """While a foreign key is unmet, SQLite scans the child tables at each insert of a parent."""
    rank: dict[str, int] = {}
    seen: set[str] = set()

    def visit(table: str) -> None:
        if table not in seen:
            seen.add(table)
            for parent, _ in schema[table].references.values():
                visit(parent)
            rank[table] = len(rank)

    for table in tables:
        visit(table)
    return rank


def _upsert(connection: apsw.Connection, layout: Layout, row: Row) -> None:
    table = layout.table
    if missing := [column for column in table.key if column not in row and column not in table.generated]:
        raise ValueError(f"it lacks {', '.join(missing)}, and rows are matched by their primary key")
    key = {column: row.get(column) for column in table.key}
    if key and None not in key.values() and layout.find(connection, key, 1):
        _update(connection, "UPDATE", layout, key, {c: value for c, value in row.items() if c not in key})
    else:
        _insert(connection, "INSERT", layout, row)


def apply_change(connection: apsw.Connection, layout: Layout, change: Change) -> None:
    address = layout.address(change.key)
    if change.after is None:
        sql = f"DELETE FROM {quoted(change.table)} WHERE {matching(address)}"
        connection.execute(sql, tuple(address.values()))
        return
    row = {column: value for column, value in change.after.items() if column not in layout.computed}
    # Half-way through a call's changes two rows may share a unique value. The one that gives way comes back
    # with its own change.
    if change.before is None or not _update(connection, "UPDATE OR REPLACE", layout, address, row):
        _insert(connection, "INSERT OR REPLACE", layout, row | address)


def _insert(connection: apsw.Connection, verb: str, layout: Layout, row: Row) -> None:
    values = (
        f"({', '.join(map(quoted, row))}) VALUES ({', '.join('?' * len(row))})" if row else "DEFAULT VALUES"
    )
    connection.execute(f"{verb} INTO {quoted(layout.table.name)} {values}", tuple(row.values()))


def _update(connection: apsw.Connection, verb: str, layout: Layout, where: Row, row: Row) -> bool:
    if not row:
        return False
    assignments = ", ".join(f"{quoted(column)} = ?" for column in row)
    values: tuple[Any, ...] = (*row.values(), *where.values())
    connection.execute(
        f"{verb} {quoted(layout.table.name)} SET {assignments} WHERE {matching(where)}", values
    )
    return connection.changes() > 0
