"""A tau2 environment whose databases are tables that trials share until they write to them."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy, deepcopy
from typing import Any, Literal, NamedTuple

from statebox.suites.outside.tables import RowChange, Table, settle
from statebox.suites.tau2.worker.rows import exact, flat, is_model, plain

_TOOLKITS = ("tools", "user_tools")
_ONLY_ROW = ()


class Part(NamedTuple):
    """One field of one toolkit's database."""

    toolkit: str
    field: str
    shape: Literal["keyed", "listed", "single"]
    table: Table


class State:
    def __init__(self, environment: Any, parts: list[Part]) -> None:
        self.environment = environment
        self.parts = parts

    @classmethod
    def of(cls, environment: Any) -> "State":
        """Take a new environment over. Only branches of the result may run tools."""
        parts: list[Part] = []
        databases: list[Any] = []
        for side, toolkit in _toolkits(environment):
            _adopt_class_data(toolkit)
            if toolkit.db is None or any(toolkit.db is known for known in databases):
                continue
            databases.append(toolkit.db)
            for field, value in vars(toolkit.db).items():
                name = f"user_{field}" if any(part.table.name == field for part in parts) else field
                parts.append(Part(side, field, _shape(value), Table(name, _rows(_shape(value), value), flat)))
        return cls(environment, parts)

    def branch(self) -> "State":
        environment = copy(self.environment)
        # Both toolkits may hold one database, and then so must their copies.
        databases = {id(kit.db): copy(kit.db) for _, kit in _toolkits(environment)}
        for side, toolkit in _toolkits(environment):
            setattr(environment, side, deepcopy(toolkit, dict(databases)))
        return State(environment, [part._replace(table=part.table.branch()) for part in self.parts])

    @contextmanager
    def writing(self) -> Iterator[list[RowChange]]:
        """Let tau2's code at the databases. Afterwards, the list holds what it changed."""
        for part in self.parts:
            self._fields(part)[part.field] = _lent(part)
        changes: list[RowChange] = []
        try:
            yield changes
        finally:
            for part in self.parts:
                if (value := self._fields(part)[part.field]) is not part.table:
                    part.table.replace(_rows(part.shape, value))
            changes += settle(*(part.table for part in self.parts))

    def differing(self, other: "State") -> list[str]:
        """The tables that would make tau2's hashes of the two states differ. Shared rows are not read."""
        return [
            ours.table.name
            for ours, theirs in zip(self.parts, other.parts, strict=True)
            if not _alike(ours.table, theirs.table, ordered=ours.shape == "listed")
        ]

    def _fields(self, part: Part) -> dict[str, Any]:
        fields: dict[str, Any] = vars(getattr(self.environment, part.toolkit).db)
        return fields


def _toolkits(environment: Any) -> list[tuple[str, Any]]:
    return [(side, kit) for side in _TOOLKITS if (kit := getattr(environment, side)) is not None]


def _adopt_class_data(toolkit: Any) -> None:
    """Telecom's tools write to a default that lies on their class, where it would outlive the trial."""
    for owner in type(toolkit).__mro__:
        for name, value in vars(owner).items():
            if not name.startswith("__") and (is_model(value) or isinstance(value, list | dict | set)):
                vars(toolkit).setdefault(name, deepcopy(value))


def _shape(value: Any) -> Literal["keyed", "listed", "single"]:
    return "keyed" if isinstance(value, dict) else "listed" if isinstance(value, list) else "single"


def _lent(part: Part) -> Any:
    if part.shape == "keyed":
        return part.table
    return part.table.lend_all() if part.shape == "listed" else part.table[_ONLY_ROW]


def _rows(shape: str, value: Any) -> dict[Any, Any]:
    if shape != "listed":
        return value if shape == "keyed" else {_ONLY_ROW: value}
    rows: dict[Any, Any] = {}
    for position, row in enumerate(value):
        fields = vars(row).items() if is_model(row) else ()
        key = next((plain(v) for name, v in fields if name == "id" or name.endswith("_id")), position)
        rows[(key, position) if key in rows else key] = row
    return rows


def _alike(ours: Table, theirs: Table, ordered: bool) -> bool:
    a, b = ours.kept, theirs.kept
    if a is b:
        return True
    if list(a) != list(b) if ordered else a.keys() != b.keys():
        return False
    return all(kept is b[key] or exact(kept.row) == exact(b[key].row) for key, kept in a.items())
