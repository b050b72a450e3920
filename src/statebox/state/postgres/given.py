"""Writing a task's starting rows, with the database's own triggers and checks at work."""

from collections.abc import Mapping, Sequence

import psycopg

from statebox.state.backend import RowError
from statebox.state.change import Row
from statebox.state.postgres.clone import Clone
from statebox.state.postgres.connection import Connection, literal, reason_of, run
from statebox.state.postgres.layout import Layout
from statebox.state.postgres.values import INTEGER_TYPES
from statebox.state.schema import quoted


def write_rows(clone: Clone, layouts: Mapping[str, Layout], rows: Sequence[tuple[str, Row]]) -> None:
    """Upsert and commit. Raises RowError, and leaves the transaction to be rolled back."""
    connection = clone.connection
    run(connection, "BEGIN; SET CONSTRAINTS ALL DEFERRED")
    waiting = list(range(len(rows)))
    # Foreign keys cannot be put off unless they were declared so. A row that comes before its parent waits.
    while waiting:
        refused = [
            (i, why) for i in waiting if (why := _upsert(connection, layouts[rows[i][0]], rows[i][1], i))
        ]
        if len(refused) == len(waiting):
            raise RowError(*refused[0])
        waiting = [index for index, _ in reversed(refused)]
    try:
        clone.commit()
    except psycopg.Error as error:
        blamed = (i for i, (table, _) in enumerate(rows) if table.split(".")[-1] == error.diag.table_name)
        raise RowError(next(blamed, 0), reason_of(error)) from None


def _upsert(connection: Connection, layout: Layout, row: Row, index: int) -> str | None:
    """Why the row must wait, if it must."""
    table = layout.table
    if missing := [column for column in table.key if column not in row and column not in table.generated]:
        raise RowError(index, f"it lacks {', '.join(missing)}, and rows are matched by their primary key")
    try:
        key = {column: row.get(column) for column in table.key}
        values = {quoted(column): literal(layout.kinds[column].text(value)) for column, value in row.items()}
        where = layout.matching(key) if key and None not in key.values() else "false"
        if run(connection, f"SAVEPOINT given; SELECT 1 FROM {layout.own_rows} WHERE {where}"):
            sets = ", ".join(f"{quoted(c)} = {values[quoted(c)]}" for c in row if c not in key)
            sql = sets and f"UPDATE {layout.own_rows} SET {sets} WHERE {where}"
        elif row:
            sql = (
                f"INSERT INTO {layout.sql_name} ({', '.join(values)}) OVERRIDING SYSTEM VALUE "
                f"VALUES ({', '.join(values.values())}); {_advancing(layout, row)}"
            )
        else:
            sql = f"INSERT INTO {layout.sql_name} DEFAULT VALUES"
        run(connection, f"{sql}; RELEASE given")
    except psycopg.errors.ForeignKeyViolation as error:
        run(connection, "ROLLBACK TO given; RELEASE given")
        return reason_of(error)
    except psycopg.Error as error:
        raise RowError(index, reason_of(error)) from None
    return None


def _advancing(layout: Layout, row: Row) -> str:
    """A sequence takes no notice of a number that is supplied, and would hand it out again."""
    return "".join(
        f"SELECT setval({literal(name)}, {row[column]}) FROM {name}, pg_sequence "
        f"WHERE seqrelid = {literal(name)}::regclass AND seqincrement > 0 "
        f"AND {row[column]} BETWEEN last_value AND seqmax;"
        for column, name in layout.sequences.items()
        if isinstance(row.get(column), int) and layout.kinds[column].base in INTEGER_TYPES
    )
