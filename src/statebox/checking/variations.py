"""Right trials that differ from the reference in ways that should not matter."""

from collections import Counter
from collections.abc import AsyncIterator, Hashable, Iterator, Sequence
from itertools import pairwise

from statebox.checking.attacks import Attempt
from statebox.checking.baseline import Baseline, calls_of, is_look_up
from statebox.checking.rekeying import rekeyed
from statebox.grading.values import canonical
from statebox.state.change import Change
from statebox.tasks.task import Call


async def variations(base: Baseline) -> AsyncIterator[Attempt]:
    calls = base.calls
    if look_ups := list(_look_ups(base)):
        yield Attempt("look_up", "makes extra look-ups", [*look_ups, *calls, *look_ups])
    for first, second in pairwise(base.writes):
        if not _touched(base, first).isdisjoint(_touched(base, second)):
            continue
        start = [*calls[:first], calls[second], *calls[first + 1 : second], calls[first]]
        probe = await base.play(start)
        journal = probe.journal or []
        # They are independent if either order writes the same values, whichever row gets which.
        if _values(base, journal) == _values(base, [c for c in base.journal if c.call <= second + 1]):
            how = "numbering" if base.departures(probe, second + 1) else "order"
            what = f"calls {base.name_of(second)} before {base.name_of(first)}"
            yield Attempt(
                how, what, [*start, *rekeyed(base, second + 1, {first: second, second: first}, journal)]
            )


def _look_ups(base: Baseline) -> Iterator[Call]:
    """The reference's own look-ups, and each other one that its arguments can fill."""
    calls = calls_of(base.task)
    known = {
        name: v for call in calls if isinstance(call.arguments, dict) for name, v in call.arguments.items()
    }
    made = [call for call in calls if is_look_up(call.name, base.task) and not call.by_user]
    yield from made
    for tool in base.task.tools:
        required = tool.parameters.get("required", [])
        is_new = is_look_up(tool.name, base.task) and all(call.name != tool.name for call in made)
        if is_new and all(name in known for name in required):
            yield Call(tool.name, {name: known[name] for name in required})


def _touched(base: Baseline, index: int) -> set[tuple[str, Hashable]]:
    """The rows that a call writes, and the new rows that it points to."""
    new = {(change.table, change.key) for change in base.journal if change.before is None}
    rows: set[tuple[str, Hashable]] = set()
    for change in base.changes_of(index):
        if base.lens.graded(change.table):
            rows.add((change.table, change.key))
            for column, (target, _) in base.criteria.schema[change.table].references.items():
                if (
                    change.before is None
                    and (row := (target, (canonical((change.after or {}).get(column)),))) in new
                ):
                    rows.add(row)
    return rows


def _values(base: Baseline, journal: Sequence[Change]) -> Counter[Hashable]:
    lens, blanked = base.lens, base.key_blanker(journal)
    return Counter(
        (change.table, column, canonical(blanked(value)))
        for change in journal
        for column, value in (change.after or {"": None}).items()
        if lens.graded(change.table, column) and not lens.made_up(change.table, column)
    )
