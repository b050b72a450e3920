"""Calls of tools that the reference may not use, aimed at a new row whose columns the task leaves free."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from statebox.checking.baseline import Baseline, is_look_up, words_of
from statebox.episode.slips import arguments_of, with_argument
from statebox.grading.history import RowHistory
from statebox.tasks.outcome import Insert
from statebox.tasks.task import Call, ToolSpec

_CALLS_PER_TOOL = 8
_ROWS_PER_TABLE = 2


def loose_rows(base: Baseline) -> Iterator[RowHistory]:
    """Everywhere else the outcome is closed, so that any other write fails with no need to try it."""
    lens = base.lens
    tables = {
        item.table: None
        for item in base.expected
        if isinstance(item, Insert)
        for column in lens.schema[item.table].columns.keys() - lens.schema[item.table].generated
        if column not in item.values and lens.graded(item.table, column)
    }
    for table in tables:
        rows = (row for row in lens.histories(base.journal) if row.inserted and row.table == table)
        yield from islice(rows, _ROWS_PER_TABLE)


def calls_on(base: Baseline, row: RowHistory) -> Iterator[Call]:
    """Calls that name the row, or something that it holds."""
    for tool in _writing_tools(base):
        cells = {name: _cell(base, row, name) for name in tool.parameters.get("properties", {})}
        if named := {name: value for name, value in cells.items() if value is not None}:
            yield from islice(_varied(tool, named), _CALLS_PER_TOOL)


def calls_like(base: Baseline, call: Call) -> Iterator[Call]:
    """Calls of other tools that take some of the same arguments, as a charge does those of a credit."""
    for tool in _writing_tools(base) if isinstance(call.arguments, dict) else ():
        shared = {
            name: v for name, v in call.arguments.items() if name in tool.parameters.get("properties", {})
        }
        if shared and tool.name != call.name:
            yield next(_varied(tool, shared))


def _writing_tools(base: Baseline) -> list[ToolSpec]:
    return [tool for tool in base.task.tools if not is_look_up(tool.name, base.task)]


def _cell(base: Baseline, row: RowHistory, parameter: str) -> Any:
    """The row's value for a parameter such as `order_id`, `ticketId` or, for its key, `ticket`."""
    table, words = base.lens.schema[row.table], words_of(parameter)
    columns = [column for column in table.columns if words_of(column) == words]
    stems = {word[:4] for word in words_of(table.name)}
    if not columns and len(table.key) == 1 and any(stem.startswith(words[0][:4]) for stem in stems):
        columns = list(table.key) if words[1:] in ((), ("id",), words_of(table.key[0])) else []
    if columns and base.lens.made_up(table.name, columns[0]):
        return base.naming(row.changes[0], columns[0])
    return (row.after or {})[columns[0]] if columns else None


def _varied(tool: ToolSpec, given: dict[str, Any]) -> Iterator[Call]:
    """A call with something for each required argument, and then with one argument changed at a time."""
    call = Call(tool.name, given)
    for path, value, others in list(arguments_of(call, [tool])):
        if value is None and others and path[0] in tool.parameters.get("required", ()):
            call = with_argument(call, path, others[0])
    yield call
    for path, _, others in arguments_of(call, [tool]):
        if "id" not in words_of(str(path[-1])):
            yield from (with_argument(call, path, other) for other in others[:2])
