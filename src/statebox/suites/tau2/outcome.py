"""What our grader holds a trial's journal to, worked out from the task's golden calls."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from statebox.episode.suite import Criteria
from statebox.grading.derive import outcome_of
from statebox.grading.grader import Grader
from statebox.grading.verdict import Finding
from statebox.state.change import Change, Key
from statebox.state.schema import Schema, Table
from statebox.suites.outside.journal import journal_of, numbered, written
from statebox.suites.outside.tables import RowChange
from statebox.suites.tau2.case import Reward
from statebox.tasks.outcome import Expected, Standards, Update


class Layout(Struct, frozen=True):
    name: str
    columns: list[str]
    key: tuple[str, ...]
    is_users: bool
    """It belongs to the user's side, such as their phone, and not to the company's records."""


class Golden(Struct, frozen=True):
    setup: list[RowChange]
    calls: list[tuple[dict[str, Any], list[RowChange]]]
    """The arguments and changes of each golden call that may write."""
    tables: list[Layout]

    def journal(self) -> list[Change]:
        return journal_of(changes for _, changes in self.calls)


class WholeOutcome:
    """The databases must end as the golden calls leave them."""

    def __init__(self, golden: Golden) -> None:
        journal, schema = golden.journal(), _schema(golden)
        expect = outcome_of(journal, schema, Standards())
        standards = Standards(reversible_cells=frozenset(_neighbours(expect)))
        self.criteria = Criteria(schema, standards, expect)
        self.findings = Grader(schema, standards, expect, journal).findings


class Bystanders:
    """Where assertions decide, many final states are right.

    All that can be said is that the company's rows must be left alone unless the task is about them:
    unless its set-up or its golden calls write to them.
    """

    criteria = None

    def __init__(self, golden: Golden, has_golden_calls: bool) -> None:
        journal = golden.journal()
        self._rows = {(change.table, change.key) for change in (*numbered(golden.setup, 0), *journal)}
        self._growing = {change.table for change in journal if change.before is None}
        free = frozenset(table.name for table in golden.tables if table.is_users or not has_golden_calls)
        self._grader = Grader(_schema(golden), Standards(ignore=free), ())

    def findings(self, journal: Sequence[Change]) -> list[Finding]:
        free = self._rows | {
            (c.table, c.key) for c in journal if c.before is None and c.table in self._growing
        }
        return self._grader.findings([change for change in journal if (change.table, change.key) not in free])


Outcome = WholeOutcome | Bystanders


def outcome(golden: Golden, reward: Reward) -> Outcome:
    return (
        WholeOutcome(golden) if reward.compares_databases else Bystanders(golden, reward.actions is not None)
    )


def _neighbours(expect: Sequence[Expected]) -> Iterator[tuple[str, Key, str]]:
    """Correcting an address that must change is fine, even in a field of it that ends as it began."""
    for update in expect:
        if isinstance(update, Update):
            parents = {column.rpartition(".")[0] for column in update.values} - {""}
            yield from (
                (update.table, update.key, c) for c in update.before if c.rpartition(".")[0] in parents
            )


def _schema(golden: Golden) -> Schema:
    """tau2 declares no keys. One is generated when a golden call makes it without having been given it."""
    keys = {table.name: table.key for table in golden.tables}
    made = {
        key[0]: (table, keys[table][0])
        for arguments, changes in golden.calls
        for table, key, before, _ in changes
        if before is None and key[0] not in arguments.values()
    }
    generated = set(made.values())
    references: dict[str, dict[str, tuple[str, str]]] = {name: {} for name in keys}
    for table, column, value in written(*golden.journal()) if made else ():
        if isinstance(value, list):
            # A list that gains a new id holds it at a place that depends on the order of the calls.
            if any(isinstance(item, str) and item in made for item in value):
                generated.add((table, column))
        elif isinstance(value, str) and value in made and made[value] != (table, column):
            references[table][column] = made[value]
    return {
        table.name: Table(
            table.name,
            dict.fromkeys(table.columns, ""),
            table.key,
            frozenset(column for name, column in generated if name == table.name),
            references[table.name],
        )
        for table in golden.tables
    }
