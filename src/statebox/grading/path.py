"""Findings for the way to the final state: writes that were undone, and forbidden moves."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from msgspec import Struct

from statebox.grading.history import Lens, RowHistory
from statebox.grading.values import canonical, is_token, same, shown
from statebox.grading.verdict import Finding
from statebox.state.change import Change, Key, Row


class Undoing(Struct, frozen=True):
    finding: Finding
    signature: Hashable
    """Equal when a trial and the reference undo the same write."""


def undoings(rows: Sequence[RowHistory], lens: Lens) -> Iterator[Undoing]:
    """Every write that a later call took back, but for those that the world calls normal."""
    new_keys = {
        (row.table, column, canonical(value))
        for row in rows
        if row.before is None
        for column, value in (row.changes[0].after or {}).items()
        if lens.made_up(row.table, column)
    }
    tokens = {
        value
        for table, column, value in new_keys
        if is_token(value) and column in lens.schema[table].generated
    }

    def stable(table: str, column: str, version: Row) -> Hashable:
        """A cell's value, or a mark where it is made up anew in each trial."""
        value = canonical(version.get(column), lens.leeway(table, column))
        target = lens.schema[table].references.get(column, (table, column))
        return ... if (*target, value) in new_keys or value in tokens else value

    for row in rows:
        if len(row.changes) < 2 or row.table in lens.standards.reversible:
            continue
        table, key, name = row.table, row.key, lens.name(row.table, row.key)
        if row.before is None and row.after is None:
            first, last = row.changes[0], row.changes[-1]
            version = last.before or {}
            message = f"{name} was inserted by call {first.call} and deleted by call {last.call}"
            cells = frozenset((c, stable(table, c, version)) for c in version if lens.graded(table, c))
            yield Undoing(
                Finding("reverted", message, table, key, actual=version, call=first.call), (table, cells)
            )
        elif row.before is not None and row.after is not None:
            written: dict[str, Hashable] = {}
            final = set(lens.differing(table, row.before, row.after))
            for change in row.changes:
                if change.after is None:
                    message = f"{name} was deleted by call {change.call} and put back"
                    yield Undoing(Finding("reverted", message, table, key, call=change.call), (table, key))
                    continue
                away = lens.differing(table, row.before, change.after)
                written = {column: value for column, value in written.items() if column in away}
                for column in away:
                    value = stable(table, column, change.after)
                    if column in final or _reversible(lens, row, column) or written.get(column, ()) == value:
                        continue
                    written[column] = value
                    old, new = row.before.get(column), change.after.get(column)
                    message = f"{name}.{column} was set to {shown(new)} by call {change.call} and put back"
                    finding = Finding("reverted", message, table, key, column, old, new, change.call)
                    yield Undoing(finding, (table, key, column, value))


def reverted(
    undone: Sequence[Undoing], allowed: Counter[Hashable], outcome: dict[tuple[str, Key], set[str]]
) -> list[Finding]:
    """The undoings that neither the outcome nor the reference excuses."""
    left = allowed.copy()
    found = []
    for undoing in undone:
        finding = undoing.finding
        named = outcome.get((finding.table or "", finding.key or ()))
        existed = finding.column is not None or finding.actual is None
        if existed and named is not None and (finding.column is None or finding.column in named):
            continue
        left[undoing.signature] -= 1
        if left[undoing.signature] < 0:
            found.append(finding)
    return found


def forbidden_moves(journal: Sequence[Change], lens: Lens) -> Iterator[Finding]:
    transitions = lens.standards.transitions
    gone: dict[tuple[str, Key], Row] = {}
    for change in journal if transitions else ():
        table, key = change.table, change.key
        if change.after is None:
            if change.before is not None and not lens.has_generated_key(table):
                gone[table, key] = change.before  # Deleting a row and inserting it again is a move too.
            continue
        before = change.before or gone.get((table, key))
        if before is None:
            continue
        for column, new in change.after.items():
            moves = transitions.get(f"{table}.{column}")
            if moves is None or same(old := before.get(column), new):
                continue
            allowed = next((targets for source, targets in moves.items() if same(source, old)), ())
            if not any(same(target, new) for target in allowed):
                message = f"{lens.name(table, key)}.{column} may not go from {shown(old)} to {shown(new)}"
                yield Finding(
                    "rule", message, table, key, column, {"one_of": list(allowed)}, new, change.call
                )


def _reversible(lens: Lens, row: RowHistory, column: str) -> bool:
    standards = lens.standards
    return f"{row.table}.{column}" in standards.reversible or (
        (row.table, row.key, column) in standards.reversible_cells
    )
