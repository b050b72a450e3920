"""The books of a run in progress. Each trial that ends is stored here, and decides what may start next."""

from collections.abc import Hashable, Sequence

from statebox.episode.trial import Trial
from statebox.runs.brakes import ErrorStreak, SpendingCap
from statebox.runs.file import RunFile
from statebox.runs.progress import Tally
from statebox.runs.rows import PackedTrial, has_error
from statebox.runs.schedule import Schedule


class Ledger:
    def __init__(self, run: RunFile, order: Sequence[str], max_cost: float | None = None) -> None:
        self._run = run
        self.schedule = Schedule(order, run.info.repeats, run.info.stop_early, run.info.probe)
        self.tally = Tally(self.schedule.waiting, run.superseded_cost())
        self._cap = SpendingCap(max_cost, sum(cost or 0.0 for *_, cost in run.superseded()))
        self._streak = ErrorStreak()
        self._errors: set[tuple[str, int]] = set()
        for trial in run.summaries():
            self.schedule.restore(trial)
            self._cap.count(trial)
            if has_error(trial):
                self.tally.add_cost(trial)
            else:
                self.tally.count(trial)
        for task, repeat in run.skipped_repeats():
            self.schedule.withdraw(task, repeat)
            self.tally.verdicts["skipped"] += 1
        for task in order:
            self._skip_if_lost(task)

    def start(self, lane: Hashable = None) -> tuple[str, int] | None:
        if self._cap.allows(self.schedule.live) and self._streak.allows(self.schedule.tasks_waiting):
            return self.schedule.start(lane)
        return None

    def finish(self, packed: PackedTrial) -> Trial:
        trial = self._run.add_packed(packed)
        self.schedule.finish(trial)
        self.tally.count(trial)
        self._cap.count(trial)
        self._streak.count(trial)
        if has_error(trial):
            self._errors.add((trial.task, trial.repeat))
        self._skip_if_lost(trial.task)
        return trial

    def put_back(self, task: str, repeat: int) -> None:
        self.schedule.put_back(task, repeat)
        self._skip_if_lost(task)

    def _skip_if_lost(self, task: str) -> None:
        if repeats := self.schedule.give_up(task):
            self._run.skip(task, *repeats)
            self._errors.difference_update((task, repeat) for repeat in repeats)
            self.tally.verdicts["skipped"] += len(repeats)
            self.tally.verdicts["error"] = len(self._errors)

    @property
    def may_spend(self) -> bool:
        return self._cap.allows(0)

    @property
    def complete(self) -> bool:
        return self.tally.done == self.tally.total and not self._errors

    def why_stopped(self) -> str | None:
        """Once nothing is live, what holds back the trials that are still waiting."""
        if not self.schedule.waiting:
            return None
        return self._streak.reason() if self.may_spend else self._cap.reason()
