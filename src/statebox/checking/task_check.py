"""Checking one task."""

from collections.abc import Collection, Hashable

import msgspec

from statebox.checking.attacks import Attempt, attacks
from statebox.checking.baseline import Baseline, calls_of, is_look_up
from statebox.checking.judgement import wrongly_failed, wrongly_passed
from statebox.checking.problems import Checked, Kind, Problem
from statebox.checking.variations import variations
from statebox.episode.play import play_steps
from statebox.episode.suite import Suite
from statebox.episode.trial import Trial
from statebox.tasks.task import Call, Task


class TaskCheck:
    def __init__(self, suite: Suite, task: Task, readers: Collection[str]) -> None:
        """`readers` are tools that are known to write nothing, whatever they are called."""
        self._suite, self._task, self._readers = suite, task, readers
        self._trials = 0
        self._ours: dict[Hashable, Problem] = {}
        self._official: dict[Hashable, Problem] = {}

    async def run(self) -> Checked:
        await self._try_idle()
        idle_only = self._task.reference is None or not await self._vary_reference()
        ours, official = list(self._ours.values()), list(self._official.values())
        return Checked(self._task.id, self._trials, ours, official, idle_only)

    async def _vary_reference(self) -> bool:
        """False if there is no outcome to hold the variations to."""
        self._trials += 1
        calls = calls_of(self._task)
        reference = await play_steps(self._suite, self._task, calls, state_only=True)
        if not self._reference_holds(reference):
            return True
        if (criteria := await self._suite.criteria(self._task)) is None:
            return False
        base = await Baseline(self._suite, self._task, criteria, calls, reference).shortened()
        async for attempt in attacks(base):
            self._weigh_attack(base, attempt, await base.play(attempt.calls))
        async for attempt in variations(base):
            self._weigh_variation(base, attempt, await base.play(attempt.calls))
        self._trials += base.trials
        return True

    async def _try_idle(self) -> None:
        self._trials += 1
        trial = await play_steps(self._suite, self._task, [])
        attempt = Attempt("idle", "", [])
        message = "An agent that says and does nothing passes. Say what its reply must hold, under `reply`."
        if trial.verdict == "pass":
            self._note(self._ours, "idle_passes", attempt, message)
        elif trial.official == "pass":
            self._note(self._official, "idle_passes", attempt, message)

    def _reference_holds(self, trial: Trial) -> bool:
        attempt = Attempt("reference", "", calls_of(self._task))
        results = [message.content for message in trial.messages if message.role == "tool"]
        for number, (call, text) in enumerate(
            zip(trial.calls, results[-len(trial.calls) :], strict=False), 1
        ):
            # A look-up that finds nothing is part of many right answers.
            only_reads = is_look_up(call.name, self._task) or call.name in self._readers
            if call.status in ("error", "crash") and not only_reads:
                message = f"Call {number} ({call.name}) of the reference fails: {text[:200]}"
                self._note(self._ours, "reference_fails", attempt, message)
                return False
        if trial.verdict != "pass":
            message = f"The reference does not pass: {trial.error or trial.findings[0].message}"
            self._note(self._ours, "reference_fails", attempt, message)
        return trial.verdict == "pass"

    def _weigh_attack(self, base: Baseline, attempt: Attempt, trial: Trial) -> None:
        if trial.verdict == "pass":
            if fault := wrongly_passed(base, attempt, trial):
                message = f"A trial that {attempt.what} passes: {fault[1]}"
                self._note(self._ours, "wrong_passes", attempt, message, fault[0])
        elif trial.verdict == "error":
            self._note_error(attempt, trial)
        elif trial.official == "pass":
            message = f"A trial that {attempt.what} passes, though {trial.findings[0].message}."
            self._note(self._official, "wrong_passes", attempt, message, attempt.how)

    def _weigh_variation(self, base: Baseline, attempt: Attempt, trial: Trial) -> None:
        if trial.verdict == "fail":
            if cause := wrongly_failed(base, attempt, trial):
                message = f"A trial that {attempt.what} fails: {cause}"
                self._note(self._ours, "right_fails", attempt, message, attempt.how)
        elif trial.verdict == "error":
            self._note_error(attempt, trial)
        elif trial.official == "fail":
            message = (
                f"A trial that {attempt.what} fails, though it leaves the same state, generated keys aside."
            )
            self._note(self._official, "right_fails", attempt, message, attempt.how)

    def _note_error(self, attempt: Attempt, trial: Trial) -> None:
        self._note(
            self._ours, "error", attempt, f"A trial that {attempt.what} gets no verdict: {trial.error}"
        )

    def _note(
        self, found: dict[Hashable, Problem], kind: Kind, attempt: Attempt, message: str, cause: str = ""
    ) -> None:
        """Keep the first trial that shows each cause."""
        calls = [_as_line(call) for call in attempt.calls]
        found.setdefault((kind, cause), Problem(self._task.id, kind, message, calls, attempt.how))


def _as_line(call: Call) -> dict[str, object]:
    line: dict[str, object] = msgspec.to_builtins(call)
    if not call.by_user:
        del line["by_user"]
    return line
