"""A clone that a tool server connects to by itself."""

from collections.abc import Collection
from typing import TYPE_CHECKING

import psycopg

from statebox.state.backend import Snapshot, StateLostError
from statebox.state.change import Change
from statebox.state.outlet import UNJOURNALLED
from statebox.state.postgres.audit import LARGE_OBJECT_WRITTEN, SCHEMA_CHANGED
from statebox.state.postgres.clone import CLONE_FAULTS, Clone
from statebox.state.postgres.connection import last_value, reason_of, run
from statebox.state.postgres.journal import KeyWatch, Recorder
from statebox.state.postgres.server import Server

if TYPE_CHECKING:
    from statebox.state.postgres.snapshot import PostgresSnapshot

_END_VISITS = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'
"""


class PostgresOutlet:
    def __init__(self, server: Server, clone: Clone) -> None:
        self._server = server
        self._clone = clone
        self._recorder = Recorder(server.audit.layouts)
        self._watch: KeyWatch | None = None
        self.address = server.address.of(clone.name).url()
        self._large_objects = self._read_large_objects()

    def show(self, start: "Snapshot", keep_sessions: bool) -> None:
        snapshot: PostgresSnapshot = start  # type: ignore[assignment]
        try:
            # A session that was left in a transaction holds locks, and may yet commit.
            run(self._clone.connection, _END_VISITS + (" AND state <> 'idle'" if keep_sessions else ""))
            self._clone.drain(visited=True)
            self._clone.move_to(snapshot.state)
        except CLONE_FAULTS as error:
            raise StateLostError(f"The trial's database could not be reset: {error}") from None
        self._require_same_large_objects()
        self._recorder, self._watch = Recorder(self._server.audit.layouts), None

    def changes(self, call: int, asked: str) -> list[Change]:
        earlier = self._clone.state.sequences
        try:
            changes = self._recorder.changes(self._clone.drain(visited=True), call)
        except psycopg.Error as error:
            if error.sqlstate == SCHEMA_CHANGED:
                raise StateLostError(UNJOURNALLED) from None
            raise StateLostError(f"The trial's database was lost: {reason_of(error)}.") from None
        if self._watch:
            self._watch.note(changes, earlier, self._clone.state.sequences, asked)
        return changes

    def last_changes(self, call: int) -> list[Change]:
        self._require_same_large_objects()
        return self.changes(call, "")

    def watch_keys(self, tables: Collection[str]) -> set[str]:
        audit = self._server.audit
        self._watch = KeyWatch(audit.layouts, tables, audit.sequences)
        return self._watch.supplied

    def hide(self, text: str) -> str:
        return self._server.address.hide(text)

    def close(self) -> None:
        self._server.drop(self._clone.name)
        self._clone.close()

    def _require_same_large_objects(self) -> None:
        if self._read_large_objects() != self._large_objects:
            raise StateLostError(f"The trial cannot be graded: {LARGE_OBJECT_WRITTEN}.")

    def _read_large_objects(self) -> str:
        try:
            return last_value(self._clone.connection, "SELECT statebox_audit.large_objects()")
        except psycopg.Error as error:
            raise StateLostError(f"The trial's database was lost: {reason_of(error)}.") from None
