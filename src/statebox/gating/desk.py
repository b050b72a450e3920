"""The gate's one connection, and doing a piece of work on it as one transaction."""

import random
import threading
import time
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path
from typing import TypeVar

from statebox.errors import InputError
from statebox.extras import require_extra
from statebox.gating.rulebook import GatedSuite, Rulebook
from statebox.gating.store import DraftStore
from statebox.state.live import WAIT_SECONDS, ConflictError, Live, LocksInUseError, Purpose
from statebox.state.sqlite.live import LiveSqlite
from statebox.tasks.sources import is_url

T = TypeVar("T")


class Desk:
    """It adds nothing to the database until there is something to write."""

    book: Rulebook

    def __init__(self, suite: str | PathLike[str], database: str | PathLike[str]) -> None:
        self.suite = GatedSuite(suite)
        self.live = _connect(fspath(database))
        self.store = DraftStore(self.live)
        self._turn = threading.RLock()
        self._shape: str | None = None
        self._has_store = self._is_closed = False

    def has_store(self) -> bool:
        self._has_store = self._has_store or self._retried("read", self.store.exists)
        return self._has_store

    def prepare(self) -> None:
        """Read the rules against the database, and add the gate's tables if it lacks them."""

        def work() -> None:
            self._read_rules()
            if not self.store.exists():
                self.store.create()

        self._retried("draft", work)
        self._has_store = True

    def do(self, purpose: Purpose, work: Callable[[], T]) -> T:
        """`work` may run several times, when other transactions get in its way."""
        if purpose == "read":
            return self._retried(purpose, work)
        if not self._has_store:
            self.prepare()

        def under_current_rules() -> T:
            self._read_rules()
            return work()

        return self._retried(purpose, under_current_rules)

    def close(self) -> None:
        with self._turn:
            self._is_closed = True
            self.live.close()

    def _read_rules(self) -> None:
        if not self.live.schema:
            raise InputError(
                f"{self.live.name} has no tables. Give --database the one that the tools work on."
            )
        if self._shape != self.live.shape:
            try:
                self.book = Rulebook(self.suite, self.live)
            except InputError as error:
                raise InputError(f"The suite does not fit the schema of {self.live.name}: {error}") from None
            self._shape = self.live.shape

    def _retried(self, purpose: Purpose, work: Callable[[], T]) -> T:
        deadline, pause = time.monotonic() + WAIT_SECONDS, 0.002
        while True:
            try:
                with self._turn:
                    if self._is_closed:
                        raise InputError("This gate is closed. Open another.")
                    with self.live.transaction(purpose):
                        return work()
            except LocksInUseError:
                purpose = "locking commit"
            except ConflictError:
                if time.monotonic() > deadline:
                    raise
            time.sleep(random.uniform(0, pause))
            pause = min(2 * pause, 0.5)


def _connect(database: str) -> Live:
    if not is_url(database):
        return LiveSqlite(Path(database).expanduser())
    require_extra("postgres", "a Postgres database")
    from statebox.state.postgres.live import LivePostgres

    return LivePostgres(database)
