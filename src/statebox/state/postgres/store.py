"""One trial's Postgres database, for tools that run in this process."""

from collections.abc import Callable, Collection
from typing import TypeVar

import psycopg

from statebox.errors import ToolError
from statebox.state.backend import FORBIDDEN, MAX_ROWS_WRITTEN, TOO_MANY_WRITES, StateLostError
from statebox.state.change import Change
from statebox.state.database import Database
from statebox.state.postgres.audit import SCHEMA_CHANGED, TOO_MANY_ROWS
from statebox.state.postgres.clock import frozen
from statebox.state.postgres.clone import Clone, State
from statebox.state.postgres.codes import is_fault, is_refusal
from statebox.state.postgres.connection import reason_of
from statebox.state.postgres.journal import KeyWatch, Recorder
from statebox.state.postgres.pool import Pool
from statebox.state.postgres.session import Session
from statebox.state.schema import quoted

T = TypeVar("T")


class PostgresStore:
    def __init__(self, pool: Pool, start: State) -> None:
        self._pool = pool
        self._state = start.copy()
        self._recorder = Recorder(pool.layouts)
        self._watch: KeyWatch | None = None
        self._running: Clone | None = None
        self._stopped = False
        self._beginning = (
            ["BEGIN", f"SET LOCAL ROLE {quoted(pool.tool_role)}"] if pool.tool_role else ["BEGIN"]
        )

    def transact(self, work: Callable[[Database], T], call: int) -> tuple[T, list[Change]]:
        self._running = clone = self._pool.take(self._state)
        session = Session(clone.connection, frozen, self._beginning)
        session.sent = [] if self._watch else None
        try:
            if self._stopped:
                raise RuntimeError("the call was stopped")
            result = work(session)
            if session.fault:
                raise session.fault
            writes = clone.commit(MAX_ROWS_WRITTEN, is_whole=not session.has_failed)
        except BaseException as error:
            session.withdraw()
            self._running = None
            give_back_unchanged(self._pool, clone)
            raise _told(session.fault or error) from None
        session.withdraw()
        earlier, self._state.sequences = self._state.sequences, clone.state.sequences
        self._state.absorb(writes)
        self._running = None
        self._pool.give_back(clone)
        changes = self._recorder.changes(writes, call)
        if self._watch:
            self._watch.note(changes, earlier, self._state.sequences, " ".join(session.sent or ()))
        return result, changes

    def watch_keys(self, tables: Collection[str]) -> set[str]:
        self._watch = KeyWatch(self._pool.layouts, tables, self._pool.server.audit.sequences)
        return self._watch.supplied

    def stop(self) -> None:
        self._stopped = True
        if clone := self._running:
            self._pool.discard(clone)

    def close(self) -> None:
        self._pool.forget(self._state)


def give_back_unchanged(pool: Pool, clone: Clone) -> None:
    """Roll back and give the clone to the pool. Raises StateLostError if its connection has gone."""
    try:
        clone.roll_back()
    except BaseException as error:
        pool.discard(clone)
        clone.close()
        if isinstance(error, psycopg.Error):
            raise StateLostError(f"The trial's database was lost: {reason_of(error)}.") from None
        raise
    pool.give_back(clone)


def _told(error: BaseException) -> BaseException:
    if is_fault(error):
        return StateLostError(f"The trial's database failed: {reason_of(error)}.")
    if isinstance(error, psycopg.Error) and error.sqlstate == SCHEMA_CHANGED:
        return PermissionError(FORBIDDEN)
    if isinstance(error, psycopg.Error) and error.sqlstate == TOO_MANY_ROWS:
        return ToolError(TOO_MANY_WRITES)
    return ToolError(reason_of(error)) if is_refusal(error) else error
