"""A Postgres database that others use at the same time."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import msgspec
import psycopg
from msgspec.structs import astuple

from statebox.errors import InputError, StateboxError, ToolError
from statebox.state.backend import StateLostError, TypedTable
from statebox.state.change import Change, Row
from statebox.state.database import Database
from statebox.state.live import OWN_TABLES, ConflictError, LocksInUseError, Purpose, Rewound
from statebox.state.postgres.address import parse_address
from statebox.state.postgres.clone import Write
from statebox.state.postgres.codes import OpeningSkippedError, is_fault, is_refusal
from statebox.state.postgres.connection import (
    connect,
    last_value,
    literal,
    reason_of,
    results_of,
    rows_of,
    run,
)
from statebox.state.postgres.journal import Recorder
from statebox.state.postgres.layout import Layout
from statebox.state.postgres.live_audit import LIMITS, SCHEMA, TAKES_LOCK, Watched, watch_tables
from statebox.state.postgres.live_undo import (
    AS_REPLICA,
    QUIETLY,
    NotUndoneError,
    applying,
    if_permitted,
    is_all_of,
)
from statebox.state.postgres.overlay import Catalog, OutOfReachError, Overlay
from statebox.state.postgres.session import SAVEPOINT, Session, is_idle, with_values
from statebox.state.postgres.statements import split
from statebox.state.postgres.values import TEXT_TYPES
from statebox.state.schema import Schema, quoted

T = TypeVar("T")
# LOCK takes no snapshot, so a commit that has waited for its turn sees all that the one before it wrote.
_IN_TURN = f"{LIMITS} LOCK {SCHEMA}.format IN EXCLUSIVE MODE; SELECT {SCHEMA}.watch()"
_OPENINGS = {
    "read": f"BEGIN READ ONLY; {LIMITS} SELECT ''",
    "draft": f"BEGIN ISOLATION LEVEL REPEATABLE READ; {LIMITS} SELECT {SCHEMA}.watch()",
    "commit": f"BEGIN ISOLATION LEVEL SERIALIZABLE; {_IN_TURN}",
    # A snapshot taken before a tool's lock hides what its holder wrote. Such tools count on the usual level.
    "locking commit": f"BEGIN; {_IN_TURN}",
}
# A session's advisory lock outlives a rollback, and so a call that fails.
_UNLOCK = "SELECT pg_advisory_unlock_all()"
_READING = f"SAVEPOINT statebox_step; SET LOCAL transaction_read_only = on; {SAVEPOINT}; SELECT ''"
_RESUMING = "ROLLBACK TO statebox_step; RELEASE statebox_step;"
_SESSION_MARKS = """
    SELECT txid_current(), pg_backend_pid(), session_user, current_user,
        inet_client_addr(), inet_client_port()
"""
_CONFLICTS = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected, OpeningSkippedError)
_ONLY_SAVEPOINTS = re.compile(r"(?: ?(?:SAVEPOINT|RELEASE) \w+;)*")
# Another process made the same table, or first used the same idempotency key or conversation.
_BEATEN_TO_IT = (
    psycopg.errors.UniqueViolation,
    psycopg.errors.DuplicateTable,
    psycopg.errors.DuplicateObject,
)
_noted = msgspec.json.Decoder(list[tuple[int, str | None, str | None]])


class _LockMetError(psycopg.errors.SerializationFailure):
    """It passes for the server's own, so that no tool can catch it for good."""


