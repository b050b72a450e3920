"""What is known about tables, whatever stores them."""

from collections.abc import Mapping

from msgspec import Struct


class Table(Struct, frozen=True):
    name: str
    columns: Mapping[str, str]
    """Each column's declared type, or "" where there is none."""
    key: tuple[str, ...]
    """The columns of `Change.key`. Empty when rows have only a hidden id, which counts as generated."""
    generated: frozenset[str] = frozenset()
    """Columns whose values the database or a tool makes up. They match under renaming."""
    references: Mapping[str, tuple[str, str]] = {}
    """Foreign keys, as column -> (table, column)."""


Schema = Mapping[str, Table]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
