"""Reasons to start no more trials. Trials that are live always finish, since they are paid for."""

from statebox.episode.trial import Trial
from statebox.runs.rows import cost_of, has_error

_STREAK_TRIALS = 20
_STREAK_TASKS = 5


class SpendingCap:
    """Starts a trial only if those that are live, at the mean cost so far, leave money for it."""

    def __init__(self, dollars: float | None, spent_on_superseded: float) -> None:
        self._dollars = dollars
        self._spent = spent_on_superseded
        self._finished = 0
        self._finished_cost = 0.0
        self.blind = False
        """A trial that reached a verdict has no known cost."""

    def count(self, trial: Trial) -> None:
        known = sum(usage.cost or 0.0 for usage in trial.usage.values())
        self._spent += known
        if not has_error(trial):
            self._finished += 1
            self._finished_cost += known
            self.blind |= cost_of(trial) is None

    def allows(self, live: int) -> bool:
        if self._dollars is None:
            return True
        # The mean is trusted for no more trials than it was taken from.
        if self.blind or live > self._finished:
            return False
        return self._spent + live * self._finished_cost / max(self._finished, 1) < self._dollars

    def reason(self) -> str:
        if self.blind:
            return (
                "The cost of a trial is unknown, so --max-cost cannot be kept: a model had no price or gave "
                "no token counts. Repeat the command without --max-cost to go on."
            )
        return (
            f"The spending cap of ${self._dollars:g} is reached, with ${self._spent:.4f} spent. "
            "Repeat the command with a higher --max-cost to go on."
        )


class ErrorStreak:
    """Tells an outage from a few broken tasks: many errors in a row, on several tasks."""

    def __init__(self) -> None:
        self._length = 0
        self._tasks: set[str] = set()
        self._last = ""

    def count(self, trial: Trial) -> None:
        if has_error(trial):
            self._length += 1
            self._tasks.add(trial.task)
            self._last = trial.error or trial.official_reason or ""
        else:
            self._length = 0
            self._tasks.clear()

    def allows(self, tasks_waiting: int) -> bool:
        return self._length < _STREAK_TRIALS or len(self._tasks) < min(_STREAK_TASKS, tasks_waiting)

    def reason(self) -> str:
        return f"Stopped after {self._length} errors in a row. The last one: {self._last}"
