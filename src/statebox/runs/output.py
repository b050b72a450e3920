"""Writing a text file whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from statebox.arguments import StrPath
from statebox.errors import InputError, StateboxError
from statebox.runs.access import NO_ROOM, is_database


@contextmanager
def replacing(path: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """What `path` holds stays until the block has ended well. A database is never replaced."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device.
            with path.open("w", encoding=encoding, newline="") as stream:
                yield stream
            return
        if is_database(path):
            raise InputError(f"{path} is a run or a database, and was left as it is. Name another file.")
        real = path.resolve()
        if real.exists() and not os.access(real, os.W_OK):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        real.parent.mkdir(parents=True, exist_ok=True)
        draft = real.with_name(f".statebox-{secrets.token_hex(4)}")
        try:
            with draft.open("x", encoding=encoding, newline="") as stream:
                with suppress(OSError):
                    shutil.copymode(real, draft)
                yield stream
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if error.errno in NO_ROOM:
            raise StateboxError(f"Cannot write {path}: the disk is full. Free some space.") from None
        advice = "Check that it and its folder are not read-only."
        raise InputError(f"Cannot write {path}: {error.strerror}. {advice}") from None


def write(path: StrPath, pieces: Iterable[str]) -> None:
    with replacing(Path(path).expanduser()) as file:
        file.writelines(pieces)
