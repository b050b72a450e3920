"""What the rest of statebox needs of a database engine."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from statebox.errors import TrialError
from statebox.state.change import Change, Key, Row
from statebox.state.database import Database
from statebox.state.outlet import Outlet
from statebox.state.schema import Schema, Table

T = TypeVar("T")
MAX_ROWS_READ = 1_000_000
MAX_ROWS_WRITTEN = 100_000
TOO_MANY_READS = f"a query may return at most {MAX_ROWS_READ:,} rows"
TOO_MANY_WRITES = f"a call may write at most {MAX_ROWS_WRITTEN:,} rows"
FORBIDDEN = "a call is one transaction on a fixed schema: it may only read, write rows and use savepoints"


class RowError(Exception):
    """The database refused one of a task's starting rows."""

    def __init__(self, index: int, message: str) -> None:
        super().__init__(message)
        self.index = index


class StateLostError(TrialError):
    """The database or the tool server has gone, through no fault of the agent's."""


class TypedTable(Table, frozen=True, kw_only=True):
    """A table of a database that has types of its own, where SQLite's rules of affinity do not hold."""

    stored: Callable[[str, Any], Any]
    """The journal's value for a column and a text, bytes or a list of texts. Raises ValueError."""
    spellings: Mapping[str | None, str]
    """How SQL names each column, and under None the table."""


class Store(Protocol):
    """One trial's own database."""

    def transact(self, work: Callable[[Database], T], call: int) -> tuple[T, list[Change]]:
        """Run `work` as one transaction. Any exception rolls it back; a broken constraint is a ToolError."""

    def watch_keys(self, tables: Collection[str]) -> set[str]:
        """A set that gains `table.column` once an insert supplies a key that the database would make up."""

    def stop(self) -> None:
        """From any thread: end the running statement and refuse further ones."""

    def close(self) -> None: ...


class Snapshot(Protocol):
    """A state that never changes, and that any number of trials start from."""

    schema: Schema
    computed: frozenset[str]
    """Each `table.column` that the database works out from the rest of its row."""

    def with_rows(self, rows: Sequence[tuple[str, Row]]) -> "Snapshot":
        """This state with (table, row) pairs upserted by primary key. Raises RowError."""

    def find(self, table: str, where: Row, limit: int) -> list[tuple[Key, Row]]: ...

    def open(self, luck: int = 0) -> Store:
        """Stores with the same `luck` draw the same random values."""

    def walk(self, journal: Iterable[Change]) -> Iterator[tuple[Change, Database]]:
        """Each change, with a read-only view of the state just before it."""

    def expose(self, needed: bool) -> Outlet | None:
        """A new database for a tool server. Unless it is `needed`, None where there is no room for one."""

    def close(self) -> None:
        """Free what this and all related snapshots hold outside the process, until the next use."""
