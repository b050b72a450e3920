"""One trial's SQLite database, and the guarded handle through which tools and rules reach it."""

import json
import secrets
from collections.abc import Callable, Collection, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from typing import Any, TypeVar
from uuid import UUID

import apsw

from statebox.errors import ToolError
from statebox.state.backend import (
    FORBIDDEN,
    MAX_ROWS_READ,
    MAX_ROWS_WRITTEN,
    TOO_MANY_READS,
    TOO_MANY_WRITES,
)
from statebox.state.change import Change, Row
from statebox.state.database import Database
from statebox.state.sqlite.journal import Recorder
from statebox.state.sqlite.keys import KeyWatch
from statebox.state.sqlite.layout import Layout
from statebox.state.sqlite.pages import Pages, connect

T = TypeVar("T")

_ALLOWED = {
    apsw.SQLITE_SELECT,
    apsw.SQLITE_READ,
    apsw.SQLITE_FUNCTION,
    apsw.SQLITE_RECURSIVE,
    apsw.SQLITE_SAVEPOINT,
}
_WRITES = {apsw.SQLITE_INSERT, apsw.SQLITE_UPDATE, apsw.SQLITE_DELETE}
# The pre-update hook is silent on these.
_UNJOURNALLED = ("sqlite_sequence", "sqlite_stat1", "sqlite_stat4")
_INSPECTING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info", "index_xinfo"),
    *("foreign_key_list", "foreign_key_check", "database_list"),
}
# Harmless when given no value. Full-text and R*Tree tables read some of these themselves.
_SETTING_PRAGMAS = {"data_version", "page_size", "foreign_keys", "user_version", "schema_version", "encoding"}
# Our statements are cached as authorized, so no tool may be able to spell one.
SEAL = f"/* {secrets.token_hex(8)} */ "


class Handle:
    """A Database that works until it is withdrawn."""

    def __init__(self, store: "GuardedConnection") -> None:
        self._store: GuardedConnection | None = store

    def query(self, sql: str, /, **params: Any) -> list[Row]:
        if self._store is None:
            raise RuntimeError("this `db` belongs to a call that has ended")
        return self._store.query(sql, params)

    def withdraw(self) -> None:
        self._store = None


class GuardedConnection:
    """Lets a tool read and write rows, and nothing else."""

    def __init__(self, connection: apsw.Connection, recorder: Recorder) -> None:
        self._recorder = recorder
        self._watch: KeyWatch | None = None
        self._trusted = False
        self._stopped = False
        self.connection = connection
        connection.config(apsw.SQLITE_DBCONFIG_ENABLE_FKEY, 1)
        connection.config(apsw.SQLITE_DBCONFIG_DEFENSIVE, 1)
        connection.convert_binding = _bindable
        connection.preupdate_hook(self._recorder.note)
        connection.set_progress_handler(self._must_stop, 20_000)
        connection.authorizer = self._authorize

    def query(self, sql: str, params: dict[str, Any]) -> list[Row]:
        self._require_transaction()
        self._recorder.note_query(sql)
        if self._watch:
            self._watch.sql = sql
        rows: list[Row] = []
        cursor = self.connection.cursor()
        description, names = None, []
        try:
            for values in cursor.execute(sql, params):
                if (current := cursor.get_description()) is not description:
                    description, names = current, [column[0] for column in current]
                rows.append(dict(zip(names, values, strict=True)))
                if len(rows) > MAX_ROWS_READ:
                    raise ToolError(TOO_MANY_READS)
        except apsw.AuthError:
            raise PermissionError(FORBIDDEN) from None
        except KeyError as error:
            raise TypeError(f"the query has no value for its parameter :{error.args[0]}") from None
        except apsw.InterruptError:
            self._require_few_writes()
            raise
        finally:
            cursor.close(force=True)
        self._require_few_writes()
        return rows

    def command(self, sql: str, params: dict[str, Any] | None = None) -> list[Any]:
        """Run a statement of our own."""
        self._trusted = True
        try:
            return self.connection.execute(SEAL + sql, params).fetchall()
        finally:
            self._trusted = False

    def stop(self) -> None:
        self._stopped = True

    def close(self) -> None:
        self.connection.close(force=True)

    def _require_transaction(self) -> None:
        if self._stopped:
            raise RuntimeError("the call was stopped")
        # After OR ROLLBACK, a tool that caught the error would otherwise go on to commit by itself.
        if not self.connection.in_transaction:
            raise ToolError("the database rolled this call back")

    def _require_few_writes(self) -> None:
        if len(self._recorder.touched) > MAX_ROWS_WRITTEN:
            raise ToolError(TOO_MANY_WRITES)

    def _must_stop(self) -> bool:
        return not self._trusted and (self._stopped or len(self._recorder.touched) > MAX_ROWS_WRITTEN)

    def _authorize(self, action: int, first: str | None, second: str | None, *context: str | None) -> int:
        allowed = action in _ALLOWED or self._trusted or (action in _WRITES and first not in _UNJOURNALLED)
        if not allowed and action == apsw.SQLITE_PRAGMA:
            name = str(first).lower()
            allowed = name in _INSPECTING_PRAGMAS or (name in _SETTING_PRAGMAS and second is None)
        return apsw.SQLITE_OK if allowed else apsw.SQLITE_DENY


class SqliteStore(GuardedConnection):
    def __init__(self, pages: Pages, layouts: Mapping[str, Layout], now: datetime, luck: int) -> None:
        super().__init__(connect(pages, now, f"trial {luck}"), Recorder(layouts))
        self._pages = pages
        self._layouts = layouts
        self._now = now

    def transact(self, work: Callable[[Database], T], call: int) -> tuple[T, list[Change]]:
        handle = Handle(self)
        self.command("BEGIN")
        try:
            result = work(handle)
            self._require_transaction()
            changes = self._recorder.changes(self.connection, self._open_earlier, call)
            self.command("COMMIT")
            return result, changes
        except apsw.ConstraintError as error:
            raise ToolError(str(error)) from error
        finally:
            handle.withdraw()
            self._recorder.clear()
            if self.connection.in_transaction:
                self.command("ROLLBACK")

    def watch_keys(self, tables: Collection[str]) -> set[str]:
        layouts = [self._layouts[name] for name in tables if not self._layouts[name].shadow]
        self._watch = KeyWatch(self.connection, layouts, self.command)
        return self._watch.supplied

    def _open_earlier(self) -> apsw.Connection:
        return connect(self._pages.fork(), self._now, "")


def _bindable(cursor: apsw.Cursor | None, position: int, value: Any) -> Any:
    """What a tool's typed arguments are stored as."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime):
        return value.isoformat(" ")
    if isinstance(value, date | time | Decimal | UUID):
        return str(value)
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=lambda part: _bindable(None, position, part))
    raise TypeError(f"a {type(value).__name__} cannot be a parameter of a query")
