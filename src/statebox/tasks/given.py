"""A task's starting rows, written in YAML or kept in CSV files."""

from collections.abc import Iterator
from pathlib import Path

from statebox.state.backend import RowError, Snapshot
from statebox.state.change import Key, Row
from statebox.state.schema import Table
from statebox.tasks.csv_rows import csv_rows
from statebox.tasks.nodes import Node
from statebox.tasks.scalars import column_value

Pairs = list[tuple[Node, Node]]
_ROWS_TO_SAMPLE = 20


def read_row(pairs: Pairs, table: Table) -> Row:
    return {column: column_value(value, table, column) for column, value in by_column(pairs, table).items()}


def by_column(pairs: Pairs, table: Table) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for key, value in pairs:
        column = key.choice(f"column of {table.name}", table.columns, key.hint(value))
        if column in nodes:
            raise key.error(f"{column} is repeated. Keep one of them.")
        nodes[column] = value
    return nodes


def apply_given(given: Node, seed: Snapshot, root: Path) -> tuple[Snapshot, list[tuple[str, Row]]]:
    """The task's starting state, and the rows that make it differ from the seed."""
    rows: list[tuple[str, Row]] = []
    places: list[Node] = []
    for name, sources in given.pairs("`given`"):
        table = seed.schema[name.choice("table", seed.schema)]
        seen: dict[tuple[Path, Key], Node] = {}
        for place, pairs in _rows_of(sources, table, seed, root):
            row = read_row(pairs, table)
            key = tuple(row.get(column) for column in table.key)
            if key and None not in key and (first := seen.setdefault((place.path, key), place)) is not place:
                raise place.error(f"this row repeats the primary key of line {first.line}. Keep one of them.")
            rows.append((table.name, row))
            places.append(place)
    try:
        return seed.with_rows(rows), rows
    except RowError as error:
        table_name = rows[error.index][0]
        raise places[error.index].error(f"{table_name} refuses this row: {error}. Mend the row.") from None


def _rows_of(sources: Node, table: Table, seed: Snapshot, root: Path) -> Iterator[tuple[Node, Pairs]]:
    for source in sources.one_or_more():
        if not isinstance(source.value, str):
            yield source, source.pairs(f"a row of {table.name}")
            continue
        name = source.name("a row").replace("\\", "/")
        files = [folder / name for folder in (source.path.parent, root) if (folder / name).is_file()]
        if not files:
            raise source.error(
                f"{name} is not beside this file or world.yaml. Give a CSV file, or "
                "a row as {column: value}."
            )
        yield from csv_rows(files[0], table, [row for _, row in seed.find(table.name, {}, _ROWS_TO_SAMPLE)])
