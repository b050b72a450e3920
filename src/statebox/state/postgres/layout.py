"""The tables of a Postgres database, as its catalog describes them. Reading them writes nothing."""

import re
from collections import defaultdict
from decimal import Decimal
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statebox.state.change import Change, Key, Row
from statebox.state.postgres.connection import Connection, literal, run
from statebox.state.postgres.values import Kind, fields_of, row_text
from statebox.state.schema import Table, quoted

OWN_OBJECT = """
    n.nspname !~ '^pg_'
    AND n.nspname NOT IN ('information_schema', 'statebox_audit', 'statebox_clock', 'statebox_gate')
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND classid = c.tableoid AND deptype = 'e')
"""
"""Holds for an object `c` in a namespace `n` that is the user's: not Postgres's, an extension's or ours."""

_TABLES = f"""
    SELECT c.oid, coalesce(pg_partition_root(c.oid)::oid, c.oid), c.relkind = 'p',
        CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname || '.' END || c.relname,
        format('%I.%I', n.nspname, c.relname), c.oid::regclass::text
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND {OWN_OBJECT} ORDER BY n.nspname, c.relname
"""
_COLUMNS = """
    SELECT a.attrelid, a.attname, format_type(a.atttypid, a.atttypmod), a.atttypid, a.attgenerated::text,
        coalesce(pg_get_expr(d.adbin, d.adrelid), t.typdefault, ''),
        (SELECT min(s.oid::regclass::text) FROM pg_class s WHERE s.relkind = 'S' AND s.oid IN (
            SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid
            UNION ALL
            SELECT objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = a.attrelid
                AND refobjsubid = a.attnum AND deptype = 'i')),
        quote_ident(a.attname)
    FROM pg_attribute a JOIN pg_class c ON c.oid = a.attrelid AND c.relkind IN ('r', 'p') AND c.oid >= 16384
        JOIN pg_type t ON t.oid = a.atttypid
        LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
    WHERE a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attrelid, a.attnum
"""
_KEYS = """
    SELECT c.conrelid, a.attname, c.confrelid, p.attname
    FROM pg_constraint c CROSS JOIN unnest(c.conkey, c.confkey) WITH ORDINALITY AS k (own, target, place)
        JOIN pg_attribute a ON a.attrelid = c.conrelid AND a.attnum = k.own
        LEFT JOIN pg_attribute p ON p.attrelid = c.confrelid AND p.attnum = k.target
    WHERE c.contype IN ('p', 'f') AND c.conparentid = 0 ORDER BY c.conname, k.place
"""
_TYPES = (
    "SELECT oid, typname, typbasetype, CASE WHEN typlen = -1 AND typdelim = ',' THEN typelem END FROM pg_type"
)
_VIRTUAL = "v"  # A value of attgenerated, from version 18.
_MAKES_UUIDS = re.compile(r"uuid\w*\(", re.IGNORECASE)
_CALLS_FUNCTION = re.compile(r"^(?!'[^']*'::).*\w\(", re.DOTALL)


class Part(Struct, frozen=True):
    """A relation that holds a table's rows: the table itself, or one of its partitions."""

    sql_name: str
    order: tuple[int, ...] | None
    """Where it keeps each of the table's columns, if not in the table's order."""

    def in_table_order(self, text: str) -> str:
        if self.order is None:
            return text
        fields = fields_of(text)
        return row_text([fields[place] for place in self.order])


