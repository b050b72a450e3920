"""Opening a run file safely: what it is, who may write to it, and what its faults mean."""

import errno
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw
import msgspec

from statebox.errors import InputError, StateboxError

APPLICATION_ID = 0x53424F58
FORMAT_VERSION = 1
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_HEADER = struct.Struct(">16s44xI4xI")
_MAGIC = b"SQLite format 3\0"
_PATIENCE_MS = 10_000


def holds_nothing(path: Path) -> bool:
    """True of a missing or empty file, which a new run may take."""
    with explained(path):
        return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def require_new(path: Path) -> None:
    if not holds_nothing(path):
        raise InputError(f"{path} already exists and was left as it is. Give --out another name.")


def require_run(path: Path) -> None:
    """Judge by the header alone, since even a read-only connection leaves files beside some databases."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the file that `statebox run --out` wrote.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. A run is one file, such as {path / 'run.db'}.")
    magic, version, application = _HEADER.unpack(_header(path).ljust(_HEADER.size))
    if magic != _MAGIC or application != APPLICATION_ID:
        raise InputError(f"{path} is not a statebox run, and was left as it is.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} is in run format {version}, from a newer statebox; this one reads format "
            f"{FORMAT_VERSION}. It was left as it is. Upgrade statebox to use it."
        )


def is_database(path: Path) -> bool:
    with explained(path):
        return _header(path).startswith(_MAGIC)


def _header(path: Path) -> bytes:
    if not path.is_file():
        return b""
    # Closing a file that Python opened would drop the locks that this process holds on it.
    file = apsw.VFSFile("", str(path.resolve()), [apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_MAIN_DB, 0])
    try:
        return file.xRead(_HEADER.size, 0)
    finally:
        file.xClose()


def connect_to_read(path: Path) -> apsw.Connection:
    """It sees the run as it is now, whatever a writer adds, so that a report's figures agree."""
    require_run(path)
    db = apsw.Connection(str(path.resolve()), flags=apsw.SQLITE_OPEN_READONLY)
    db.set_busy_timeout(_PATIENCE_MS)
    try:
        db.execute("BEGIN; PRAGMA schema_version").fetchall()
    except (apsw.CantOpenError, apsw.ReadOnlyError):
        # A file left in WAL mode, in a read-only folder. With no log beside it, it is whole.
        db.close()
        if not holds_nothing(Path(f"{path.resolve()}-wal")):
            raise
        flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
        return apsw.Connection(f"{path.resolve().as_uri()}?immutable=1", flags=flags)
    return db


@contextmanager
def connect_to_write(path: Path) -> Iterator[apsw.Connection]:
    """The one connection that may write to `path`. It leaves a single file behind, or none if unused."""
    real = path.resolve()
    if not holds_nothing(path):
        require_run(path)
    real.parent.mkdir(parents=True, exist_ok=True)
    with _sole_writer(path):
        try:
            with closing(apsw.Connection(str(real))) as db:
                db.set_busy_timeout(_PATIENCE_MS)
                try:
                    yield db
                finally:
                    _stop_logging(db)
        finally:
            if holds_nothing(real):
                real.unlink(missing_ok=True)


@contextmanager
def connect_to_draft(path: Path) -> Iterator[apsw.Connection]:
    """A new database, in one transaction, that takes the name `path` if the block ends well."""
    require_new(path)
    real = path.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(f"{real}-partial")
    with _sole_writer(path):
        draft.unlink(missing_ok=True)  # A killed command's.
        try:
            with closing(apsw.Connection(str(draft))) as db:
                db.execute("PRAGMA journal_mode = MEMORY; BEGIN").fetchall()
                yield db
                db.execute("COMMIT")
            require_new(path)
            # SQLite would apply the log of a killed run, whose file was then deleted, to this one.
            for log in ("wal", "shm", "journal"):
                Path(f"{real}-{log}").unlink(missing_ok=True)
            draft.replace(real)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def transaction(db: apsw.Connection) -> Iterator[None]:
    """Unlike `with db`, it keeps the cause when a full disk has made SQLite roll back by itself."""
    if db.in_transaction:  # A draft's.
        yield
        return
    db.execute("BEGIN")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def start_logging(db: apsw.Connection) -> None:
    """With a write-ahead log a commit needs no flush, survives a kill, and never waits for a reader."""
    db.pragma("journal_mode", "wal")
    db.pragma("synchronous", "normal")


def empty(db: apsw.Connection, path: Path) -> None:
    """Leave the file holding nothing, so that its writer deletes it before letting go of the lock."""
    _stop_logging(db)
    db.close()
    os.truncate(path, 0)


def _stop_logging(db: apsw.Connection) -> None:
    # A reader or a full disk can prevent this. The log then stays, and nothing is lost.
    with suppress(apsw.Error):
        db.set_busy_timeout(2000)
        if db.pragma("journal_mode") == "wal":
            db.pragma("wal_checkpoint", "truncate")
            db.pragma("journal_mode", "delete")


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
    """SQLite's own lock on an empty file: it works on every system and ends with the process."""
    lock = Path(f"{path.resolve()}-lock")
    with closing(apsw.Connection(str(lock))) as holder:
        try:
            holder.execute("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE").fetchall()
        except apsw.BusyError:
            raise InputError(
                f"Another statebox command is writing to {path}. Wait for it, or give --out another name."
            ) from None
        try:
            yield
        finally:
            if os.name == "nt":  # Windows cannot delete an open file.
                holder.close()
            with suppress(OSError):
                lock.unlink()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (apsw.BusyError, apsw.ProtocolError):
        raise InputError(
            f"Another command or program is using {path}. Wait for it or close it, and repeat the command."
        ) from None
    except (apsw.FullError, apsw.IOError) as error:
        raise _no_room(path, error) from None
    except (apsw.CantOpenError, apsw.ReadOnlyError, apsw.PermissionsError, OSError) as error:
        if getattr(error, "errno", None) in NO_ROOM:
            raise _no_room(path, error) from None
        raise InputError(
            f"Cannot use {path}: {error}. Check that it and its folder are not read-only."
        ) from None
    except (apsw.Error, msgspec.DecodeError, UnicodeDecodeError, RecursionError, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut off: {error}. Restore it from a copy.") from None


def _no_room(path: Path, error: Exception) -> StateboxError:
    return StateboxError(
        f"Could not use {path}: the disk is full or failing ({error}). "
        "Stored trials are kept. Free some space and repeat the command."
    )
