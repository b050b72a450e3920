"""A suite as pytest collects it: a test for each task, all served by one `statebox run`."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import pytest

from statebox.episode.blocking import wait_for
from statebox.errors import StateboxError
from statebox.reporting import words
from statebox.reporting.diagnosis import task_problem
from statebox.reporting.figures import task_result
from statebox.reporting.results import Results, reading
from statebox.suites.load import load_suite
from statebox.terminal import printable


class _Outcome(NamedTuple):
    passed: bool | None
    """None where the task has no verdict."""
    explanation: str = ""
    players: str = ""


class SuiteTests(pytest.Collector):
    def collect(self) -> Iterator[pytest.Item]:
        try:
            with chdir(self.config.invocation_params.dir):
                suite = load_suite(self.name)
        except StateboxError as error:
            raise self.CollectError(printable(str(error))) from None
        wait_for(suite.close())
        self._size = len(suite.tasks)
        self._outcomes: dict[str, _Outcome] = {}
        for task in suite.tasks:
            yield TaskTest.from_parent(self, name=task)

    def outcome(self, task: str) -> _Outcome:
        if task not in self._outcomes:
            # An xdist worker cannot know which tests it will be given, so it pays for one at a time.
            alone = hasattr(self.config, "workerinput")
            self._run([task] if alone else [item.name for item in self.session.items if item.parent is self])
        return self._outcomes[task]

    def _run(self, tasks: list[str]) -> None:
        # Always a new file: resuming an old one would pass an agent that has since changed.
        kept_in = self.config.getoption("statebox_out")
        if kept_in:
            kept_in = self.config.invocation_params.dir / kept_in
            kept_in.mkdir(parents=True, exist_ok=True)
        path = Path(mkdtemp(prefix="statebox-", dir=kept_in), "run.db")
        options = self.config.getoption("statebox_args")
        selection = [f"--task={task}" for task in tasks] if len(tasks) < self._size else []
        done = subprocess.run(
            [sys.executable, "-m", "statebox", "run", self.name, *options, *selection, "--out", path],
            cwd=self.config.invocation_params.dir,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        played = done.returncode in (0, 3) and path.exists()
        left_out = "The run left this task out. Choose tasks with -k, not in --statebox-args."
        outcomes = dict.fromkeys(tasks, _Outcome(None, left_out if played else done.stderr.strip()))
        if played:
            with reading(path) as results:
                outcomes |= {task: self._judged(results, task) for task in results.by_task}
        self._outcomes |= outcomes
        if not path.exists() or (not kept_in and all(outcome.passed for outcome in outcomes.values())):
            shutil.rmtree(path.parent)

    def _judged(self, results: Results, task: str) -> _Outcome:
        needed = self.config.getoption("statebox_pass_rate")
        if needed < 1 and results.info.stop_early:
            return _Outcome(None, "--stop-early biases pass rates: drop it, or --statebox-pass-rate.")
        result = task_result(results, task)
        undecided = result.errors + result.missing
        planned = result.passed + result.failed + undecided
        can_pass = (result.passed + undecided) / planned >= needed
        passed = None if can_pass and undecided else can_pass
        players = words.cast(results.players)
        return _Outcome(passed, f"{task_problem(results, task)}\nPlayed by: {players}", players)


class TaskTest(pytest.Item):
    parent: SuiteTests

    def __init__(self, **node: Any) -> None:
        super().__init__(**node)
        self.add_marker("statebox")

    def setup(self) -> None:
        """Failing here makes an error, not a failure: the agent is not to blame."""
        self._outcome = self.parent.outcome(self.name)
        self.user_properties.append(("players", self._outcome.players))
        if self._outcome.passed is None:
            pytest.fail(printable(self._outcome.explanation), pytrace=False)

    def runtest(self) -> None:
        if not self._outcome.passed:
            pytest.fail(printable(self._outcome.explanation), pytrace=False)

    def reportinfo(self) -> tuple[str, None, str]:
        return self.parent.name, None, f"task {self.name}"
