"""Later calls carry keys that earlier ones generated. When those keys move, the later calls follow."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from statebox.checking.baseline import Baseline, words_of
from statebox.episode.slips import arguments_of, with_argument
from statebox.state.change import Change
from statebox.tasks.new_values import is_new_value, new_value, source_of, with_leaves
from statebox.tasks.task import Call


def rekeyed(base: Baseline, start: int, places: dict[int, int], journal: list[Change]) -> list[Call]:
    """The reference's calls from `start` on, after a `journal` in which earlier ones took other `places`."""
    rows: list[tuple[Change, Change]] = []
    moved: dict[tuple[str, str], list[tuple[Any, Any]]] = {}
    for index, place in places.items():
        made = base.changes_of(index), base.changes_of(place, journal)
        inserts = zip(*([c for c in changes if c.before is None] for changes in made), strict=False)
        rows += [(old, new) for old, new in inserts if old.table == new.table]
    for old, new in rows:
        for column in base.criteria.schema[old.table].generated:
            pair = (old.after or {}).get(column), (new.after or {}).get(column)
            moved.setdefault((old.table, column), []).append(pair)

    def followed(value: Any) -> Any:
        source = is_new_value(value) and source_of(value, base.journal)
        return next(
            (new_value(new, source[1], journal) for old, new in rows if source and old is source[0]), value
        )

    calls = []
    for index, call in enumerate(base.calls[start:], start):
        call = replace(call, arguments=with_leaves(call.arguments, followed))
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
