"""What the write gate needs of a database that others use at the same time."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Protocol, TypeVar

from statebox.state.backend import StateLostError
from statebox.state.change import Change, Row
from statebox.state.database import Database
from statebox.state.schema import Schema

T = TypeVar("T")
Purpose = Literal["read", "draft", "commit", "locking commit"]
WAIT_SECONDS = 30
"""The longest wait for a lock, and the longest that a statement may run."""
OWN_TABLES = "a tool may not touch the write gate's own tables"


class ConflictError(StateLostError):
    """The transaction met another one and was rolled back. It may be tried again."""


class LocksInUseError(ConflictError):
    """A tool takes locks of its own. Try again as a `locking commit`, where it sees what it waited for."""


class Transactor(Protocol):
    def transact(self, work: Callable[[Database], T], call: int) -> tuple[T, list[Change]]:
        """Run `work` wholly or not at all. A broken constraint is a ToolError."""


class Walker(Protocol):
    def walk(self, journal: Sequence[Change]) -> Iterator[tuple[Change, Database]]:
        """Each change, in any order, with a read-only view of the state just before it."""


class Live(Transactor, Protocol):
    """One connection. All but `transaction` and `close` belong inside a transaction.

    `transact` is one tool call. Methods raise StateLostError.
    """

    name: str
    """For messages. It holds no password."""
    schema: Schema
    shape: str
    """A digest of the schema. Both are up to date inside any transaction but a read."""
    prefix: str
    """What the names of the gate's own tables start with."""
    types: dict[str, str]
    """How to declare a column of `bytes`, and a `counter` that is the key."""

    def transaction(self, purpose: Purpose) -> AbstractContextManager[None]:
        """Commits unless an exception ends it. Those of either `commit` purpose take turns."""

    def has_table(self, name: str) -> bool:
        """Whether the gate has its own table of that name, less the prefix."""

    def read(self, sql: str, lock: bool = False, **params: Any) -> list[Row]:
        """The gate's own query. With `lock`, nobody else changes its rows until the transaction ends."""

    def write(self, sql: str, **params: Any) -> None:
        """The gate's own statement. It may be sent with a later one."""

    def attempt(self, keep: bool = False) -> AbstractContextManager[None]:
        """What the calls inside it write is undone at its end; with `keep`, only if an exception ends it."""

    def rewinding(self, ignored: Collection[str]) -> AbstractContextManager[Walker]:
        """For one walk through the journal of the calls that stand. They stand again at its end.

        The `ignored` tables are taken back only as far as the user's rights and the triggers allow.
        """

    def session_marks(self) -> set[str]:
        """What an audit trigger may record of this transaction and session, and another would not share."""

    def close(self) -> None: ...


class Rewound:
    """The state before a change. Getting there takes writes, so it waits until a rule has a query."""

    def __init__(
        self,
        undo: Callable[[Sequence[Change]], Database],
        shown: Callable[[Change], Change] = lambda change: change,
    ) -> None:
        self._undo, self._shown = undo, shown
        self._journal: Sequence[Change] = ()
        self._wanted = self._standing = 0
        self._db: Database | None = None
        self._failure: Exception | None = None

    def walk(self, journal: Sequence[Change]) -> Iterator[tuple[Change, Database]]:
        self._journal = journal
        self._wanted = self._standing = len(journal)
        while self._wanted:
            self._wanted -= 1
            yield self._shown(self._journal[self._wanted]), self
            if self._failure:  # A rule that catches it must not pass for one that was checked.
                raise self._failure

    def query(self, sql: str, /, **params: Any) -> list[Row]:
        if self._db is None or self._wanted < self._standing:
            later = reversed(self._journal[self._wanted : self._standing])
            try:
                self._db = self._undo([Change(c.table, c.key, c.after, c.before, c.call) for c in later])
            except Exception as error:
                self._failure = error
                raise
            self._standing = self._wanted
        return self._db.query(sql, **params)
