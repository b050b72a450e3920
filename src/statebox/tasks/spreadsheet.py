"""CSV as spreadsheets save it: any usual separator, and perhaps a title above the header."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from statebox.errors import InputError

_SEPARATORS = ",;\t|"
_LINES_BEFORE_HEADER = 20


def records(path: Path, text: str, first_line: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text).readlines()[first_line - 1 :]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = first_line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}:{line}: this is not valid CSV: {error}. Check the row's quotes.") from None


def find_header(text: str, columns: Iterable[str]) -> tuple[int, str]:
    """The first line and separator that name most columns, since a title may stand above the header."""
    known = set(map(plain_name, columns))
    scores = {
        (number, separator): len(known.intersection(map(plain_name, line.split(separator))))
        for number, line in enumerate(text.split("\n", _LINES_BEFORE_HEADER)[:_LINES_BEFORE_HEADER], 1)
        for separator in _SEPARATORS
    }
    return max(scores, key=scores.__getitem__)


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
