"""The outcome that a reference's changes imply."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence

from statebox.grading.history import Lens, RowHistory
from statebox.grading.values import canonical, is_token, same
from statebox.state.change import Change, Row
from statebox.state.schema import Schema, Table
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
    new_rows = _NewRows({name: rows[index] for index, name in names.items()}, lens)
    outcome: list[Expected] = []
    for index, row in enumerate(rows):
        if row.after is None:
            outcome.append(Delete(row.table, row.key))
        elif row.before is None:
            columns = [column for column in row.after if lens.graded(row.table, column)]
            values = {c: new_rows.matcher(row.table, row.after, c, names[index]) for c in columns}
            pinned = {c: matcher for c, matcher in values.items() if not isinstance(matcher, Anything)}
            outcome.append(Insert(row.table, pinned, names[index]))
        else:
            columns = lens.differing(row.table, row.before, row.after)
            values = {column: new_rows.matcher(row.table, row.after, column) for column in columns}
            outcome.append(Update(row.table, row.key, row.before, values))
    return tuple(outcome)


class _NewRows:
    """The inserted rows, found by their generated values."""

    def __init__(self, rows: Mapping[str, RowHistory], lens: Lens) -> None:
        self._schema = lens.schema
        self._holders: dict[Hashable, list[tuple[str, Row]]] = {}
        self._tokens: dict[str, Ref] = {}
        for name, row in rows.items():
            for column, value in (after := row.after or {}).items():
                if value is not None and lens.made_up(row.table, column):
                    self._holders.setdefault((row.table, column, canonical(value)), []).append((name, after))
                    if is_token(value) and column in lens.schema[row.table].generated:
                        self._tokens.setdefault(value, Ref(name, column))

    def matcher(self, table: str, row: Row, column: str, name: str | None = None) -> Matcher:
        value, shape = row.get(column), self._schema[table]
        if column in shape.references:
            ref = self._parent(shape, row, column)
        else:
            # Many schemas declare no foreign keys.
            ref = self._tokens.get(value) if isinstance(value, str) else None
        if ref and ref != Ref(name or "", column):
            return ref
        return Anything() if column in shape.generated else Equals(value)

    def _parent(self, table: Table, row: Row, column: str) -> Ref | None:
        parent, target = table.references[column]
        # Line 1 of one order is not line 1 of another, so the rest of a composite key must agree too.
        key = self._schema[parent].key
        rest = [c for c in key if c != target] if target in key else []
        sources = {c: [own for own, to in table.references.items() if to == (parent, c)] for c in rest}
        for name, held in self._holders.get((parent, target, canonical(row.get(column))), ()):
            if all(not own or any(same(held[c], row.get(o)) for o in own) for c, own in sources.items()):
                return Ref(name, target)
        return None


def _names(rows: Sequence[RowHistory]) -> dict[int, str]:
    counts: Counter[str] = Counter()
    names = {}
    for index, row in enumerate(rows):
        if row.inserted:
            counts[row.table] += 1
            names[index] = f"{row.table}_{counts[row.table]}"
    return names
