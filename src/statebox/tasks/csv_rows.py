"""A table's rows from a CSV file, refusing what a spreadsheet may have rewritten."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from statebox.errors import InputError
from statebox.state.change import Row
from statebox.state.schema import Table
from statebox.state.text import read_text
from statebox.tasks.nodes import Node
from statebox.tasks.scalars import kind_of
from statebox.tasks.spreadsheet import find_header, plain_name, records

_NULLS = ("NULL", r"\N")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_LOCAL_DATE = re.compile(
    r"(\d{1,4}[-/. ]+(\d\d?|[^\W\d]{3,9})[-/., ]+\d{1,4}|[^\W\d]{3,9} \d\d?, \d{4}|\d{5})\b"
)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2}\.[0-9]{3}")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d\d")
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)


def csv_rows(
    path: Path, table: Table, sample: Sequence[Row]
) -> Iterator[tuple[Node, list[tuple[Node, Node]]]]:
    """Each row's place, with its headings and cells. `sample` shows how the table spells its dates."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a workbook. Save its sheet as CSV UTF-8, and name that file.")
    text = read_text(path)
    header_line, separator = find_header(text, table.columns)
    rows = records(path, text, header_line, separator)
    line, cells = next(rows, (1, []))
    if not cells:
        raise InputError(f"{path}:1: this file is empty. Start it with the names of {table.name}'s columns.")
    header = [_heading(Node(path, line, cell, "cell"), table) for cell in cells]
    kinds = {
        column: _kind(declared, [row[column] for row in sample]) for column, declared in table.columns.items()
    }
    for line, cells in rows:
        place = Node(path, line, "")
        if any(header[len(cells) :]):
            raise place.error(f"this row has {len(cells)} cells and the header {len(header)}. Fill it up.")
        if _TOTAL.fullmatch(cells[0].strip()) and not all(map(str.strip, cells)):
            raise place.error("this looks like a row of totals. Remove it, or give the row in YAML.")
        pairs = []
        for index, cell in enumerate(map(str.strip, cells)):
            heading = header[index] if index < len(header) else None
            if cell and heading is None:
                raise place.error(f"{cell!r} has no heading. Put a cell that holds {separator!r} in quotes.")
            if cell and heading:
                if doubt := _doubt(cell, kinds[str(heading.value)], separator):
                    raise place.error(doubt)
                pairs.append((heading, place if cell in _NULLS else Node(path, line, cell, "cell")))
        yield place, pairs


def _heading(cell: Node, table: Table) -> Node | None:
    name = str(cell.value).strip()
    alike = [column for column in table.columns if plain_name(column) == plain_name(name)]
    if name and len(alike) != 1:
        alike = [cell.choice(f"column of {table.name}", table.columns)]
    return Node(cell.path, cell.line, alike[0], "cell") if name else None


def _kind(declared: str, values: Sequence[object]) -> str:
    held = [value for value in values if value not in (None, "")]
    if held:
        is_dated = all(isinstance(value, str) and _ISO_DATE.match(value) for value in held)
    else:
        is_dated = declared.upper().startswith(("DATE", "TIMESTAMP"))
    return "date" if is_dated else kind_of(declared)


def _doubt(cell: str, kind: str, separator: str) -> str | None:
    if kind == "date" and _LOCAL_DATE.match(cell) and not _ISO_DATE.match(cell):
        return f"{cell} is a date as a spreadsheet rewrites it. Format the column as yyyy-mm-dd."
    if kind in ("integer", "text") and _ROUNDED.fullmatch(cell):
        return f"{cell} is a long number that a spreadsheet has rounded. Format the column as text."
    # Spreadsheets that separate cells with semicolons write twelve hundred as 1.200.
    if (kind == "integer" or (kind in ("real", "number") and separator == ";")) and _THOUSANDS.fullmatch(
        cell
    ):
        whole = cell.replace(".", "")
        return f"the point in {cell} may mark thousands. Write {whole}, or {cell}0 for a fraction."
    return None
