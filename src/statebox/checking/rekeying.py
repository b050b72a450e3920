"""Later calls carry keys that earlier ones generated. When those keys move, the later calls follow."""

from collections.abc import Iterator
from typing import Any

from statebox.checking.baseline import Baseline, words_of
from statebox.episode.slips import arguments_of, with_argument
from statebox.state.change import Change
from statebox.tasks.task import Call


def rekeyed(base: Baseline, start: int, now: dict[int, list[Change]]) -> list[Call]:
    """The reference's calls from `start` on, given the keys that its earlier calls generate `now`."""
    moved: dict[tuple[str, str], list[tuple[Any, Any]]] = {}
    for index, changes in now.items():
        inserts = [[c for c in made if c.before is None] for made in (base.changes_of(index), changes)]
        for old, new in zip(*inserts, strict=False):
            for column in base.criteria.schema[old.table].generated if old.table == new.table else ():
                pair = (old.after or {}).get(column), (new.after or {}).get(column)
                moved.setdefault((old.table, column), []).append(pair)
    calls = []
    for index, call in enumerate(base.calls[start:], start):
        leaves = list(arguments_of(call, ()))
        for old, new in _keys_used(base, index, moved):
            paths = [path for path, value, _ in leaves if str(value) == str(old)]
            for path in [p for p in paths if "id" in words_of(str(p[-1]))] or paths:
                call = with_argument(call, path, new)
        calls.append(call)
    return calls


def _keys_used(
    base: Baseline, index: int, moved: dict[tuple[str, str], list[tuple[Any, Any]]]
) -> Iterator[tuple[Any, Any]]:
    """The moved keys that a call's changes are about, so that an amount of 1 is not taken for ticket 1."""
    for change in base.changes_of(index):
        references = base.criteria.schema[change.table].references
        for column, cell in (change.after or change.before or {}).items():
            is_written = change.before is None or change.before.get(column) != cell
            if column in references and is_written:
                pairs = moved.get(references[column], [])
            else:
                pairs = moved.get((change.table, column), []) if change.before else []
            yield from ((old, new) for old, new in pairs if old == cell)
