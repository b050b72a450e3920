"""`{new: table.column}` in a scripted call: a value that an earlier call made up, such as a random id."""

from collections.abc import Callable, Sequence
from typing import Any

from statebox.state.change import Change
from statebox.state.schema import Schema


def is_new_value(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("new"), str) and value.keys() <= {"new", "row"}


def new_value(insert: Change, column: str, journal: Sequence[Change]) -> dict[str, Any]:
    """How a call names this column of one of the journal's inserts."""
    inserts = [change for change in journal if change.before is None and change.table == insert.table]
    return {"new": f"{insert.table}.{column}", "row": inserts.index(insert) + 1}


def source_of(value: dict[str, Any], journal: Sequence[Change]) -> tuple[Change, str] | None:
    """The insert and column that are meant: the table's latest insert, or its `row`-th."""
    found = [
        (change, column)
        for change in journal
        if change.before is None
        for column in change.after or ()
        if f"{change.table}.{column}".lower() == value["new"].lower()
    ]
    row = value.get("row", len(found))
    return found[row - 1] if isinstance(row, int) and 0 < row <= len(found) else None


def with_new_values(arguments: Any, journal: Sequence[Change]) -> Any:
    """The arguments as the tool gets them. What names no insert of the journal stays as it is."""

    def filled(value: Any) -> Any:
        source = source_of(value, journal) if is_new_value(value) else None
        return (source[0].after or {})[source[1]] if source else value

    return with_leaves(arguments, filled) if journal else arguments


def unknown_new_value(arguments: Any, schema: Schema) -> Any:
    """A `{new: ...}` that is left in filled arguments though it names a table, or None."""
    leaves: list[Any] = []
    with_leaves(arguments, leaves.append)
    for leaf in filter(is_new_value, leaves):
        if (leaf["new"].rpartition(".")[0] or leaf["new"]).lower() in map(str.lower, schema):
            return leaf
    return None


def with_leaves(arguments: Any, change: Callable[[Any], Any]) -> Any:
    """The arguments with each plain value, and each `{new: ...}`, put through `change`."""

    def walk(value: Any) -> Any:
        if isinstance(value, list):
            return [walk(item) for item in value]
        if isinstance(value, dict) and not is_new_value(value):
            return {name: walk(item) for name, item in value.items()}
        return change(value)

    return (
        {name: walk(item) for name, item in arguments.items()} if isinstance(arguments, dict) else arguments
    )
