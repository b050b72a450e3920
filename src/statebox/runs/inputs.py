"""Reading files of JSON, plain or gzipped."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from statebox.errors import InputError

_LONGEST_TEXT = 2**30


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    try:
        with path.open("rb") as file:
            zipped = file.peek(2).startswith(b"\x1f\x8b")
            with io.TextIOWrapper(gzip.GzipFile(fileobj=file) if zipped else file, "utf-8-sig") as text:
                yield text
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is cut off or damaged: {error}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, or is cut off. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def whole_text(path: Path) -> str:
    with open_text(path) as text:
        if len(whole := text.read(_LONGEST_TEXT)) == _LONGEST_TEXT:
            raise InputError(f"{path} is one document of over 1 GB, which is too large to read.")
        return whole


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, counted from 1."""
    with open_text(path) as text:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_TEXT), ""), 1):
            if len(line) == _LONGEST_TEXT:
                raise InputError(f"{path}, line {number}: a line may hold at most 1 GB.")
            if not line.isspace():
                yield number, line
