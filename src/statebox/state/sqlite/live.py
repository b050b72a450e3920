"""A SQLite file that others use at the same time. The journal needs nothing added to it."""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import apsw

from statebox.errors import InputError, ToolError
from statebox.state.backend import StateLostError
from statebox.state.change import Change, Key, Row
from statebox.state.database import Database
from statebox.state.live import OWN_TABLES, WAIT_SECONDS, Purpose, Rewound
from statebox.state.schema import Schema
from statebox.state.sqlite.journal import Place, Recorder
from statebox.state.sqlite.layout import GATE_PREFIX, Layout, read_layouts
from statebox.state.sqlite.snapshot import apply_change
from statebox.state.sqlite.store import SEAL, GuardedConnection, Handle

T = TypeVar("T")
_DEFINITIONS = f"""
    SELECT sql FROM sqlite_schema WHERE type <> 'index' AND tbl_name NOT GLOB '{GATE_PREFIX}*'
    AND name NOT GLOB 'sqlite_*' ORDER BY name
"""
_FAULTS = (
    *(apsw.BusyError, apsw.LockedError, apsw.IOError, apsw.FullError, apsw.CorruptError),
    *(apsw.CantOpenError, apsw.NotADBError, apsw.ProtocolError),
)
_NEEDS_RIGHTS = "This user must be able to write both the file and its folder"
_NEEDS_ROOM = "Check that its disk has room, and try again"
_REMEDIES: dict[type, str] = {
    apsw.ReadOnlyError: _NEEDS_RIGHTS,
    apsw.CantOpenError: _NEEDS_RIGHTS,
    apsw.FullError: _NEEDS_ROOM,
    apsw.IOError: _NEEDS_ROOM,
    apsw.BusyError: f"Another program held it for {WAIT_SECONDS} seconds: try again when that is done",
    apsw.CorruptError: "Run PRAGMA integrity_check on it",
}


class _Recorder(Recorder):
    """Another connection sees the state before the transaction, so later states must be remembered."""

    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        super().__init__(layouts)
        self.latest: dict[Place, list[tuple[Key, Row]]] = {}

    def changes(
        self, connection: apsw.Connection, open_earlier: Callable[[], apsw.Connection], call: int
    ) -> list[Change]:
        changes = super().changes(connection, open_earlier, call)
        if places := [place for place in self.touched if self._layouts[place[0]].is_opaque]:
            self.latest = self.latest | {place: self._read(connection, place) for place in places}
        return changes

    def _read_earlier(
        self, open_earlier: Callable[[], apsw.Connection]
    ) -> dict[Place, list[tuple[Key, Row]]]:
        return super()._read_earlier(open_earlier) | self.latest


