"""The right outcome of a task, and the standards that its world holds every trial to."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from statebox.state.change import Key, Row


class Equals(Struct, frozen=True):
    value: Any


class Anything(Struct, frozen=True):
    pass


class OneOf(Struct, frozen=True):
    values: tuple[Any, ...]


class Between(Struct, frozen=True):
    """Both ends count. They are two numbers, two dates or two instants, the last two as ISO text."""

    low: Any
    high: Any


class Contains(Struct, frozen=True):
    text: str


class Ref(Struct, frozen=True):
    """Whatever `column` holds in the inserted row called `name`."""

    name: str
    column: str


Matcher = Equals | Anything | OneOf | Between | Contains | Ref


class Insert(Struct, frozen=True):
    """A new row. Columns that `values` does not name are free."""

    table: str
    values: Mapping[str, Matcher]
    name: str | None = None


class Update(Struct, frozen=True):
    """The starting row `before` ends with `values`, and no other column of it changes."""

    table: str
    key: Key
    before: Row
    values: Mapping[str, Matcher]


class Delete(Struct, frozen=True):
    table: str
    key: Key


class Either(Struct, frozen=True):
    """Exactly one of the options happens."""

    options: tuple[tuple["Expected", ...], ...]


Expected = Insert | Update | Delete | Either


class ReplyChecks(Struct, frozen=True):
    mentions: tuple[str, ...] = ()
    questions: Mapping[str, bool] = {}
    """Yes/no questions for the judge, each with the answer that passes."""


class Standards(Struct, frozen=True):
    """Names are `table.column`; in `ignore` and `reversible`, `table` alone means all of it."""

    ignore: frozenset[str] = frozenset()
    reversible: frozenset[str] = frozenset()
    reversible_cells: frozenset[tuple[str, Key, str]] = frozenset()
    """Single cells, as (table, key, column), that may be written and put back."""
    unordered: frozenset[str] = frozenset()
    """JSON columns whose lists may come in any order."""
    numeric: frozenset[str] = frozenset()
    """Text columns that hold numbers, so that 10.50 is 10.5."""
    transitions: Mapping[str, Mapping[Any, tuple[Any, ...]]] = {}
