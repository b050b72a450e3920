"""The outcome that a reference's changes imply."""

from collections import Counter
from collections.abc import Hashable, Sequence

from statebox.grading.history import Lens, RowHistory
from statebox.grading.values import canonical
from statebox.state.change import Change, Row
from statebox.state.schema import Schema
from statebox.tasks.outcome import (
    Anything,
    Delete,
    Equals,
    Expected,
    Insert,
    Matcher,
    Ref,
    Standards,
    Update,
)


def outcome_of(journal: Sequence[Change], schema: Schema, standards: Standards) -> tuple[Expected, ...]:
    """Every graded value is pinned, but for generated ones. References to those become `ref`s."""
    lens = Lens(schema, standards)
    rows = [row for row in lens.histories(journal) if lens.changed(row)]
    names = _names(rows)
    new_values: dict[tuple[str, str, Hashable], str] = {}
    for index, name in names.items():
        row = rows[index]
        for column, value in (row.after or {}).items():
            if value is not None and lens.made_up(row.table, column):
                new_values[row.table, column, canonical(value)] = name

    def matchers(table: str, row: Row, columns: Sequence[str]) -> dict[str, Matcher]:
        found: dict[str, Matcher] = {}
        for column in columns:
            target = schema[table].references.get(column)
            if target and (name := new_values.get((*target, canonical(row.get(column))))):
                found[column] = Ref(name, target[1])
            else:
                found[column] = Equals(row.get(column))
        return found

    outcome: list[Expected] = []
    for index, row in enumerate(rows):
        if row.after is None:
            outcome.append(Delete(row.table, row.key))
        elif row.before is None:
            generated = schema[row.table].generated
            columns = [c for c in row.after if c not in generated and lens.graded(row.table, c)]
            outcome.append(Insert(row.table, matchers(row.table, row.after, columns), names[index]))
        else:
            values = matchers(row.table, row.after, lens.differing(row.table, row.before, row.after))
            for column in schema[row.table].generated.intersection(values):
                values[column] = Anything()
            outcome.append(Update(row.table, row.key, row.before, values))
    return tuple(outcome)


def _names(rows: Sequence[RowHistory]) -> dict[int, str]:
    counts: Counter[str] = Counter()
    names = {}
    for index, row in enumerate(rows):
        if row.inserted:
            counts[row.table] += 1
            names[index] = f"{row.table}_{counts[row.table]}"
    return names
