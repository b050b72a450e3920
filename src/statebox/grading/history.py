"""The journal, regrouped as the story of each row."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from statebox.grading.values import Leeway, same, shown
from statebox.state.change import Change, Key, Row
from statebox.state.schema import Schema
from statebox.tasks.outcome import Standards


class RowHistory(Struct):
    table: str
    key: Key
    before: Row | None
    after: Row | None
    changes: list[Change]

    @property
    def inserted(self) -> bool:
        return self.before is None and self.after is not None

    @property
    def deleted(self) -> bool:
        return self.before is not None and self.after is None

    def last_call(self, column: str | None = None) -> int | None:
        """The last call that wrote the column, or the row."""
        for change in reversed(self.changes):
            if column is None or change.before is None or change.after is None:
                return change.call
            if change.before.get(column) != change.after.get(column):
                return change.call
        return None


class Lens:
    """A world's way of looking at rows: which columns count, and which rows are the same row."""

    def __init__(self, schema: Schema, standards: Standards) -> None:
        self.schema = schema
        self.standards = standards

    def graded(self, table: str, column: str | None = None) -> bool:
        ignore = self.standards.ignore
        return table not in ignore and f"{table}.{column}" not in ignore

    def leeway(self, table: str, column: str) -> Leeway:
        name, standards = f"{table}.{column}", self.standards
        return (
            "unordered" if name in standards.unordered else "numeric" if name in standards.numeric else None
        )

    def has_generated_key(self, table: str) -> bool:
        shape = self.schema[table]
        return not shape.key or not shape.generated.isdisjoint(shape.key)

    def made_up(self, table: str, column: str) -> bool:
        """Whether the column holds a generated value, its own or another row's."""
        seen = set()
        while (table, column) not in seen and table in self.schema:
            seen.add((table, column))
            if column in self.schema[table].generated:
                return True
            table, column = self.schema[table].references.get(column, (table, column))
        return False

    def differing(self, table: str, a: Row, b: Row) -> list[str]:
        """The graded columns in which two versions of a row differ."""
        return [
            column
            for column in {**a, **b}
            if a.get(column) != b.get(column) or isinstance(a.get(column), list | dict)
            if self.graded(table, column)
            and not same(a.get(column), b.get(column), self.leeway(table, column))
        ]

    def changed(self, row: RowHistory) -> bool:
        if row.before is None or row.after is None:
            return row.before is not row.after
        return bool(self.differing(row.table, row.before, row.after))

    def histories(self, journal: Iterable[Change]) -> list[RowHistory]:
        """Each graded row that the journal touches, in order of first touch."""
        rows: list[RowHistory] = []
        latest: dict[tuple[str, Key], RowHistory] = {}
        for change in journal:
            if not self.graded(change.table):
                continue
            row = latest.get((change.table, change.key))
            # A generated key that is handed out again belongs to another row.
            if row is None or (row.after is None and self.has_generated_key(change.table)):
                row = RowHistory(change.table, change.key, change.before, None, [])
                latest[change.table, change.key] = row
                rows.append(row)
            row.after = change.after
            row.changes.append(change)
        return rows

    def name(self, table: str, key: Key) -> str:
        columns: Sequence[str] = self.schema[table].key if table in self.schema else ()
        if len(columns) != len(key):
            return f"{table}[{', '.join(map(shown, key))}]"
        return f"{table}[{', '.join(f'{c}={shown(v)}' for c, v in zip(columns, key, strict=True))}]"