class LivePostgres:
    prefix = f"{SCHEMA}."

    def __init__(self, url: str) -> None:
        self._address = parse_address(url)
        self.name = repr(self._address)
        self.types = {"bytes": "bytea", "counter": "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"}
        self.schema: Schema = {}
        self.shape = self._ending_call = ""
        self._watched = Watched()
        self._recorder = Recorder({})
        self._unsent = ""
        self._queries_parse = True
        self._purpose: Purpose = "read"
        self._connection = connect(self._address, "statebox gate")

    @contextmanager
    def transaction(self, purpose: Purpose) -> Iterator[None]:
        self._purpose, is_committing = purpose, False
        try:
            self._begin(purpose)
            self._recorder = Recorder(self._watched.layouts)
            yield
            is_committing = True
            ending = results_of(self._connection, f"{self._unsent}{_UNLOCK}; COMMIT")[-1]
            assert ending.command_status == b"COMMIT"
        except psycopg.Error as error:
            raise self._lost(error, is_committing) from None
        finally:
            self._unsent = ""
            if not (self._connection.closed or is_idle(self._connection)):
                with suppress(psycopg.Error):
                    run(self._connection, f"ROLLBACK; {_UNLOCK}")

    def has_table(self, name: str) -> bool:
        return bool(self._value(f"SELECT to_regclass('{SCHEMA}.{name}')::text"))

    def read(self, sql: str, lock: bool = False, **params: Any) -> list[Row]:
        self.write(f"{sql} FOR UPDATE" if lock else sql, **params)
        script, self._unsent = self._unsent, ""
        return rows_of(self._connection, results_of(self._connection, script)[-1])

    def write(self, sql: str, **params: Any) -> None:
        self._unsent += with_values(self._connection, split(sql)[0], params) + ";"

    @contextmanager
    def attempt(self, keep: bool = False) -> Iterator[None]:
        self._unsent += "SAVEPOINT statebox_attempt;"
        is_kept = False
        try:
            yield
            is_kept = keep
        finally:
            if is_kept:
                self._unsent += "RELEASE statebox_attempt;"
            else:
                self._undo_to("statebox_attempt")

    def transact(self, work: Callable[[Database], T], call: int) -> tuple[T, list[Change]]:
        session = Session(self._connection, self._screened)
        self._unsent += f"SAVEPOINT statebox_call; {SAVEPOINT};"
        try:
            if self._queries_parse and _ONLY_SAVEPOINTS.fullmatch(self._unsent):
                session.opening, self._unsent = self._unsent, ""
            else:
                self._value("SELECT ''")
        except psycopg.Error as error:
            raise self._lost(error) from None
        try:
            try:
                result = work(session)
            finally:
                self._unsent = session.opening
            if session.fault:
                raise session.fault
            changes = self._drained(self._ending_call, call)
            self._unsent += "RELEASE statebox_call;"
            return result, changes
        except BaseException as error:
            self._undo_to("statebox_call")
            if is_fault(error):
                session.fault = error
            if is_refusal(error):
                raise ToolError(reason_of(error)) from None
            raise
        finally:
            session.withdraw()
            if session.fault:
                self._queries_parse &= not isinstance(session.fault, OpeningSkippedError)
                raise self._lost(session.fault) from None

    @contextmanager
    def rewinding(self, ignored: Collection[str]) -> Iterator[Rewound]:
        layouts = self._watched.layouts
        undone: list[Change] = []
        overlay: tuple[Overlay, NotUndoneError] | None = None
        lack: InputError | None = None

        def rewritten(sql: str) -> str:
            nonlocal lack
            try:
                return overlay[0].rewritten(self._screened(sql)) if overlay else self._screened(sql)
            except OutOfReachError as obstacle:
                assert overlay
                lack = overlay[1].explained(str(obstacle), self._connection.info.user)
                raise lack from None

        def undo(changes: Sequence[Change]) -> Database:
            nonlocal overlay
            first = _RESUMING if undone else f"SAVEPOINT statebox_walk; {if_permitted(QUIETLY)}"
            undone.extend(changes)
            try:
                if overlay:
                    overlay[0].apply(changes)
                    return view
                try:
                    for change in changes:
                        self._take_back(first, change, ignored)
                        first = ""
                except NotUndoneError as failure:
                    self._value("ROLLBACK TO statebox_walk; SELECT ''")
                    overlay = Overlay(layouts, Catalog(self._connection)), failure
                    overlay[0].apply(undone)
                self._value(_READING)
            except psycopg.Error as error:
                view.fault = error
                raise
            return view

        view = Session(self._connection, rewritten)
        try:
            yield Rewound(undo, lambda change: layouts[change.table].for_rules(change))
        finally:
            view.withdraw()
            if undone:
                self._undo_to("statebox_walk")
            if view.fault:
                raise self._lost(view.fault) from None
            if lack:  # It says nothing of the draft.
                raise lack from None

    def session_marks(self) -> set[str]:
        return {str(mark) for mark in self.read(_SESSION_MARKS)[0].values()}

    def close(self) -> None:
        self._connection.close()

    def _screened(self, sql: str) -> str:
        if SCHEMA in sql.lower():
            raise PermissionError(OWN_TABLES)
        if self._purpose == "commit" and TAKES_LOCK.search(sql):
            raise _LockMetError("a tool takes a lock")
        return sql

    def _take_back(self, first: str, change: Change, ignored: Collection[str]) -> None:
        layout = self._watched.layouts[change.table]
        sql = applying(layout, change)
        sql = if_permitted(sql) if change.table in ignored else sql
        try:
            done = self._drained(f"{first}{sql} SELECT {SCHEMA}.drain()", change.call)
        except psycopg.Error as error:
            if is_fault(error):
                raise
            is_denied = isinstance(error, psycopg.errors.InsufficientPrivilege) and not is_refusal(error)
            right = f"INSERT, UPDATE, DELETE ON {layout.sql_name}" if is_denied else AS_REPLICA
            raise NotUndoneError(reason_of(error), right) from None
        done = [one for one in done if one.table not in ignored]
        if not (is_all_of(change, done) if change.table not in ignored else done == []):
            raise NotUndoneError("triggers or foreign keys act on that", AS_REPLICA)

    def _begin(self, purpose: Purpose) -> None:
        try:
            self._open(purpose)
        except psycopg.Error:
            if not self._connection.closed:
                raise
            # It was lost while idle, or in an earlier transaction that said so.
            self._connection = connect(self._address, "statebox gate")
            self._watched = Watched()
            self._open(purpose)

    def _open(self, purpose: Purpose) -> None:
        if purpose == "read":
            self._value(_OPENINGS[purpose])
        elif not (self._watched.stamp and self._opens_as_watched(purpose)):
            self._look_at_schema()
            if not self._opens_as_watched(purpose):
                raise ConflictError("The schema is being changed. Try again when that is done.")

    def _opens_as_watched(self, purpose: Purpose) -> bool:
        if purpose == "commit" and self._watched.functions_lock:
            self._purpose = purpose = "locking commit"
        catalog_writes, _, stamp = self._value(_OPENINGS[purpose]).partition(" ")
        if stamp != self._watched.stamp:
            run(self._connection, "ROLLBACK")
        self._ending_call = self._watched.ending_call(int(catalog_writes))
        return stamp == self._watched.stamp

    def _look_at_schema(self) -> None:
        self._watched = watch_tables(self._connection)
        self.schema = {
            name: TypedTable(*astuple(one.table), stored=partial(self._stored, one), spellings=one.spellings)
            for name, one in self._watched.layouts.items()
        }
        tables = [(t.name, t.columns, t.key, t.references) for t in self.schema.values()]
        self.shape = hashlib.sha256(msgspec.json.encode(tables)).hexdigest()[:16]

    def _stored(self, layout: Layout, column: str, written: Any) -> Any:
        kind = layout.kinds[column]
        text = kind.text(written)
        if kind.is_array or kind.base not in TEXT_TYPES:
            try:
                text = self._value(
                    f"SELECT format('%s', CAST({literal(text)} AS {layout.table.columns[column]}))"
                )
            except psycopg.DataError as error:
                raise ValueError(reason_of(error)) from None
        return kind.plain(text)

    def _value(self, script: str) -> str:
        script, self._unsent = self._unsent + script, ""
        return last_value(self._connection, script)

    def _drained(self, script: str, call: int) -> list[Change]:
        writes = []
        for number, was, now in _noted.decode(self._value(script)):
            layout, part = self._watched.parts[number]
            texts = (text and part.in_table_order(text) for text in (was, now))
            writes.append(Write(layout.table.name, *texts))
        return self._recorder.changes(writes, call)

    def _undo_to(self, savepoint: str) -> None:
        """What is unsent may be the savepoint itself, or may fail in a transaction that has failed."""
        head, made, _ = self._unsent.rpartition(f"SAVEPOINT {savepoint};")
        self._unsent = head if made else f"ROLLBACK TO {savepoint}; RELEASE {savepoint};"

    def _lost(self, error: psycopg.Error, is_committing: bool = False) -> StateboxError:
        reason = self._address.hide(reason_of(error))
        if isinstance(error, _LockMetError):
            return LocksInUseError(reason)
        if isinstance(error, (*_CONFLICTS, *_BEATEN_TO_IT)):
            return ConflictError(
                f"Other transactions kept getting in the way: {reason}. Nothing was written."
            )
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            user = quoted(self._connection.info.user)
            return InputError(
                f"The gate is not set up for this user of {self.name}: {reason}. As the owner of the tables, "
                f"run `statebox gate prepare`, and then: GRANT USAGE ON SCHEMA {SCHEMA} TO {user}; "
                f"GRANT SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA {SCHEMA} TO {user}"
            )
        if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            return InputError(f"{self.name} is read-only: {reason}. Give --database one that can be written.")
        if is_committing and self._connection.closed:
            return StateLostError(
                f"The connection to {self.name} was lost while committing: {reason}. All or nothing was "
                "written: look at the draft to see which. It is safe to try again."
            )
        what = "was lost" if self._connection.closed else "failed"
        return StateLostError(
            f"The connection to {self.name} {what}: {reason}. Nothing was written; try again."
        )
