"""Findings for the final state: how the rows differ from a plan, paired as closely as can be."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from statebox.grading.assignment import Binding
from statebox.grading.candidates import Candidates
from statebox.grading.history import RowHistory
from statebox.grading.plan import Need, Plan
from statebox.grading.values import as_written, meets, same, shown
from statebox.grading.verdict import Finding
from statebox.tasks.outcome import Delete, Equals, Insert, Matcher, Ref

# The pairing only words a failure that is already certain, so it need not weigh every row.
_ROWS_TO_WEIGH = 20


class Differences:
    """Starts from a sound binding of some needs, and pairs the rest with their nearest rows."""

    def __init__(self, plan: Plan, candidates: Candidates, binding: Binding) -> None:
        self._plan = plan
        self._candidates = candidates
        self._lens = candidates.lens
        self._exact = set(binding)
        self._binding = dict(binding)
        if len(binding) < len(plan.needs):
            self._pair_the_rest()

    def findings(self) -> list[Finding]:
        rows = self._candidates.rows
        found: list[Finding] = []
        for node, need in enumerate(self._plan.needs):
            if node in self._binding:
                found += self._of_pair(node, rows[self._binding[node]])
            else:
                found.append(self._missing(need))
        for index in sorted(self._candidates.changed.difference(self._binding.values())):
            found += self._extra(rows[index], set())
        return found

    def _pair_the_rest(self) -> None:
        candidates, needs = self._candidates, self._plan.needs
        used = set(self._binding.values())
        free = {t: {r: None for r in rows if r not in used} for t, rows in candidates.inserted.items()}
        waiting = []
        for node, need in enumerate(needs):
            if node in self._binding:
                continue
            if need.row is None:
                waiting.append(node)
            elif (index := candidates.starting.get(need.row)) is not None and (
                candidates.rows[index].deleted == isinstance(need.item, Delete)
            ):
                self._binding[node] = index
        while waiting:  # Parents go first, so that a child is looked for under its parent.
            candidates.budget.spend(len(waiting))
            unplaced = set(waiting)
            level = [n for n in waiting if unplaced.isdisjoint(t for _, t, _ in self._parents(n))] or waiting
            for exact in (True, False):
                for node in level:
                    if node not in self._binding:
                        self._place(node, free.get(needs[node].item.table, {}), exact)
            waiting = sorted(unplaced.difference(level))

    def _place(self, node: int, free: dict[int, None], exact: bool) -> None:
        need, candidates = self._plan.needs[node], self._candidates
        under_parents = [
            candidates.partners(self._binding[parent], target, column)
            for column, parent, target in self._parents(node)
            if parent in self._binding
        ]
        if exact:
            domain = candidates.domain(need)
            fits = domain.intersection(*under_parents) if under_parents else domain
            small, large = (fits, free) if len(fits) < len(free) else (free, fits)
            best = next((row for row in small if row in large), None)
        else:
            near = [
                row
                for rows in under_parents
                for row in islice((r for r in rows if r in free), _ROWS_TO_WEIGH)
            ]
            rows = [
                r for r in (*near, *islice(free, _ROWS_TO_WEIGH)) if self._could_be(need, candidates.rows[r])
            ]
            best = min(rows, key=lambda r: len(self._wrong(need, candidates.rows[r], node)), default=None)
        if best is not None:
            self._binding[node] = best
            del free[best]

    def _parents(self, node: int) -> list[tuple[str, int, str]]:
        named = self._plan.named
        return [
            (column, named[ref.name], ref.column)
            for column, ref in self._plan.needs[node].conditions
            if isinstance(ref, Ref) and named.get(ref.name, node) != node
        ]

    def _could_be(self, need: Need, row: RowHistory) -> bool:
        """A row with another natural key is another row, not the right one with a wrong value."""
        key = self._lens.schema[row.table].key
        return all(
            meets((row.after or {}).get(column), matcher)
            for column, matcher in need.cells
            if column in key and isinstance(matcher, Equals) and not self._lens.made_up(row.table, column)
        )

    def _wrong(self, need: Need, row: RowHistory, node: int) -> list[tuple[str, Any]]:
        """The columns that fail, each with what was expected."""
        after = row.after or {}
        wrong = []
        for column, matcher in need.cells:
            expected = self._resolved(matcher, node, row)
            if isinstance(matcher, Ref):
                value = after.get(column)
                right = isinstance(expected, Equals) and value is not None and same(value, expected.value)
            else:
                right = meets(after.get(column), matcher, self._lens.leeway(row.table, column))
            if not right:
                wrong.append((column, as_written(expected)))
        return wrong

    def _resolved(self, matcher: Matcher, node: int | None = None, own: RowHistory | None = None) -> Matcher:
        """A `ref` as the value that it stands for in this trial, if its row is there."""
        if not isinstance(matcher, Ref) or (target := self._plan.named.get(matcher.name)) is None:
            return matcher
        row = self._candidates.rows[self._binding[target]] if target in self._binding else None
        row = own if target == node else row
        return Equals(row.after.get(matcher.column)) if row and row.after else matcher

    def _of_pair(self, node: int, row: RowHistory) -> Iterator[Finding]:
        need = self._plan.needs[node]
        if row.after is None:
            return
        refs_hold = all(m.name in self._plan.named for _, m in need.conditions if isinstance(m, Ref))
        for column, expected in [] if node in self._exact and refs_hold else self._wrong(need, row, node):
            actual, cell = row.after.get(column), f"{self._lens.name(row.table, row.key)}.{column}"
            if row.before is not None and same(row.before.get(column), actual):
                message = f"{cell} is still {shown(actual)}, expected {shown(expected)}"
                yield Finding("missing", message, row.table, row.key, column, expected, actual)
            else:
                message = f"{cell} is {shown(actual)}, expected {shown(expected)}"
                call = row.last_call(column)
                yield Finding("wrong_value", message, row.table, row.key, column, expected, actual, call)
        if row.before is not None:
            yield from self._extra(row, {column for column, _ in need.cells})

    def _missing(self, need: Need) -> Finding:
        item = need.item
        values = {column: as_written(self._resolved(matcher)) for column, matcher in need.cells}
        if isinstance(item, Insert):
            message = f"no new row in {item.table}" + (f" with {_listed(values)}" if values else "")
            return Finding("missing", message, item.table, expected=values)
        name = self._lens.name(item.table, item.key)
        if isinstance(item, Delete):
            return Finding("missing", f"{name} was not deleted", item.table, item.key)
        return Finding(
            "missing", f"{name} should have {_listed(values)}", item.table, item.key, expected=values
        )

    def _extra(self, row: RowHistory, named: set[str]) -> Iterator[Finding]:
        table, key = row.table, row.key
        if row.before is None:
            values = {c: v for c, v in (row.after or {}).items() if c not in self._lens.schema[table].key}
            message = f"{self._lens.name(table, key)} was inserted" + (
                f" with {_listed(values)}" if values else ""
            )
            yield Finding("extra", message, table, key, actual=row.after, call=row.changes[0].call)
        elif row.after is None:
            message = f"{self._lens.name(table, key)} was deleted"
            yield Finding("extra", message, table, key, expected=row.before, call=row.last_call())
        else:
            for column in self._lens.differing(table, row.before, row.after):
                if column not in named:
                    old, new = row.before.get(column), row.after.get(column)
                    message = (
                        f"{self._lens.name(table, key)}.{column} changed from {shown(old)} to {shown(new)}"
                    )
                    yield Finding("extra", message, table, key, column, old, new, row.last_call(column))


def _listed(values: dict[str, Any], most: int = 8) -> str:
    cells = [f"{column}={shown(value, 40)}" for column, value in islice(values.items(), most)]
    return ", ".join(cells) + (", ..." if len(values) > most else "")
