"""The tables of a SQLite database, and how to address their rows."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import apsw
from msgspec import Struct

from statebox.state.change import Key, Row
from statebox.state.schema import Table, quoted

GATE_PREFIX = "statebox_gate_"
_HIDDEN, _VIRTUAL, _STORED = 1, 2, 3  # Values of `hidden` in PRAGMA table_xinfo.


def matching(where: Row) -> str:
    # A virtual table answers IS with a scan.
    return " AND ".join(f"{quoted(c)} {'IS' if v is None else '='} ?" for c, v in where.items()) or "1"


class Layout(Struct, frozen=True):
    table: Table
    rowid: str | None
    """A name by which SQL reaches the rowid. None in a table WITHOUT ROWID."""
    key_is_rowid: bool
    computed: frozenset[str]
    shadow: str | None
    """For a virtual table, the real one in which it has a row under each of its rowids."""
    is_opaque: bool
    """Whether the pre-update hook gives no values, as for a virtual table or one with a virtual column."""
    select: str
    """Selects the rowid (or NULL) and then every column."""

    @property
    def is_numbered(self) -> bool:
        """Whether SQLite picks the key of a new row."""
        return bool(self.table.generated) if self.key_is_rowid else not (self.table.key or self.shadow)

    def keyed(self, rowid: Any, values: Sequence[Any]) -> tuple[Key, Row]:
        row = dict(zip(self.table.columns, values, strict=True))
        key = tuple([row[column] for column in self.table.key])
        # SQLite lets any number of rows have NULL in their key, and only the rowid tells those apart.
        return (key if key and None not in key else (*key, rowid)), row

    def address(self, key: Key) -> Row:
        """The column values that single out the row with this key."""
        if self.rowid and len(key) > len(self.table.key):
            return {self.rowid: key[-1]}
        return dict(zip(self.table.key, key, strict=True))

    def find(self, connection: apsw.Connection, where: Row, limit: int = -1) -> list[tuple[Key, Row]]:
        # SQLite prepares a statement anew each time that its LIMIT is bound.
        sql = f"{self.select} WHERE {matching(where)} LIMIT {limit:d}"
        return [self.keyed(row[0], row[1:]) for row in connection.execute(sql, tuple(where.values()))]


def read_layouts(connection: apsw.Connection) -> dict[str, Layout]:
    """The tables that hold rows of their own: not views, SQLite's, the gate's or mere full-text indexes."""
    listing = f"""
        WITH l AS MATERIALIZED (SELECT * FROM pragma_table_list WHERE schema = 'main')
        SELECT l.name, l.wr, CASE l.type WHEN 'virtual' THEN (
            SELECT o.name FROM l o
            WHERE o.type = 'shadow' AND o.name IN (l.name || '_content', l.name || '_rowid')) END AS shadow
        FROM l JOIN sqlite_schema s ON s.name = l.name AND s.type = 'table'
        WHERE (l.type = 'table' OR shadow IS NOT NULL)
            AND l.name NOT GLOB 'sqlite_*' AND l.name NOT GLOB '{GATE_PREFIX}*' ORDER BY s.rowid
    """
    tables: list[Any] = connection.execute(listing).fetchall()
    names = {name.lower(): name for name, *_ in tables}
    layouts = {}
    for name, without_rowid, shadow in tables:
        # A virtual table that cannot be opened, for want of its tokenizer, cannot be written either.
        with suppress(*([apsw.SQLError] if shadow else [])):
            layouts[name] = _layout(connection, name, without_rowid, shadow, names)
    return layouts


def _layout(
    connection: apsw.Connection, name: str, without_rowid: bool, shadow: str | None, names: dict[str, str]
) -> Layout:
    sql = f"SELECT name, type, dflt_value, pk, hidden FROM pragma_table_xinfo(?) WHERE hidden <> {_HIDDEN}"
    info: list[Any] = connection.execute(sql, (name,)).fetchall()
    columns = {column: declared for column, declared, *_ in info}
    key = tuple(row[0] for row in sorted(info, key=lambda row: row[3]) if row[3])
    key_index = connection.execute(
        "SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", (name,)
    ).fetchall()
    key_is_rowid = bool(key) and not key_index
    references = _references(connection, name, names)
    made_up = {row[0] for row in info if row[3] and (key_is_rowid or _makes_up_values(row[2]))}
    rowid = None
    if not without_rowid:
        taken = {column.lower() for column in columns}
        aliases = (
            key if key_is_rowid else [alias for alias in ("rowid", "_rowid_", "oid") if alias not in taken]
        )
        if not aliases:
            raise apsw.SQLError(f"the columns of {name} hide its rowid; rename rowid, _rowid_ or oid")
        rowid = aliases[0]
    selected = ", ".join([quoted(rowid) if rowid else "NULL", *map(quoted, columns)])
    return Layout(
        table=Table(name, columns, key, frozenset(made_up - references.keys()), references),
        rowid=rowid,
        key_is_rowid=key_is_rowid,
        computed=frozenset(row[0] for row in info if row[4] in (_VIRTUAL, _STORED)),
        shadow=shadow,
        is_opaque=shadow is not None or any(row[4] == _VIRTUAL for row in info),
        select=f"SELECT {selected} FROM {quoted(name)}",
    )


def _makes_up_values(default: str | None) -> bool:
    """Constants and the frozen clock give every trial the same value, so they leave a key natural."""
    return default is not None and "random" in default.lower() and "(" in default


def _references(connection: apsw.Connection, name: str, names: dict[str, str]) -> dict[str, tuple[str, str]]:
    # A foreign key may spell its parent in any letter case, and may leave out the parent's columns.
    sql = """
        SELECT f."from", f."table", p.name FROM pragma_foreign_key_list(?) f, pragma_table_xinfo(f."table") p
        WHERE CASE WHEN f."to" IS NULL THEN p.pk = f.seq + 1 ELSE p.name = f."to" COLLATE NOCASE END
    """
    rows: list[Any] = connection.execute(sql, (name,)).fetchall()
    return {column: (names[parent.lower()], to) for column, parent, to in rows if parent.lower() in names}
