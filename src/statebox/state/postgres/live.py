"""A Postgres database that others use at the same time."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import msgspec
import psycopg
from msgspec.structs import astuple

from statebox.errors import InputError, ToolError
from statebox.state.backend import StateLostError, TypedTable
from statebox.state.change import Change, Row
from statebox.state.database import Database
from statebox.state.live import OWN_TABLES, WAIT_SECONDS, ConflictError, Purpose, Rewound
from statebox.state.postgres.address import parse_address
from statebox.state.postgres.clone import Write
from statebox.state.postgres.connection import (
    connect,
    last_value,
    learn_types,
    literal,
    reason_of,
    results_of,
    rows_of,
    run,
)
from statebox.state.postgres.journal import Recorder
from statebox.state.postgres.layout import Layout, Part, read_layouts
from statebox.state.postgres.live_audit import SCHEMA, WATCH, is_installed, settling, watch_tables
from statebox.state.postgres.live_undo import NOT_UNDONE, QUIETLY, applying
from statebox.state.postgres.session import (
    REFUSALS,
    SAVEPOINT,
    OpeningSkippedError,
    Session,
    is_idle,
    with_values,
)
from statebox.state.postgres.statements import split
from statebox.state.postgres.values import TEXT_TYPES
from statebox.state.schema import Schema

T = TypeVar("T")
_LIMITS = "".join(
    f"SET LOCAL {name}_timeout = '{WAIT_SECONDS}s';" for name in ("statement", "idle_in_transaction_session")
)
# LOCK takes no snapshot, so a commit that has waited for its turn sees all that the one before it wrote.
_OPENINGS = {
    "read": f"BEGIN READ ONLY; {_LIMITS}",
    "draft": f"BEGIN ISOLATION LEVEL REPEATABLE READ; {_LIMITS}{WATCH}",
    "commit": f"BEGIN ISOLATION LEVEL SERIALIZABLE; {_LIMITS}{WATCH} LOCK {SCHEMA}.format IN EXCLUSIVE MODE;",
}
_STAMP, _DRAIN = f"SELECT {SCHEMA}.stamp()", f"SELECT {SCHEMA}.drain()"
_ONE_AT_A_TIME = f"SELECT pg_advisory_xact_lock(hashtext('{SCHEMA}'))"
_CONFLICTS = (psycopg.errors.SerializationFailure, psycopg.errors.DeadlockDetected, OpeningSkippedError)
_ONLY_SAVEPOINTS = re.compile(r"(?: ?(?:SAVEPOINT|RELEASE) \w+;)*")
# Another process made the same table, or first used the same idempotency key or conversation.
_BEATEN_TO_IT = (
    psycopg.errors.UniqueViolation,
    psycopg.errors.DuplicateTable,
    psycopg.errors.DuplicateObject,
)
_MEDDLING = re.compile(rf"{SCHEMA}|set_config", re.IGNORECASE)
_noted = msgspec.json.Decoder(list[tuple[int, str | None, str | None]])


class _Session(Session):
    """Remembers a lost connection or a conflict, which is not for a tool or rule to catch."""

    fault: psycopg.Error | None = None

    def query(self, sql: str, /, **params: Any) -> list[Row]:
        if _MEDDLING.search(sql):
            raise PermissionError(f"{OWN_TABLES} or call set_config")
        try:
            return super().query(sql, **params)
        except psycopg.Error as error:
            if isinstance(error, _CONFLICTS) or (self._connection and self._connection.closed):
                self.fault = self.fault or error
            raise


class LivePostgres:
    prefix = f"{SCHEMA}."

    def __init__(self, url: str) -> None:
        self._address = parse_address(url)
        self.name = repr(self._address)
        self.types = {"bytes": "bytea", "counter": "bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY"}
        self.schema: Schema = {}
        self.shape = self._stamp = self._settling = ""
        self._layouts: dict[str, Layout] = {}
        self._parts: dict[int, tuple[Layout, Part]] = {}
        self._recorder = Recorder(self._layouts)
        self._unsent = ""
        self._queries_parse = True
        self._connection = connect(self._address, "statebox gate")

    @contextmanager
    def transaction(self, purpose: Purpose) -> Iterator[None]:
        is_committing = False
        try:
            self._begin(purpose)
            self._recorder = Recorder(self._layouts)
            yield
            is_committing = True
            self._value("COMMIT; SELECT ''")
        except psycopg.Error as error:
            raise self._lost(error, is_committing) from None
        finally:
            self._unsent = ""
            if not (self._connection.closed or is_idle(self._connection)):
                with suppress(psycopg.Error):
                    run(self._connection, "ROLLBACK")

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
        session = _Session(self._connection)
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
            changes = self._drained(self._settling, call)
            self._unsent += "RELEASE statebox_call;"
            return result, changes
        except BaseException as error:
            self._undo_to("statebox_call")
            if isinstance(error, _CONFLICTS) or (
                isinstance(error, psycopg.Error) and self._connection.closed
            ):
                session.fault = error
            if isinstance(error, REFUSALS):
                raise ToolError(reason_of(error)) from None
            raise
        finally:
            session.withdraw()
            if session.fault:
                self._queries_parse &= not isinstance(session.fault, OpeningSkippedError)
                raise self._lost(session.fault) from None

    @contextmanager
    def rewinding(self) -> Iterator[Rewound]:
        view = _Session(self._connection)
        opening = f"SAVEPOINT statebox_walk; {QUIETLY}"
        resuming = "ROLLBACK TO statebox_step; RELEASE statebox_step;"
        is_rewinding = False

        def undo(changes: Sequence[Change]) -> Database:
            nonlocal is_rewinding
            first, is_rewinding = resuming if is_rewinding else opening, True
            for change in changes:
                try:
                    done = self._drained(first + applying(self._layouts[change.table], change), change.call)
                except psycopg.Error as error:
                    if isinstance(error, _CONFLICTS) or self._connection.closed:
                        view.fault = error
                    raise RuntimeError(f"{NOT_UNDONE} ({reason_of(error)})") from None
                if not _is_all_of(change, done):
                    raise RuntimeError(NOT_UNDONE)
                first = ""
            self._value(
                f"SAVEPOINT statebox_step; SET LOCAL transaction_read_only = on; {SAVEPOINT}; SELECT ''"
            )
            return view

        try:
            yield Rewound(undo)
        finally:
            view.withdraw()
            if is_rewinding:
                self._undo_to("statebox_walk")
            if view.fault:
                raise self._lost(view.fault) from None

    def close(self) -> None:
        self._connection.close()

    def _begin(self, purpose: Purpose) -> None:
        try:
            self._open(purpose)
        except psycopg.Error:
            if not self._connection.closed:
                raise
            # It was lost while idle, or in an earlier transaction that said so.
            self._connection = connect(self._address, "statebox gate")
            self._stamp = ""
            self._open(purpose)

    def _open(self, purpose: Purpose) -> None:
        if purpose == "read":
            self._value(f"{_OPENINGS[purpose]} SELECT ''")
            return
        if self._stamp:
            if self._value(_OPENINGS[purpose] + _STAMP) == self._stamp:
                return
            run(self._connection, "ROLLBACK")
        self._look_at_schema()
        if self._value(_OPENINGS[purpose] + _STAMP) != self._stamp:
            raise ConflictError("The schema is being changed. Try again when that is done.")

    def _look_at_schema(self) -> None:
        connection = self._connection
        try:
            run(connection, f"BEGIN; SET LOCAL lock_timeout = '5s'; {_ONE_AT_A_TIME}")
            # Taken first, the stamp can only be older than the layouts, which only costs another look.
            for _ in range(2):
                stamp = last_value(connection, _STAMP) if is_installed(connection) else ""
                layouts = {
                    name: layout
                    for name, layout in read_layouts(connection).items()
                    if not layout.sql_name.startswith(self.prefix)
                }
                self._parts = watch_tables(connection, layouts)
                if stamp == last_value(connection, _STAMP):
                    break
            self._settling = settling(connection)
            learn_types(connection)
            run(connection, "COMMIT")
        except psycopg.errors.InsufficientPrivilege as error:
            raise InputError(
                f"The gate cannot add its schema and triggers to {self.name}: {reason_of(error)}. "
                "Run it once as the owner of the tables and grant this user its rights, as docs/gate.md says."
            ) from None
        self._layouts, self._stamp = layouts, stamp
        self.schema = {
            name: TypedTable(*astuple(one.table), stored=partial(self._stored, one), spellings=one.spellings)
            for name, one in layouts.items()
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

    def _drained(self, first: str, call: int) -> list[Change]:
        writes = []
        for number, was, now in _noted.decode(self._value(first + _DRAIN)):
            layout, part = self._parts[number]
            texts = (text and part.in_table_order(text) for text in (was, now))
            writes.append(Write(layout.table.name, *texts))
        return self._recorder.changes(writes, call)

    def _undo_to(self, savepoint: str) -> None:
        """What is unsent may be the savepoint itself, or may fail in a transaction that has failed."""
        head, made, _ = self._unsent.rpartition(f"SAVEPOINT {savepoint};")
        self._unsent = head if made else f"ROLLBACK TO {savepoint}; RELEASE {savepoint};"

    def _lost(self, error: psycopg.Error, is_committing: bool = False) -> StateLostError:
        reason = self._address.hide(reason_of(error))
        if isinstance(error, (*_CONFLICTS, *_BEATEN_TO_IT)):
            return ConflictError(
                f"Other transactions kept getting in the way: {reason}. Nothing was written."
            )
        if is_committing and self._connection.closed:
            return StateLostError(
                f"The connection to {self.name} was lost while committing: {reason}. All or nothing was "
                "written: look at the draft to see which. It is safe to try again."
            )
        what = "was lost" if self._connection.closed else "failed"
        return StateLostError(
            f"The connection to {self.name} {what}: {reason}. Nothing was written; try again."
        )


def _is_all_of(change: Change, done: list[Change]) -> bool:
    """In a table with no key, an update comes back as a delete and an insert."""
    sides = [[c.before for c in done if c.before], [c.after for c in done if c.after]]
    return sides == [[row] if row else [] for row in (change.before, change.after)]
