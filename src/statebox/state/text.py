"""Reading a text file that a user wrote."""

from pathlib import Path

from statebox.errors import InputError

MAX_TEXT_BYTES = 16 * 2**20


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text, with any byte order mark dropped and every line ending as a newline."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is over {limit >> 20} MB. Split it, or put bulk rows in a database.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
