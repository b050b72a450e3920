"""Which trial starts next. It knows nothing of models, processes or files."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Hashable, Iterable

from statebox.episode.trial import Trial
from statebox.runs.bands import trials_to_settle
from statebox.runs.rows import has_error
from statebox.tasks.task import Task


def cache_order(tasks: Iterable[Task]) -> list[str]:
    """Tasks with the same prompt and tools side by side, so that a provider's prefix cache hits."""
    groups: defaultdict[Hashable, list[str]] = defaultdict(list)
    for task in tasks:
        groups[task.system, tuple(tool.name for tool in task.tools)].append(task.id)
    return [id for group in groups.values() for id in group]


class _Standing:
    """One task's repeats so far."""

    def __init__(self, repeats: int) -> None:
        self.waiting = bytearray([False] + [True] * repeats)
        """By repeat, counted from 1."""
        self.errored: list[int] = []
        self.live = 0
        self.ours: Counter[str] = Counter()
        self.official: Counter[str] = Counter()
        self.lane: Hashable = None

    def count(self, trial: Trial) -> None:
        self.ours[trial.verdict] += 1
        if trial.official:
            self.official[trial.official] += 1

    @property
    def lost(self) -> bool:
        """No further repeat can make the task dependable, by either verdict."""
        return self.ours["fail"] > 0 and (not self.official or self.official["fail"] > 0)

    @property
    def passes(self) -> int:
        """By the verdict that keeps the task going."""
        return (self.official if self.ours["fail"] else self.ours)["pass"]


class Schedule:
    """Hands out a task's repeats one after another, while what was computed for the task is still cached."""

    def __init__(
        self, tasks: Iterable[str], repeats: int, stop_early: bool = False, probe: bool = False
    ) -> None:
        self._repeats, self._stop_early, self._probe = repeats, stop_early, probe
        self._tasks = {task: _Standing(repeats) for task in tasks}
        self._queue = OrderedDict(self._tasks)
        self.waiting = len(self._tasks) * repeats
        self.live = 0

    @property
    def tasks_waiting(self) -> int:
        return len(self._queue)

    def restore(self, trial: Trial) -> None:
        """Take account of a stored trial. An error waits to run again, after the untried tasks."""
        if has_error(trial):
            self._defer(trial.task)
        else:
            self._tasks[trial.task].count(trial)
            self.withdraw(trial.task, trial.repeat)

    def withdraw(self, task: str, repeat: int) -> None:
        standing = self._tasks[task]
        standing.waiting[repeat] = False
        self.waiting -= 1
        if True not in standing.waiting:
            del self._queue[task]

    def start(self, lane: Hashable = None) -> tuple[str, int] | None:
        """The next trial for a process, which keeps to tasks of its own while there are any."""
        chosen = None
        for task, standing in self._queue.items():
            if self._stop_early and standing.live > standing.passes:
                continue
            if self._probe and standing.live >= self._to_settle(standing):
                continue
            if standing.lane in (None, lane):
                chosen, standing.lane = task, lane
                break
            chosen = task
        if chosen is None:
            return None
        standing = self._tasks[chosen]
        repeat = standing.waiting.index(True)
        self.withdraw(chosen, repeat)
        standing.live += 1
        self.live += 1
        return chosen, repeat

    def finish(self, trial: Trial) -> None:
        standing = self._tasks[trial.task]
        standing.live -= 1
        self.live -= 1
        if has_error(trial):
            standing.errored.append(trial.repeat)
            self._defer(trial.task)
        else:
            standing.count(trial)

    def put_back(self, task: str, repeat: int) -> None:
        """Return a trial that started and will never finish."""
        standing = self._tasks[task]
        standing.live -= 1
        self.live -= 1
        standing.waiting[repeat] = True
        self.waiting += 1
        standing.lane = None
        self._queue[task] = standing

    def give_up(self, task: str) -> list[int]:
        """The repeats that are now to be skipped: of a failed task when stopping early, or a probed one."""
        standing = self._tasks[task]
        if not ((self._stop_early and standing.lost) or (self._probe and not self._to_settle(standing))):
            return []
        unplayed = [repeat for repeat, waits in enumerate(standing.waiting) if waits]
        errored, standing.errored = standing.errored, []
        for repeat in unplayed:
            self.withdraw(task, repeat)
        return unplayed + errored

    def _to_settle(self, standing: _Standing) -> int:
        return trials_to_settle(standing.ours["pass"], standing.ours["fail"], self._repeats)

    def _defer(self, task: str) -> None:
        """Let other tasks go first, so that one broken task does not look like an outage."""
        if task in self._queue:
            self._queue.move_to_end(task)
