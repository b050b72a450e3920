"""A trial's rows, indexed to say quickly which of them could meet a need."""

from collections.abc import Hashable, Iterable

from statebox.grading.assignment import Assignment, Budget, Domain
from statebox.grading.history import Lens, RowHistory
from statebox.grading.plan import Need, Plan
from statebox.grading.values import canonical, meets
from statebox.state.change import Key
from statebox.tasks.outcome import Delete, Insert, Update

_NOTHING: Domain = frozenset()


class Candidates:
    def __init__(self, rows: list[RowHistory], updates: Iterable[Update], lens: Lens, budget: Budget) -> None:
        self.lens = lens
        self.budget = budget
        self.rows = list(rows)
        self.changed = {index for index, row in enumerate(rows) if lens.changed(row)}
        self.inserted: dict[str, list[int]] = {}
        self.starting: dict[tuple[str, Key], int] = {}
        for index, row in enumerate(rows):
            if row.inserted:
                self.inserted.setdefault(row.table, []).append(index)
            elif row.before is not None:
                self.starting[row.table, row.key] = index
        for update in updates:  # A row that was left alone may be right as it is.
            if (update.table, update.key) not in self.starting:
                self.starting[update.table, update.key] = len(self.rows)
                self.rows.append(RowHistory(update.table, update.key, update.before, update.before, []))
        self._domains: dict[Hashable, Domain] = {}
        self._by_literals: dict[Hashable, dict[Hashable, list[int]]] = {}
        self._by_cell: dict[str, dict[Hashable, Domain]] = {}

    def domain(self, need: Need) -> Domain:
        """The rows that meet a need, its links aside."""
        if (found := self._domains.get(need.shape)) is None:
            found = self._domains[need.shape] = frozenset(self._meeting(need))
        return found

    def partners(self, row: int, column: str, other_column: str) -> Domain:
        if other_column not in self._by_cell:
            groups: dict[Hashable, list[int]] = {}
            for index, other in enumerate(self.rows):
                if other.after and (value := other.after.get(other_column)) is not None:
                    groups.setdefault(canonical(value), []).append(index)
            self._by_cell[other_column] = {value: frozenset(rows) for value, rows in groups.items()}
        return self._by_cell[other_column].get(canonical((self.rows[row].after or {}).get(column)), _NOTHING)

    def assignment(self, plan: Plan) -> Assignment:
        domains = [self.domain(need) for need in plan.needs]
        for node, column, target in plan.self_links:
            domains[node] = frozenset(r for r in domains[node] if r in self.partners(r, column, target))
        return Assignment(domains, plan.links, self.partners, self.budget)

    def _meeting(self, need: Need) -> list[int]:
        item = need.item
        if isinstance(item, Insert):
            rows, cells = self._with_literals(need), need.conditions
        else:
            index = self.starting.get((item.table, item.key))
            if index is None or self.rows[index].deleted != isinstance(item, Delete):
                return []
            rows, cells = [index], need.cells
        for column, matcher in cells:
            self.budget.spend(len(rows) // 4)
            leeway = self.lens.leeway(item.table, column)
            rows = [r for r in rows if meets((self.rows[r].after or {}).get(column), matcher, leeway)]
        return rows

    def _with_literals(self, need: Need) -> list[int]:
        table, columns = need.item.table, need.literal_columns
        if (index := self._by_literals.get((table, columns))) is None:
            index = self._by_literals[table, columns] = {}
            leeway = [(column, self.lens.leeway(table, column)) for column in columns]
            for row in self.inserted.get(table, ()):
                after = self.rows[row].after or {}
                index.setdefault(tuple(canonical(after.get(c), u) for c, u in leeway), []).append(row)
        return index.get(need.literal_values, [])
