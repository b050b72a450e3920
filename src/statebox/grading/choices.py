"""Deciding an outcome's `either`s."""

from collections import Counter
from collections.abc import Iterator, Sequence

from statebox.grading.assignment import Binding
from statebox.grading.candidates import Candidates
from statebox.grading.differences import Differences
from statebox.grading.plan import Option, Plan
from statebox.grading.verdict import Finding
from statebox.tasks.outcome import Insert, Ref

Choices = Sequence[Sequence[Option]]

# Weighing every option only words a certain failure better, so large outcomes go without.
_MOST_NEEDS_TO_WEIGH = 5000


def viable_options(fixed: Option, choices: Choices, rows: Candidates) -> Choices:
    """Of each `either`, the options that the trial holds when all else is left aside."""
    named = {need.item.name: need for need in fixed if isinstance(need.item, Insert)}

    def with_parents(option: Option) -> Option:
        needs = list(option)
        seen: set[str] = set()
        for need in needs:
            names = {ref.name for _, ref in need.conditions if isinstance(ref, Ref)} - seen
            needs += [named[name] for name in sorted(names) if name in named]
            seen |= names
        return tuple(needs)

    return [
        [o for o in options if all(map(rows.domain, o)) and _bind(with_parents(o), rows)]
        for options in choices
    ]


def matching_plans(fixed: Option, viable: Choices, rows: Candidates) -> Iterator[Plan]:
    """Each way to decide the `either`s under which the final state is exactly right."""
    if not all(viable):
        return
    settled = fixed + tuple(need for options in viable if len(options) == 1 for need in options[0])
    undecided = [options for options in viable if len(options) > 1]
    stack = [(settled, 0)]
    while stack:
        chosen, depth = stack.pop()
        if not _can_account_for_all(chosen, undecided[depth:], rows) or not (bound := _bind(chosen, rows)):
            continue
        if depth < len(undecided):
            stack += [(chosen + option, depth + 1) for option in reversed(undecided[depth])]
        elif not Differences(bound[0], rows, bound[1]).findings():
            yield bound[0]


def nearest_plan(
    fixed: Option, choices: Choices, viable: Choices, rows: Candidates
) -> tuple[Plan, list[Finding]]:
    """The plan that the trial came closest to, found one `either` at a time, and what stands between."""

    def weigh(picked: list[Option]) -> tuple[Plan, list[Finding]]:
        plan = Plan([*fixed, *(need for option in picked for need in option)], rows.lens)
        return plan, Differences(plan, rows, rows.assignment(plan).guess()).findings()

    def misfit(option: Option) -> int:
        return sum(-1 if rows.domain(need) else 1 for need in option)

    picked = [min(held or options, key=misfit) for held, options in zip(viable, choices, strict=True)]
    best = weigh(picked)
    if sum(map(len, choices)) * (len(best[0].needs) + len(rows.rows)) <= _MOST_NEEDS_TO_WEIGH:
        for index, options in enumerate(choices):
            for option in options:
                if best[1] and option is not picked[index]:
                    other = weigh([*picked[:index], option, *picked[index + 1 :]])
                    if len(other[1]) < len(best[1]):
                        best, picked[index] = other, option
    return best


def _bind(needs: Option, rows: Candidates) -> tuple[Plan, Binding] | None:
    rows.budget.spend(2 * len(needs) + 10)
    plan = Plan(needs, rows.lens)
    binding = rows.assignment(plan).solve()
    return None if binding is None else (plan, binding)


def _can_account_for_all(chosen: Option, undecided: Choices, rows: Candidates) -> bool:
    """False when no way of deciding the rest could expect every changed row, and no more inserts."""
    possible = [*chosen, *(need for options in undecided for option in options for need in option)]
    rows.budget.spend(len(possible))
    if rows.changed.difference(*{rows.domain(need) for need in possible}):
        return False
    fewest, most = _inserts(chosen), _inserts(chosen)
    for options in undecided:
        counts = [_inserts(option) for option in options]
        for table in set().union(*counts):
            fewest[table] += min(count[table] for count in counts)
            most[table] += max(count[table] for count in counts)
    actual = Counter[str | None]({table: len(inserted) for table, inserted in rows.inserted.items()})
    actual[None] = actual.total()
    return fewest <= actual <= most


def _inserts(needs: Option) -> Counter[str | None]:
    """How many inserts each table needs, with the total under None."""
    counts = Counter[str | None](need.item.table for need in needs if need.row is None)
    counts[None] = counts.total()
    return counts
