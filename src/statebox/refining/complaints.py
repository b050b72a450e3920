"""Complaints as lines of text, a CSV file or JSON Lines."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from statebox.errors import InputError
from statebox.state.text import read_text
from statebox.tasks.spreadsheet import find_header, plain_name, records

COLUMNS = ("complaint", "text", "message", "body")
LONGEST_COMPLAINT = 100_000
_LARGEST_FILE = 256 * 2**20

_Entry = tuple[int, str, str]
"""A line number, an id or nothing, and the complaint."""


def read_complaints(path: Path, column: str | None = None) -> dict[str, str]:
    """Each complaint under its id, or else its number among them. The file's ending gives its format."""
    text, ending = read_text(path, _LARGEST_FILE), path.suffix.lower()
    names = COLUMNS if column is None else (column,)
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 text, CSV or JSON Lines.")
    if ending in (".csv", ".tsv"):
        entries = _rows(path, text, names)
    elif ending in (".jsonl", ".ndjson", ".json"):
        entries = _objects(path, text, names)
    elif column is None:
        entries = ((line, "", said) for line, said in enumerate(text.split("\n"), 1))
    else:
        raise InputError(f"--column needs a .csv or .jsonl file, and {path} is read as plain text.")
    complaints: dict[str, str] = {}
    lines: dict[str, int] = {}
    for line, given_id, said in entries:
        if not said.strip():
            continue
        if len(said) > LONGEST_COMPLAINT:
            raise InputError(f"{path}:{line}: a complaint may have {LONGEST_COMPLAINT:,} characters at most.")
        id = given_id.strip() or str(len(complaints) + 1)
        if id in lines:
            raise InputError(f"{path}:{line}: the id {id!r} is repeated from line {lines[id]}. Change one.")
        complaints[id], lines[id] = said.strip(), line
    if not complaints:
        raise InputError(f"{path} holds no complaint.")
    return complaints


def _rows(path: Path, text: str, names: Sequence[str]) -> Iterator[_Entry]:
    first, separator = find_header(text, ["id", *names])
    rows = records(path, text, first, separator)
    if (top := next(rows, None)) is None:
        return
    line, header = top
    heading = _chosen(header, names, f"{path}:{line}", "column")
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{path}:{line}: this row has {len(cells)} cells and the header {len(header)}. "
                f"Put a cell that holds {separator!r} in quotes."
            )
        if len(cells) <= header.index(heading):
            raise InputError(f"{path}:{line}: this row ends before its {heading!r}. Fill it up.")
        row = dict(zip(header, cells, strict=False))
        if cells != header:  # Exports that were pasted together repeat their header.
            yield line, _id_in(row), row[heading]


def _objects(path: Path, text: str, names: Sequence[str]) -> Iterator[_Entry]:
    for line, value in _values(path, text):
        if isinstance(value, str):
            yield line, "", value
            continue
        key = _chosen(list(value), names, f"{path}:{line}", "key")
        if not isinstance(value[key], str | None):
            raise InputError(f"{path}:{line}: {key!r} must be text. Put it in quotes.")
        yield line, _id_in(value), value[key] or ""


def _values(path: Path, text: str) -> Iterator[tuple[int, str | dict[str, Any]]]:
    """Each with its line or, in a JSON list, its place."""
    line = 1
    try:
        if text.lstrip().startswith("["):
            yield from enumerate(msgspec.json.decode(text, type=list[str | dict[str, Any]]), 1)
            return
        for line, written in enumerate(text.split("\n"), 1):
            if written.strip():
                yield line, msgspec.json.decode(written, type=str | dict[str, Any])
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'{path}:{line}: each line must be a whole JSON string or object, as in {{"text": "..."}}, '
            f"or the file one list of them ({error})."
        ) from None


def _chosen(present: Sequence[str], names: Sequence[str], place: str, what: str) -> str:
    """The column or key that holds the complaint: the first of `names` that is there."""
    for name in names:
        alike = [key for key in present if plain_name(key) == plain_name(name)]
        if len(alike) > 1:
            raise InputError(f"{place}: the {what} {name!r} is repeated. Keep one of them.")
        if alike:
            return alike[0]
    found = ", ".join(present)[:200] or "none"
    raise InputError(
        f"{place}: there is no {what} called {' or '.join(names)}. It has: {found}. "
        f"Add the name, or choose the {what} with --column."
    )


def _id_in(row: dict[str, Any]) -> str:
    return next(
        (str(value) for key, value in row.items() if plain_name(key) == "id" and value is not None), ""
    )
