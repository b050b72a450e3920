"""A world's starting database, from a SQL script or a SQLite file."""

import hashlib
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import apsw

from statebox.errors import InputError
from statebox.state.sqlite.pages import Pages, connect
from statebox.state.sqlite.snapshot import SqliteSnapshot
from statebox.state.text import read_text

MAX_SEED_BYTES = 2 * 2**30
MAX_STATEMENT_SECONDS = 300
_MAGIC = b"SQLite format 3\0"
_HEADER_BYTES = 100
_WRITE_VERSION, _WAL = 18, 2
_COPY_ATTEMPTS = 5
_POSTGRES_ONLY = re.compile(
    r"PostgreSQL database dump|CREATE (EXTENSION|SCHEMA|SEQUENCE|TYPE|FUNCTION)\b"
    r"|AS IDENTITY|'::\w|DEFAULT now\(",
    re.IGNORECASE,
)
_NEEDS_A_SERVER = (
    "is for Postgres, and a file can only be SQLite's. Load it into a database with psql or pg_restore, "
    "and give that one's URL: postgresql://USER@HOST/DATABASE."
)
_QUOTED = r"""'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]"""
_COMMENT = r"--[^\n]*|/\*.*?\*/"
_GAP = re.compile(rf"(?:\s|{_COMMENT})*", re.DOTALL)
_SEMICOLON = re.compile(rf"""(?:[^;'"`\[/-]++|{_QUOTED}|{_COMMENT}|[^;])*+;""", re.DOTALL)
_QUOTED_OR_GAP = re.compile(rf"({_QUOTED})|(?:\s|{_COMMENT})+", re.DOTALL)


def load_seed(path: Path, now: datetime) -> tuple[SqliteSnapshot, str]:
    """The database at `path`, which is only read, and a hash of its content."""
    if path.stat().st_size > MAX_SEED_BYTES:
        raise InputError(f"{path} is over {MAX_SEED_BYTES >> 30} GB. Use a copy with fewer rows.")
    try:
        if path.suffix.lower() == ".sql":
            script = read_text(path, MAX_SEED_BYTES)
            image = _run_script(path, script, now)
            content = _QUOTED_OR_GAP.sub(lambda match: match[1] or " ", script).strip().encode()
            digest = hashlib.sha256(content)
        else:
            image = read_image(path)
            # The header holds counters that move when nothing else does.
            digest = hashlib.sha256(memoryview(image)[_HEADER_BYTES:])
        snapshot = SqliteSnapshot(Pages(image), now) if image else None
    except (apsw.Error, OSError) as error:
        raise InputError(f"{path} cannot be read as a database: {error}") from None
    if snapshot is None or not snapshot.schema:
        raise InputError(f"{path} has no tables. Give a database, or a script with CREATE TABLE statements.")
    return snapshot, digest.hexdigest()


def read_image(path: Path) -> bytes:
    """The bytes of a SQLite file with all that was committed to it, as a file that needs no other."""
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if header.startswith(b"PGDMP"):
        raise InputError(f"{path} {_NEEDS_A_SERVER}")
    if len(header) < _HEADER_BYTES or not header.startswith(_MAGIC):
        raise InputError(f"{path} is not a SQLite file. The name of a SQL script must end in .sql.")
    # A copy is whole only if nobody wrote the file meanwhile. Its log may grow, as that has checksums.
    for _ in range(_COPY_ATTEMPTS):
        written = path.stat().st_mtime_ns
        image = _copied(path.resolve(), header[_WRITE_VERSION] == _WAL)
        if path.stat().st_mtime_ns == written:
            return image
    raise InputError(f"{path} keeps being written. Use a copy, made with: VACUUM INTO 'copy.db'")


def _copied(path: Path, is_in_wal_mode: bool) -> bytes:
    logs = [suffix for suffix in ("-wal", "-journal") if Path(f"{path}{suffix}").exists()]
    if not (logs or is_in_wal_mode):
        return path.read_bytes()
    # Even a read-only connection writes beside a file in WAL mode, so SQLite gets only a copy.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "seed")
        for suffix in ("", *logs):
            with suppress(FileNotFoundError):  # A log goes when its writer is done.
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        with closing(apsw.Connection(str(copy))) as connection:
            connection.execute("SELECT count(*) FROM sqlite_schema; PRAGMA journal_mode = DELETE").fetchall()
        return copy.read_bytes()


def _run_script(path: Path, script: str, now: datetime) -> bytes:
    deadline = 0.0
    with closing(connect(None, now, "seed")) as connection:
        connection.authorizer = _keep_to_one_database
        connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
        for start, statement in _statements(script):
            deadline = time.monotonic() + MAX_STATEMENT_SECONDS
            try:
                for _ in connection.execute(statement, can_cache=False):
                    pass
            except (apsw.Error, ValueError) as error:
                if isinstance(error, apsw.SQLError) and _POSTGRES_ONLY.search(script):
                    raise InputError(f"{path} {_NEEDS_A_SERVER} SQLite says: {error}.") from None
                within = statement.encode()[: max(0, getattr(error, "error_offset", 0))]
                line = script.count("\n", 0, start) + within.count(b"\n") + 1
                raise InputError(f"{path}:{line}: {_explain(error)}") from None
        if connection.in_transaction:
            connection.execute("COMMIT")
        return connection.serialize("main") or b""


def _explain(error: Exception) -> str:
    if isinstance(error, apsw.InterruptError):
        return f"this statement ran for over {MAX_STATEMENT_SECONDS} seconds. Does it ever end?"
    if isinstance(error, apsw.AuthError):
        return "a script cannot open other files. Put all tables in this one."
    return f"{error}. Mend the statement so that SQLite accepts it."


def _keep_to_one_database(action: int, file: str | None, *context: str | None) -> int:
    # VACUUM attaches a file with an empty name.
    return apsw.SQLITE_DENY if action == apsw.SQLITE_ATTACH and file != "" else apsw.SQLITE_OK


def _statements(script: str) -> Iterator[tuple[int, str]]:
    end = 0
    while (gap := _GAP.match(script, end)) and gap.end() < len(script):
        start = end = gap.end()
        while end < len(script):
            semicolon = _SEMICOLON.match(script, end)
            end = semicolon.end() if semicolon else len(script)
            # A trigger's body holds semicolons of its own.
            if "\0" in script[start:end] or apsw.complete(script[start:end]):
                break
        yield start, script[start:end]
