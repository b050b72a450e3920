"""Proving that a suite's tasks are tight, with no model."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from os import PathLike

import msgspec

from statebox.checking.attacks import Attempt, attacks
from statebox.checking.baseline import Baseline, calls_of, is_look_up
from statebox.checking.judgement import wrongly_failed, wrongly_passed
from statebox.checking.problems import CheckResult, Kind, Problem
from statebox.checking.variations import variations
from statebox.episode.blocking import wait_for
from statebox.episode.play import play_steps
from statebox.episode.suite import Suite
from statebox.episode.trial import Trial
from statebox.suites.load import load_suite
from statebox.tasks.task import Call, Task

_TASKS_AT_ONCE = 8


def check(suite: str | PathLike[str], tasks: Sequence[str] = (), progress: bool = False) -> CheckResult:
    """Attack each task and vary its reference. Name those that a wrong trial passes or a right one fails."""
    return wait_for(check_suite(load_suite(suite, [tasks] if isinstance(tasks, str) else tasks), progress))


async def check_suite(suite: Suite, progress: bool = False) -> CheckResult:
    checker = _Checker(suite)
    try:
        await suite.prepare()
        await _each(suite.tasks.values(), checker.play_reference)
        await _each(_with_bar(suite.tasks.values()) if progress else suite.tasks.values(), checker.check)
    finally:
        await suite.close()
    return checker.result()


def _with_bar(tasks: Iterable[Task]) -> Iterable[Task]:
    from rich.console import Console
    from rich.progress import track

    return track(tasks, "Checking", console=Console(stderr=True), transient=True)


async def _each(tasks: Iterable[Task], work: Callable[[Task], Awaitable[None]]) -> None:
    queue = iter(tasks)

    async def worker() -> None:
        for task in queue:
            await work(task)

    await asyncio.gather(*(worker() for _ in range(_TASKS_AT_ONCE)))


class _Checker:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._trials = 0
        self._references: dict[str, Trial] = {}
        self._writers: set[str] = set()
        self._ran_clean: set[str] = set()
        self._idle_only: set[str] = set()
        self._ours: dict[Hashable, Problem] = {}
        self._official: dict[Hashable, Problem] = {}

    async def play_reference(self, task: Task) -> None:
        if task.reference is not None:
            self._trials += 1
            trial = self._references[task.id] = await play_steps(
                self._suite, task, calls_of(task), state_only=True
            )
            self._writers.update(call.name for call in trial.calls if call.changes)
            self._ran_clean.update(call.name for call in trial.calls if call.status in ("ok", "empty"))

    async def check(self, task: Task) -> None:
        await self._try_idle(task)
        reference = self._references.pop(task.id, None)
        if reference and not self._reference_holds(task, reference):
            return
        if reference is None or (criteria := await self._suite.criteria(task)) is None:
            self._idle_only.add(task.id)
            return
        base = Baseline(self._suite, task, criteria, reference)
        async for attempt in attacks(base):
            self._weigh_attack(base, attempt, await base.play(attempt.calls))
        async for attempt in variations(base):
            self._weigh_variation(base, attempt, await base.play(attempt.calls))
        self._trials += base.trials

    def result(self) -> CheckResult:
        order = {id: index for index, id in enumerate(self._suite.tasks)}
        ours, official = (
            sorted(found.values(), key=lambda p: order[p.task]) for found in (self._ours, self._official)
        )
        return CheckResult(len(order), self._trials, ours, official, sorted(self._idle_only))

    async def _try_idle(self, task: Task) -> None:
        self._trials += 1
        trial = await play_steps(self._suite, task, [])
        attempt = Attempt("idle", "", [])
        message = "An agent that says and does nothing passes. Say what its reply must hold, under `reply`."
        if trial.verdict == "pass":
            self._note(self._ours, task, "idle_passes", attempt, message)
        elif trial.official == "pass":
            self._note(self._official, task, "idle_passes", attempt, message)

    def _reference_holds(self, task: Task, trial: Trial) -> bool:
        attempt = Attempt("reference", "", calls_of(task))
        results = [message.content for message in trial.messages if message.role == "tool"]
        for number, (call, text) in enumerate(
            zip(trial.calls, results[-len(trial.calls) :], strict=False), 1
        ):
            # A look-up that finds nothing is part of many right answers.
            only_reads = is_look_up(call.name, task) or call.name in self._ran_clean - self._writers
            if call.status in ("error", "crash") and not only_reads:
                message = f"Call {number} ({call.name}) of the reference fails: {text[:200]}"
                self._note(self._ours, task, "reference_fails", attempt, message)
                return False
        if trial.verdict != "pass":
            message = f"The reference does not pass: {trial.error or trial.findings[0].message}"
            self._note(self._ours, task, "reference_fails", attempt, message)
        return trial.verdict == "pass"

    def _weigh_attack(self, base: Baseline, attempt: Attempt, trial: Trial) -> None:
        if trial.verdict == "pass":
            if fault := wrongly_passed(base, attempt, trial):
                message = f"A trial that {attempt.what} passes: {fault[1]}"
                self._note(self._ours, base.task, "wrong_passes", attempt, message, fault[0])
        elif trial.verdict == "error":
            self._note_error(base.task, attempt, trial)
        elif trial.official == "pass":
            message = f"A trial that {attempt.what} passes, though {trial.findings[0].message}."
            self._note(self._official, base.task, "wrong_passes", attempt, message, attempt.how)

    def _weigh_variation(self, base: Baseline, attempt: Attempt, trial: Trial) -> None:
        if trial.verdict == "fail":
            if cause := wrongly_failed(base, attempt, trial):
                message = f"A trial that {attempt.what} fails: {cause}"
                self._note(self._ours, base.task, "right_fails", attempt, message, attempt.how)
        elif trial.verdict == "error":
            self._note_error(base.task, attempt, trial)
        elif trial.official == "fail":
            message = (
                f"A trial that {attempt.what} fails, though it leaves the same state, generated keys aside."
            )
            self._note(self._official, base.task, "right_fails", attempt, message, attempt.how)

    def _note_error(self, task: Task, attempt: Attempt, trial: Trial) -> None:
        self._note(
            self._ours, task, "error", attempt, f"A trial that {attempt.what} gets no verdict: {trial.error}"
        )

    def _note(
        self,
        found: dict[Hashable, Problem],
        task: Task,
        kind: Kind,
        attempt: Attempt,
        message: str,
        cause: str = "",
    ) -> None:
        """Keep the first trial that shows each cause."""
        calls = [_as_line(call) for call in attempt.calls]
        found.setdefault((task.id, kind, cause), Problem(task.id, kind, message, calls, attempt.how))


def _as_line(call: Call) -> dict[str, object]:
    line: dict[str, object] = msgspec.to_builtins(call)
    if not call.by_user:
        del line["by_user"]
    return line
