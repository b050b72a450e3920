"""The change: the one thing that graders and reports read about a database."""

from typing import Any, Literal

from msgspec import Struct

# A value is None, bool, int, float, str, bytes, or a list or dict of those.
Row = dict[str, Any]
Key = tuple[Any, ...]


class Change(Struct, frozen=True):
    """What one tool call did to one row, all told.

    `before` is None for an insert and `after` is None for a delete; otherwise both are whole rows and
    they differ. A row whose key changes is a delete and an insert, and so is a deleted row whose number
    SQLite hands to a new one. Calls are numbered from 1 in each trial, failed ones included.
    """

    table: str
    key: Key
    before: Row | None
    after: Row | None
    call: int

    @property
    def action(self) -> Literal["insert", "update", "delete"]:
        return "insert" if self.before is None else "delete" if self.after is None else "update"


def is_shallow(value: Any, depth: int) -> bool:
    """Whether its lists and dicts nest no deeper than `depth`."""
    if not isinstance(value, dict | list):
        return True
    parts = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(is_shallow(part, depth - 1) for part in parts)
