"""The tables of an in-memory server, kept as shared rows behind the lists that its tools expect."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from statebox.suites.outside.tables import Row, RowChange, Table, settle


class _Spy:
    """Passes for a row, and notes which columns are read from it."""

    def __init__(self) -> None:
        self.read: list[str] = []

    def __getattr__(self, name: str) -> "_Spy":
        self.read.append(name)
        return _Spy()


def _dump(row: Any) -> Row:
    plain: Row = row.model_dump(mode="json")
    return plain


class Layout:
    """What one model class says about its table."""

    def __init__(self, name: str, model: Any) -> None:
        self.name, self.model = name, model
        spy = _Spy()
        model.get_id(spy)
        self.key = tuple(dict.fromkeys(spy.read))

    def keyed(self, rows: list[Any]) -> dict[Any, Any]:
        return {self._key_of(row): row for row in rows}

    def _key_of(self, row: Any) -> Any:
        if len(self.key) == 1 and type(value := getattr(row, self.key[0])) in (str, int):
            return value
        plain = row.model_dump(mode="json", include=set(self.key))
        return tuple(plain[column] for column in self.key)

    def table(self, rows: list[Any]) -> Table:
        return Table(self.name, self.keyed(rows), _dump)

    def described(self) -> dict[str, Any]:
        fields = self.model.model_fields
        return {
            "key": self.key,
            "notes": {name: field.description or "" for name, field in fields.items()},
            "unstable": [
                name
                for name, field in fields.items()
                if any(type(mark).__name__ == "UnstableField" for mark in field.metadata)
            ],
        }


class Store(MutableMapping[Any, list[Any]]):
    """One trial's rows by model class, in the place of the database's own dict."""

    def __init__(self, layouts: Mapping[Any, Layout], start: Mapping[Any, Table]) -> None:
        self._layouts, self._start = layouts, start
        self._own: dict[Any, Table] = {}
        self._lent: dict[Any, list[Any]] = {}
        self._as_lent: dict[Any, list[int]] = {}

    @property
    def tables(self) -> dict[Any, Table]:
        return {**self._start, **self._own}

    def written(self) -> set[Any]:
        return {model for model, table in self._own.items() if table.kept is not self._start[model].kept}

    def settle(self) -> list[RowChange]:
        lent, self._lent = self._lent, {}
        for model, rows in lent.items():
            if list(map(id, rows)) != self._as_lent[model]:
                self._own[model].replace(self._layouts[model].keyed(rows))
        self._as_lent = {}
        return settle(*(self._own[model] for model in lent))

    def dump(self) -> dict[str, list[Row]]:
        self.settle()
        return {table.name: [kept.plain for kept in table.kept.values()] for table in self.tables.values()}

    def __getitem__(self, model: Any) -> list[Any]:
        if model not in self._lent:
            if model not in self._own:
                self._own[model] = self._start[model].branch()
            self._lent[model] = self._own[model].lend_all()
            self._as_lent[model] = list(map(id, self._lent[model]))
        return self._lent[model]

    def __setitem__(self, model: Any, rows: list[Any]) -> None:
        self[model]
        self._lent[model] = rows

    def __delitem__(self, model: Any) -> None:
        self[model] = []

    def __iter__(self) -> Iterator[Any]:
        return iter(self._start)

    def __len__(self) -> int:
        return len(self._start)
