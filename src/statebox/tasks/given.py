"""A task's starting rows, written in YAML or kept in CSV files."""

import re
from collections.abc import Iterator
from pathlib import Path

from statebox.errors import InputError
from statebox.state.backend import RowError, Snapshot
from statebox.state.change import Key, Row
from statebox.state.schema import Table
from statebox.state.text import read_text
from statebox.tasks.nodes import Node
from statebox.tasks.scalars import column_value, kind_of
from statebox.tasks.spreadsheet import find_header, plain_name, records

Pairs = list[tuple[Node, Node]]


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
        for place, pairs in _rows_of(sources, table, root):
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


def _rows_of(sources: Node, table: Table, root: Path) -> Iterator[tuple[Node, Pairs]]:
    for source in sources.one_or_more():
        if not isinstance(source.value, str):
            yield source, source.pairs(f"a row of {table.name}")
            continue
        name = source.text("a row").replace("\\", "/")
        files = [folder / name for folder in (source.path.parent, root) if (folder / name).is_file()]
        if not files:
            raise source.error(
                f"{name} is not beside this file or world.yaml. Give a CSV file, or "
                "a row as {column: value}."
            )
        yield from _csv_rows(files[0], table)


def _csv_rows(path: Path, table: Table) -> Iterator[tuple[Node, Pairs]]:
    text = read_text(path)
    header_line, separator = find_header(text, table.columns)
    header: list[Node | None] = []
    for line, cells in records(path, text, header_line, separator):
        if not header:
            header = [_heading(Node(path, line, cell, "cell"), table) for cell in cells]
            continue
        place = Node(path, line, "")
        if len(cells) < len(header) and any(header[len(cells) :]):
            raise place.error(f"this row has {len(cells)} cells and the header {len(header)}. Fill it up.")
        pairs = []
        for index, cell in enumerate(cells):
            heading = header[index] if index < len(header) else None
            if cell.strip() and heading is None:
                raise place.error(f"{cell!r} has no heading. Put a cell that holds {separator!r} in quotes.")
            if cell.strip() and heading:
                pairs.append((heading, Node(path, line, cell.strip(), "cell")))
                _refuse_doubtful_point(pairs[-1][1], table.columns[str(heading.value)], separator)
        yield place, pairs
    if not header:
        raise InputError(f"{path}:1: this file is empty. Start it with the names of {table.name}'s columns.")


def _refuse_doubtful_point(cell: Node, declared: str, separator: str) -> None:
    """Spreadsheets that separate cells with semicolons write twelve hundred as 1.200."""
    kind, text = kind_of(declared), str(cell.value)
    doubtful = kind == "integer" or (kind in ("real", "number") and separator == ";")
    if doubtful and re.fullmatch(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}", text):
        raise cell.error(
            f"the point in {text} may mark thousands. "
            f"Write {text.replace('.', '')}, or {text}0 for a fraction."
        )


def _heading(cell: Node, table: Table) -> Node | None:
    name = str(cell.value).strip()
    alike = [column for column in table.columns if plain_name(column) == plain_name(name)]
    if name and len(alike) != 1:
        alike = [cell.choice(f"column of {table.name}", table.columns)]
    return Node(cell.path, cell.line, alike[0], "cell") if name else None
