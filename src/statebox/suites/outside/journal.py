"""A worker's row changes as a journal, and the calls that made them."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from statebox.models.chat import ToolCall
from statebox.state.change import Change
from statebox.suites.outside.tables import RowChange


def numbered(changes: Iterable[RowChange], call: int) -> list[Change]:
    return [Change(table, key, before, after, call) for table, key, before, after in changes]


def journal_of(calls: Iterable[Iterable[RowChange]]) -> list[Change]:
    return [change for number, changes in enumerate(calls, 1) for change in numbered(changes, number)]


def written(*changes: Change) -> Iterator[tuple[str, str, Any]]:
    """Table, column and value of each cell that got a new value other than NULL."""
    for change in changes:
        for column, value in (change.after or {}).items():
            if value is not None and value != (change.before or {}).get(column):
                yield change.table, column, value


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    """None for arguments that no tool could be given."""
    try:
        return msgspec.json.decode(call.arguments.strip() or "{}", type=dict[str, Any])
    except (ValueError, RecursionError):
        return None
