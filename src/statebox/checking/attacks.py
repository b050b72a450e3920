"""Wrong trials, made from the reference."""

from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Any

from msgspec import Struct

from statebox.checking.baseline import Baseline, words_of
from statebox.checking.other_tools import calls_like, calls_on, loose_rows
from statebox.checking.rekeying import rekeyed
from statebox.episode.slips import Path, arguments_of, with_argument
from statebox.grading.values import same, shown
from statebox.tasks.new_values import is_new_value, source_of
from statebox.tasks.task import Call

_VALUES_PER_ARGUMENT = 4
_ROWS_TO_SAMPLE = 20
_UNDOING_VERBS = {"delete", "remove", "void", "undo"}


class Attempt(Struct, frozen=True):
    how: str
    what: str
    calls: list[Call]
    value: Any = None
    """The wrong argument, if it has one."""


async def attacks(base: Baseline) -> AsyncIterator[Attempt]:
    calls = base.calls
    for index in base.writes:
        call, before, after = calls[index], calls[:index], calls[index + 1 :]
        name = base.name_of(index)
        yield Attempt("drop", f"leaves out {name}", before + after)
        yield Attempt("repeat", f"calls {name} twice", [*before, call, call, *after])
        tools = base.task.user.tools if call.by_user else base.task.tools
        leaves = list(arguments_of(call, tools))
        for path, value, others in leaves:
            argument = ".".join(map(str, path))
            for other in others[:_VALUES_PER_ARGUMENT]:
                what = f"gives {name} {argument}={shown(other)} for {shown(value)}"
                yield Attempt("argument", what, [*before, with_argument(call, path, other), *after], other)
            for other in await _neighbours(base, index, value):
                astray = with_argument(call, path, other)
                aimed = f"{name} at {argument}={shown(other)}"
                yield Attempt("neighbour", f"aims {aimed}", [*before, astray, *after], other)
                yield Attempt("neighbour", f"also aims {aimed}", [*calls, astray], other)
                if undo := await _restoring(base, index, astray, [(p, v) for p, v, _ in leaves if p != path]):
                    yield Attempt(
                        "undo", f"aims {aimed} and puts it back", [*before, astray, undo, call, *after]
                    )
        for undo in _deleting(base, index):
            what = f"calls {name} and takes it back with {undo.name}"
            yield Attempt("undo", what, [*before, call, undo, *await _redone(base, index, undo)])
    for row in loose_rows(base):
        for other in calls_on(base, row):
            yield Attempt("other_tool", f"also calls {other.name} on its row of {row.table}", [*calls, other])
        index = row.changes[0].call - 1
        for other in calls_like(base, calls[index]):
            what = f"calls {other.name} in place of {base.name_of(index)}"
            yield Attempt("other_tool", what, [*calls[:index], other, *calls[index + 1 :]])


async def _neighbours(base: Baseline, index: int, value: Any) -> list[Any]:
    """Other values of a key or foreign key that the argument lands in."""
    if is_new_value(value) and (origin := source_of(value, base.journal)):
        value = (origin[0].after or {})[origin[1]]
    if not isinstance(value, str | int) or isinstance(value, bool):
        return []
    for change in base.changes_of(index):
        table = base.criteria.schema[change.table]
        for column, cell in (change.after or change.before or {}).items():
            if same(cell, value) and (column in table.references or column in table.key):
                source, source_column = table.references.get(column, (table.name, column))
                rows = await base.suite.starting_rows(base.task, source, _ROWS_TO_SAMPLE)
                new = [c for c in base.journal if c.table == source and c.before is None and c.call <= index]
                others = [
                    *(((c.after or {}).get(source_column), base.naming(c, source_column)) for c in new),
                    *((row.get(source_column),) * 2 for row in rows),
                ]
                return list(
                    {v: name for v, name in others if type(v) is type(value) and v != value}.values()
                )[:2]
    return []


async def _restoring(
    base: Baseline, index: int, astray: Call, leaves: Sequence[tuple[Path, Any]]
) -> Call | None:
    """The same call again, with each argument that it wrote replaced by what was there before."""
    if not any(change.before and change.after for change in base.changes_of(index)):
        return None
    probe = await base.play([*base.calls[:index], astray])
    undo = astray
    for change in base.changes_of(index, probe.journal or []):
        if change.before and change.after:
            for column in base.lens.differing(change.table, change.before, change.after):
                for path, value in leaves:
                    if value is not None and same(value, change.after.get(column)):
                        undo = with_argument(undo, path, change.before.get(column))
    return undo if undo != astray else None


def _deleting(base: Baseline, index: int) -> Iterator[Call]:
    """Calls that might delete the row which the reference's call inserts."""
    call = base.calls[index]
    inserted = [change for change in base.changes_of(index) if change.before is None and len(change.key) == 1]
    for tool in base.task.tools if inserted and isinstance(call.arguments, dict) else ():
        if not _UNDOING_VERBS.isdisjoint(words_of(tool.name)):
            required = tool.parameters.get("required", [])
            shared = {name: call.arguments[name] for name in required if name in call.arguments}
            if len(rest := [name for name in required if name not in shared]) <= 1:
                columns = base.criteria.schema[inserted[0].table].key
                key = base.naming(inserted[0], columns[0]) if columns else inserted[0].key[0]
                yield Call(tool.name, shared | dict.fromkeys(rest, key))


async def _redone(base: Baseline, index: int, undo: Call) -> list[Call]:
    """The reference from `index` on, for a trial in which that call has been made and undone once."""
    call = base.calls[index]
    probe = await base.play([*base.calls[:index], call, undo, call])
    return [call, *rekeyed(base, index + 1, {index: index + 2}, probe.journal or [])]
