"""One consistent reading of a run, without its transcripts."""

import gc
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from statebox.arguments import StrPath
from statebox.episode.trial import Role, Trial
from statebox.grading.verdict import Result
from statebox.reporting.estimates import Tally
from statebox.runs.file import RunFile
from statebox.runs.rows import has_error

ROLES: tuple[Role, ...] = ("agent", "user", "judge", "evaluator", "rewriter")


class Participant(Struct, frozen=True):
    name: str
    scripted: bool


class Progress(Struct, frozen=True, kw_only=True):
    complete: bool
    trials: int
    """Stored trials, errors included."""
    passed: int
    failed: int
    errors: int
    missing: int
    skipped: int


class Results:
    def __init__(
        self, file: RunFile, trials: Iterable[Trial] | None = None, only: Collection[str] | None = None
    ) -> None:
        """`trials` are the file's, if they have been read already."""
        self.file = file
        self.info = file.info
        self.tasks = [task for task in self.info.tasks if only is None or task.id in only]
        self.players: dict[Role, Participant] = {
            role: Participant(player.name, player.scripted)
            for role in ROLES
            if (player := self.info.players.get(role))
        }
        self.by_task: dict[str, list[Trial]] = {task.id: [] for task in self.tasks}
        with _collector_paused():
            self.trials = [
                t for t in (file.summaries() if trials is None else trials) if t.task in self.by_task
            ]
        for trial in self.trials:
            self.by_task[trial.task].append(trial)
        self.imported = self.info.imported_from is not None
        # Skipped repeats count as missing once the failure that excused them is graded as a pass.
        failing = {trial.task for trial in self.trials if trial.verdict == "fail"}
        self.skipped = {task: number for task, number in file.skipped().items() if task in failing}
        self.progress = self._progress()

    def missing(self, task: str) -> int:
        """Trials of a task that are still to run. An import holds all that there will ever be."""
        planned = 1 if self.imported else self.info.repeats - self.skipped.get(task, 0)
        return max(planned - len(self.by_task[task]), 0)

    def tallies(self, official: bool = False) -> dict[str, Tally]:
        return {
            task: Tally(sum((t.official if official else t.verdict) == "pass" for t in trials), len(trials))
            for task, trials in self.by_task.items()
        }

    def _progress(self) -> Progress:
        verdicts = Counter(map(standing, self.trials))
        missing = sum(map(self.missing, self.by_task))
        return Progress(
            complete=bool(self.trials) and not missing and not verdicts["error"],
            trials=len(self.trials),
            passed=verdicts["pass"],
            failed=verdicts["fail"],
            errors=verdicts["error"],
            missing=missing,
            skipped=sum(self.skipped.values()),
        )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Trials hold no cycles, and scanning them again and again would take longer than reading them."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


def standing(trial: Trial) -> Result:
    """Our verdict, or `error` where the benchmark's is one: such a trial runs again."""
    return "error" if has_error(trial) else trial.verdict


def error_of(trial: Trial) -> str:
    return trial.error or trial.official_reason or "no reason given"


def open_run(path: StrPath) -> RunFile:
    return RunFile.read(Path(path).expanduser())


@contextmanager
def reading(path: StrPath) -> Iterator[Results]:
    with open_run(path) as file:
        yield Results(file)
