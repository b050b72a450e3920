"""A server's report of its state: as a test reads it, and as tables."""

from collections.abc import Callable, Iterator
from typing import Any

from statebox.suites.outside.tables import Row, RowChange

Tables = dict[str, dict[Any, Row]]


class LazyEffects(dict[str, Any]):
    """Holds the keys that came cheap, and fetches the whole report when any other is wanted."""

    def __init__(self, known: dict[str, Any], fetch: Callable[[], dict[str, Any]]) -> None:
        super().__init__(known)
        self._fetch: Callable[[], dict[str, Any]] | None = fetch

    def _whole(self) -> dict[str, Any]:
        fetch, self._fetch = self._fetch, None
        for key, value in fetch().items() if fetch else ():
            self.setdefault(key, value)
        return dict(super().items())

    def __missing__(self, key: str) -> Any:
        return self._whole()[key]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or key in self._whole()

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole())

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 (this is `get`)

    def keys(self) -> Any:
        return self._whole().keys()

    def values(self) -> Any:
        return self._whole().values()

    def items(self) -> Any:
        return self._whole().items()


def as_tables(server: str, effects: dict[str, Any]) -> Tables:
    """Each list or mapping in a report is a table. Other values are rows of one named after the server."""
    tables: Tables = {}
    for name, value in effects.items():
        if isinstance(value, list):
            ids = [item.get("id") if isinstance(item, dict) else None for item in value]
            has_ids = all(isinstance(id, str | int) for id in ids) and len(set(ids)) == len(ids)
            value = dict(zip(ids if has_ids else range(1, len(value) + 1), value, strict=True))
        table, rows = (name, value) if isinstance(value, dict) else (server, {name: value})
        tables.setdefault(table, {}).update(
            {key: row if isinstance(row, dict) else {"value": row} for key, row in rows.items()}
        )
    return tables


def differences(before: Tables, after: Tables) -> list[RowChange]:
    changes: list[RowChange] = []
    for table in {**before, **after}:
        old, new = before.get(table, {}), after.get(table, {})
        changes += [
            (table, (key,), old.get(key), new.get(key))
            for key in {**old, **new}
            if old.get(key) != new.get(key)
        ]
    return changes
