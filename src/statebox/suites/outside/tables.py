"""In-memory tables whose rows all trials share, and that tell what a call changed.

Tools change rows in place, so a table notes which rows it hands out. After the call it looks at those
alone. A changed row becomes the trial's own copy, and the shared one is put back as it was. Opening a
trial copies nothing, and a call costs a glance at each row that it read and a copy of each that it wrote.
Calls must not overlap, and each must be followed by `settle`, also when it raises.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, MutableMapping
from copy import deepcopy
from enum import Enum
from itertools import chain
from operator import is_
from types import FunctionType, ModuleType
from typing import Any

Row = dict[str, Any]
RowChange = tuple[str, tuple[Any, ...], Row | None, Row | None]
"""Table, key, before and after."""

_LEAVES = (str, int, float, type(None), Enum, type, FunctionType, ModuleType)
_SLOTS = ("__dict__", "__pydantic_extra__", "__pydantic_private__", "__pydantic_fields_set__")


class Snapshot:
    """Notices and undoes any change in place to an object made of lists, dicts, sets and attributes."""

    __slots__ = ("_containers", "_copies", "_items", "_objects", "_slots", "_views")

    def __init__(self, root: Any) -> None:
        found: dict[int, Any] = {}
        seen: set[int] = set()
        self._objects: list[Any] = []
        self._slots: list[tuple[Any, str, Any]] = []
        waiting = [root]
        while waiting:
            item = waiting.pop()
            if isinstance(item, _LEAVES) or id(item) in seen:
                continue
            seen.add(id(item))
            if isinstance(item, list | dict | set):
                found[id(item)] = item
            if isinstance(item, list | dict | tuple):
                waiting += item.values() if isinstance(item, dict) else item
            elif hasattr(item, "__dict__"):
                slots = [(item, slot, getattr(item, slot)) for slot in _SLOTS if hasattr(item, slot)]
                self._objects.append(item)
                self._slots += slots
                waiting += (value for _, _, value in slots)
        self._containers = list(found.values())
        self._copies = [container.copy() for container in self._containers]
        self._views = [
            c.values() if isinstance(c, dict) else c for c in self._containers if not isinstance(c, set)
        ]
        self._items = list(self._contents())

    def _contents(self) -> Iterator[Any]:
        # A model that validates assignments gets a new attribute dict with each one.
        return chain(map(vars, self._objects), *self._views)

    def intact(self) -> bool:
        # Identity tells 10 from 10.0; equality then sees lengths and keys without looking into any item.
        return all(map(is_, self._contents(), self._items)) and self._containers == self._copies

    def restore(self) -> None:
        for owner, slot, value in self._slots:
            object.__setattr__(owner, slot, value)
        for container, copy in zip(self._containers, self._copies, strict=True):
            container.clear()
            (container.extend if isinstance(container, list) else container.update)(copy)


class Kept:
    """One version of one row. Between calls it never changes."""

    __slots__ = ("_dump", "_plain", "row", "snapshot")

    def __init__(self, row: Any, dump: Callable[[Any], Row]) -> None:
        self.row = row
        self.snapshot: Snapshot | None = None
        self._dump = dump
        self._plain: Row | None = None

    @property
    def plain(self) -> Row:
        if self._plain is None:
            self._plain = self._dump(self.row)
        return self._plain


class Table(MutableMapping[Any, Any]):
    """Rows by key. `dump` turns a row into built-in types, and must share no list or dict with it."""

    def __init__(self, name: str, rows: Mapping[Any, Any], dump: Callable[[Any], Row]) -> None:
        self.name = name
        self._dump = dump
        self.kept: dict[Hashable, Kept] = {key: Kept(row, dump) for key, row in rows.items()}
        """The rows as of the last `settle`. Never changed: a write makes a new dict."""
        self._rows = self.kept
        self._lent: dict[Hashable, Kept] = {}

    def branch(self) -> "Table":
        """A table for one trial, which starts with these rows."""
        branch = Table(self.name, {}, self._dump)
        branch.kept = branch._rows = self.kept
        return branch

    def __getitem__(self, key: Any) -> Any:
        kept = self._rows[key]
        if self.kept.get(key) is kept:
            self._lent[key] = kept
            kept.snapshot = kept.snapshot or Snapshot(kept.row)
        return kept.row

    def __setitem__(self, key: Any, row: Any) -> None:
        self._writable()[key] = self._keep(key, row)

    def __delitem__(self, key: Any) -> None:
        del self._writable()[key]

    def __contains__(self, key: object) -> bool:
        return key in self._rows

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def lend_all(self) -> list[Any]:
        """Every row, at a fraction of the cost of `values`. Nothing may have been written since `settle`."""
        self._lent.update(self.kept)
        for kept in self.kept.values():
            kept.snapshot = kept.snapshot or Snapshot(kept.row)
        return [kept.row for kept in self.kept.values()]

    def replace(self, rows: Mapping[Any, Any]) -> None:
        """Hold these rows, in this order: for tools that keep a table as a list."""
        self._rows = {key: self._keep(key, row) for key, row in rows.items()}

    def _keep(self, key: Any, row: Any) -> Kept:
        lent = self._lent.get(key)
        return lent if lent and lent.row is row else Kept(row, self._dump)

    def _writable(self) -> dict[Hashable, Kept]:
        if self._rows is self.kept:
            self._rows = dict(self.kept)
        return self._rows

    def _take_back(self) -> dict[Hashable, Snapshot]:
        """End the loans, and return the snapshots of the shared rows that were written to."""
        lent, self._lent = self._lent, {}
        return {
            key: kept.snapshot for key, kept in lent.items() if kept.snapshot and not kept.snapshot.intact()
        }

    def _copy(self, written: Mapping[Hashable, Snapshot]) -> None:
        if written or self._rows is not self.kept:
            self._rows = {
                key: Kept(deepcopy(kept.row), self._dump)
                if key in written or self.kept.get(key) is not kept
                else kept
                for key, kept in self._rows.items()
            }

    def _commit(self) -> list[RowChange]:
        old, new = self.kept, self._rows
        if new is old:
            return []
        self.kept = new
        changes: list[RowChange] = []
        for key in chain(new, (key for key in old if key not in new)):
            if (was := old.get(key)) is not (now := new.get(key)):
                before, after = was.plain if was else None, now.plain if now else None
                if before != after:
                    changes.append((self.name, key if isinstance(key, tuple) else (key,), before, after))
        return changes


def settle(*tables: Table) -> list[RowChange]:
    """What changed in these tables since the last time."""
    written = [table._take_back() for table in tables]
    try:
        # All copies come first, since a new row may hold a part of a shared row from another table.
        for table, rows in zip(tables, written, strict=True):
            table._copy(rows)
    finally:
        for snapshot in (snapshot for rows in written for snapshot in rows.values()):
            snapshot.restore()
    return [change for table in tables for change in table._commit()]