class LiveSqlite(GuardedConnection):
    prefix = GATE_PREFIX
    _recorder: _Recorder

    def __init__(self, path: Path) -> None:
        if not path.is_file() or path.suffix.lower() == ".sql":
            raise InputError(f"{path} is no database. Give --database a SQLite file or a Postgres URL.")
        self.name = str(path)
        self._path = str(path.resolve())
        self.types = {"bytes": "BLOB", "counter": "INTEGER PRIMARY KEY"}
        self.schema: Schema = {}
        self.shape = ""
        self._layouts: dict[str, Layout] = {}
        self._version: int | None = None
        self._log_file: int | None = None
        self._deadline = 0.0
        self._fault: apsw.Error | None = None
        try:
            self._open()
        except apsw.Error as error:
            raise InputError(f"{path} cannot be opened as a database: {error}.") from None

    @contextmanager
    def transaction(self, purpose: Purpose) -> Iterator[None]:
        self._deadline = time.monotonic() + 2 * WAIT_SECONDS
        self._fault, self._recorder.latest = None, {}
        try:
            if self._log_file not in (None, self._find_log_file()):
                super().close()
                self._open()
            self.command("BEGIN" if purpose == "read" else "BEGIN IMMEDIATE")
            if purpose != "read":
                self._look_at_schema()
            yield
            if self.connection.in_transaction:  # A failed call may have rolled it back.
                self.command("COMMIT")
        except apsw.Error as error:
            raise self._lost(error) from None
        finally:
            with suppress(apsw.ConnectionClosedError):
                if self.connection.in_transaction:
                    self.command("ROLLBACK")
            self._log_file = self._log_file or self._find_log_file()

    def has_table(self, name: str) -> bool:
        return bool(
            self.command("SELECT 1 FROM sqlite_schema WHERE name = :name", {"name": GATE_PREFIX + name})
        )

    def read(self, sql: str, lock: bool = False, **params: Any) -> list[Row]:
        self._require_transaction()
        self._trusted = True
        try:
            return super().query(SEAL + sql, params)
        finally:
            self._trusted = False

    def write(self, sql: str, **params: Any) -> None:
        self._require_transaction()
        self.command(sql, params)

    @contextmanager
    def attempt(self, keep: bool = False) -> Iterator[None]:
        latest = self._recorder.latest
        if self.connection.in_transaction:
            self.command("SAVEPOINT statebox_attempt")
        is_kept = False
        try:
            yield
            is_kept = keep
        finally:
            if is_kept:
                self.command("RELEASE statebox_attempt")
            else:
                self._recorder.latest = latest
                self._undo_to("statebox_attempt")

    def transact(self, work: Callable[[Database], T], call: int) -> tuple[T, list[Change]]:
        self._require_transaction()
        handle = Handle(self)
        self.command("SAVEPOINT statebox_call")
        try:
            result = work(handle)
            self._require_transaction()
            if self.connection.status(apsw.SQLITE_DBSTATUS_DEFERRED_FKS)[0]:
                raise ToolError("FOREIGN KEY constraint failed")
            changes = self._recorder.changes(self.connection, self._connect, call)
            self.command("RELEASE statebox_call")
            return result, changes
        except BaseException as error:
            self._undo_to("statebox_call")
            if isinstance(error, apsw.ConstraintError):
                raise ToolError(str(error)) from error
            raise
        finally:
            handle.withdraw()
            self._recorder.clear()
            self._require_no_fault()

    def query(self, sql: str, params: dict[str, Any]) -> list[Row]:
        if GATE_PREFIX in sql.lower():
            raise PermissionError(OWN_TABLES)
        try:
            return super().query(sql, params)
        except _FAULTS as error:
            self._fault = error
            raise
        except apsw.InterruptError:
            self._fault = apsw.InterruptError(f"the calls ran for over {2 * WAIT_SECONDS} seconds")
            raise

    @contextmanager
    def rewinding(self, ignored: Collection[str]) -> Iterator[Rewound]:
        view = Handle(self)
        is_rewinding = False

        def undo(changes: Sequence[Change]) -> Database:
            nonlocal is_rewinding
            if is_rewinding:
                self.command("PRAGMA query_only = OFF")
            else:
                is_rewinding = True
                self.command("SAVEPOINT statebox_walk")
                self._let_database_react(False)
            for change in changes:
                apply_change(self.connection, self._layouts[change.table], change)
            self.command("PRAGMA query_only = ON")
            return view

        try:
            yield Rewound(undo)
        finally:
            view.withdraw()
            if is_rewinding:
                self.command("PRAGMA query_only = OFF")
                self._undo_to("statebox_walk")
                self._let_database_react(True)
                self._recorder.clear()
            self._require_no_fault()

    def session_marks(self) -> set[str]:
        return set()

    def close(self) -> None:
        with suppress(apsw.Error):
            if self._log_file and self._log_file == self._find_log_file():
                self.connection.wal_checkpoint()
        super().close()

    def _open(self) -> None:
        super().__init__(self._connect(), _Recorder(self._layouts))
        # A spill would lock readers out until the end of the transaction, even one that is undone.
        self.command("PRAGMA cache_spill = OFF")
        self._version = None
        self._look_at_schema()
        self._log_file = self._find_log_file()

    def _find_log_file(self) -> int | None:
        """Which file is the write-ahead log, if there is one.

        Python's sqlite3 is another copy of SQLite, and cannot see the locks of ours in the same process. When
        it closes it deletes the log as unused, and what we went on to write there would be lost.
        """
        try:
            return os.stat(f"{self._path}-wal").st_ino  # noqa: PTH116 (a Path costs more than the call)
        except OSError:
            return None

    def _let_database_react(self, reacts: bool) -> None:
        """The journal already holds whatever triggers and cascades did."""
        self.connection.config(apsw.SQLITE_DBCONFIG_ENABLE_TRIGGER, int(reacts))
        self.connection.config(apsw.SQLITE_DBCONFIG_ENABLE_FKEY, int(reacts))

    def _connect(self) -> apsw.Connection:
        connection = apsw.Connection(self._path, flags=apsw.SQLITE_OPEN_READWRITE)
        connection.set_busy_timeout(WAIT_SECONDS * 1000)
        connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)  # Nor may we delete its log.
        return connection

    def _undo_to(self, savepoint: str) -> None:
        if self.connection.in_transaction:
            self.command(f"ROLLBACK TO {savepoint}; RELEASE {savepoint}")

    def _look_at_schema(self) -> None:
        if (version := self.command("PRAGMA schema_version")[0][0]) == self._version:
            return
        # Our own connection's authorizer would refuse some of this.
        with closing(self._connect()) as other, other:
            layouts, definitions = read_layouts(other), other.execute(_DEFINITIONS).fetchall()
        self._layouts.clear()
        self._layouts.update(layouts)
        self.schema = {name: layout.table for name, layout in self._layouts.items()}
        self.shape = hashlib.sha256(repr(definitions).encode()).hexdigest()[:16]
        self._version = version

    def _require_no_fault(self) -> None:
        """A tool or rule may have caught it, but it is not theirs to handle."""
        if self._fault:
            raise self._lost(self._fault)

    def _lost(self, error: apsw.Error) -> StateLostError:
        remedy = _REMEDIES.get(type(error), "Try again")
        return StateLostError(f"{self.name} could not be used: {error}. Nothing was written. {remedy}.")

    def _must_stop(self) -> bool:
        return super()._must_stop() or (not self._trusted and time.monotonic() > self._deadline)