class Layout(Struct, frozen=True):
    table: Table
    sql_name: str
    own_rows: str
    """Names the table in a query, with its partitions but without tables that inherit from it."""
    kinds: dict[str, Kind]
    """For each field in the text of a row. A trigger sees no virtual column, so the table lacks those."""
    row_of_t: str
    """The row `t` in a query, as a trigger would see it."""
    computed: frozenset[str]
    sequences: dict[str, str]
    """The sequence that numbers a column."""
    parts: list[Part]
    spellings: dict[str | None, str]
    """The shortest SQL for each column's name, and under None for the table's."""

    def keyed(self, text: str) -> tuple[Key, Row]:
        """The primary key, if any, and the plain values of a row's text."""
        fields = dict(zip(self.kinds, fields_of(text), strict=False))
        row = {column: self.kinds[column].plain(fields[column]) for column in self.table.columns}
        key = [fields[c] if isinstance(row[c], dict | list) else row[c] for c in self.table.key]
        return tuple(key), row

    def text_of(self, row: Row) -> str:
        return row_text([kind.text(row.get(column)) for column, kind in self.kinds.items()])

    def matching(self, where: Row) -> str:
        conditions = []
        for column, value in where.items():
            kind, name = self.kinds[column], quoted(column)
            # json has no equality of its own.
            cast = "::jsonb" if kind.base == "json" and not kind.is_array else ""
            conditions.append(
                f"{name} IS NULL" if value is None else f"{name}{cast} = {literal(kind.text(value))}"
            )
        return " AND ".join(conditions) or "true"

    def for_rules(self, change: Change) -> Change:
        """With each numeric as the Decimal that a query gives. Python holds 0.1 to be more than that."""
        numeric = [column for column in self.table.columns if self.kinds[column].base == "numeric"]
        before, after = (
            row and row | {column: _decimals(row[column]) for column in numeric}
            for row in (change.before, change.after)
        )
        return replace(change, before=before, after=after)

    @property
    def writable(self) -> str:
        return ", ".join(quoted(column) for column in self.kinds if column not in self.computed)


def read_layouts(connection: Connection) -> dict[str, Layout]:
    """A table off the search path is called `schema.table`. Partitions count as their table."""
    relations = run(connection, _TABLES)
    names = {oid: name for oid, root, _, name, *_ in relations if oid == root}
    types = {row[0]: row[1:] for row in run(connection, _TYPES)}
    columns: defaultdict[int, list[Any]] = defaultdict(list)
    for oid, *column in run(connection, _COLUMNS):
        columns[oid].append(column)
    keys: defaultdict[int, list[str]] = defaultdict(list)
    references: defaultdict[int, dict[str, tuple[str, str]]] = defaultdict(dict)
    for oid, name, parent, target in run(connection, _KEYS):
        if not parent:
            keys[oid].append(name)
        elif parent in names:
            references[oid][name] = (names[parent], target)
    parts: defaultdict[int, list[Part]] = defaultdict(list)
    for oid, root, is_partitioned, _, sql_name, _ in relations:
        own, wanted = ([column[0] for column in columns[table]] for table in (oid, root))
        if not is_partitioned:
            parts[root].append(Part(sql_name, None if own == wanted else tuple(map(own.index, wanted))))
    return {
        name: Layout(
            table=_table(name, columns[oid], tuple(keys[oid]), references[oid]),
            sql_name=sql_name,
            own_rows=sql_name if is_partitioned else f"ONLY {sql_name}",
            kinds={column[0]: _kind(column[2], types) for column in columns[oid]},
            row_of_t=_row_of_t(columns[oid]),
            computed=frozenset(column[0] for column in columns[oid] if column[3]),
            sequences={column[0]: column[5] for column in columns[oid] if column[5]},
            parts=parts[oid],
            spellings={None: spelling, **{column[0]: column[6] for column in columns[oid]}},
        )
        for oid, root, is_partitioned, name, sql_name, spelling in relations
        if oid == root and columns[oid]
    }


def _table(
    name: str, columns: list[Any], key: tuple[str, ...], references: dict[str, tuple[str, str]]
) -> Table:
    made_up = {
        column
        for column, _, _, is_computed, default, sequence, _ in columns
        if not is_computed and column not in references
        if sequence or _MAKES_UUIDS.search(default) or (column in key and _CALLS_FUNCTION.match(default))
    }
    types = {column[0]: column[1] for column in columns if column[3] != _VIRTUAL}
    return Table(name, types, key, frozenset(made_up), references)


def _row_of_t(columns: list[Any]) -> str:
    return f"ROW({', '.join('NULL' if column[3] == _VIRTUAL else f't.{column[6]}' for column in columns)})"


def _decimals(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decimals, value))
    # An array that does not start at 1 is text.
    return value if value is None or str(value).startswith("[") else Decimal(str(value))


def _kind(oid: int, types: dict[int, Any]) -> Kind:
    name, base, element = types[oid]
    if base:
        return _kind(base, types)
    if element and name.startswith("_"):
        inner = _kind(element, types)
        return Kind(name) if inner.is_array else Kind(inner.base, is_array=True)
    return Kind(name)
