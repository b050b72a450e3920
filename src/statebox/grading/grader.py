"""Grading a journal against a task's outcome."""

from collections import Counter
from collections.abc import Sequence

from statebox.grading.assignment import Budget
from statebox.grading.candidates import Candidates
from statebox.grading.choices import matching_plans, nearest_plan, viable_options
from statebox.grading.history import Lens
from statebox.grading.path import forbidden_moves, reverted, undoings
from statebox.grading.plan import split
from statebox.grading.verdict import Finding
from statebox.state.change import Change
from statebox.state.schema import Schema
from statebox.tasks.outcome import Expected, Standards, Update

# About a second of search. It is counted in steps, so that every machine refuses the same matches.
_SEARCH_STEPS = 400_000
_STEPS_PER_ROW = 100


class Grader:
    """Built once for a task. Its cost follows the size of the journal, never that of the database."""

    def __init__(
        self,
        schema: Schema,
        standards: Standards,
        expect: Sequence[Expected],
        reference: Sequence[Change] = (),
    ) -> None:
        self._lens = lens = Lens(schema, standards)
        self._fixed, self._choices = split(expect, lens)
        needs = [*self._fixed, *(need for options in self._choices for option in options for need in option)]
        self._size = len(set(needs))
        self._updates = [need.item for need in dict.fromkeys(needs) if isinstance(need.item, Update)]
        self._allowed = Counter(undoing.signature for undoing in undoings(lens.histories(reference), lens))

    def findings(self, journal: Sequence[Change]) -> list[Finding]:
        """All that is wrong with the state and the way to it. Raises TrialError if too large to decide."""
        lens = self._lens
        histories = lens.histories(journal)
        budget = Budget(_SEARCH_STEPS + _STEPS_PER_ROW * (len(histories) + self._size))
        rows = Candidates(histories, self._updates, lens, budget)
        undone = list(undoings(histories, lens)) if len(histories) < len(journal) else []

        viable = viable_options(self._fixed, self._choices, rows)
        plan, differences = nearest_plan(self._fixed, self._choices, viable, rows)
        found = differences + reverted(undone, self._allowed, plan.cells())
        # The nearest plan is a guess. It can pass a trial, but only the search can fail one.
        if differences or (found and self._choices):
            for plan in matching_plans(self._fixed, viable, rows):
                found = reverted(undone, self._allowed, plan.cells())
                if not found:
                    break
        return [*found, *forbidden_moves(journal, lens)]
