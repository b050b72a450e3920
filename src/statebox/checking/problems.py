"""What `check` found."""

from collections import Counter
from typing import Any, Literal

import msgspec
from msgspec import Struct

from statebox.runs.wording import count
from statebox.terminal import printable

Kind = Literal["idle_passes", "wrong_passes", "right_fails", "reference_fails", "error"]


class Problem(Struct, frozen=True):
    task: str
    kind: Kind
    message: str
    calls: list[dict[str, Any]]
    """With `task`, a line that `statebox replay` reads."""
    attack: str | None = None


class Checked(Struct, frozen=True):
    """One task's part of the result."""

    task: str
    trials: int
    problems: list[Problem]
    official_problems: list[Problem]
    idle_only: bool


class CheckResult(Struct, frozen=True):
    tasks: int
    trials: int
    problems: list[Problem]
    official_problems: list[Problem]
    """Where an outside benchmark's own verdict goes wrong and ours does not."""
    idle_only: list[str]
    """Tasks with no reference or outcome to vary, on which only doing nothing was tried."""

    @classmethod
    def of(cls, tasks: list[Checked]) -> "CheckResult":
        return cls(
            len(tasks),
            sum(task.trials for task in tasks),
            [problem for task in tasks for problem in task.problems],
            [problem for task in tasks for problem in task.official_problems],
            sorted(task.task for task in tasks if task.idle_only),
        )

    def __str__(self) -> str:
        lines = []
        for problem in self.problems:
            lines.append(f"{problem.task}: {problem.kind}: {problem.message}")
            lines += [
                f"    {c['name']} {msgspec.json.encode(c['arguments']).decode()[:300]}" for c in problem.calls
            ]
        causes = Counter(
            (kind, attack) for _, kind, attack in {(p.task, p.kind, p.attack) for p in self.official_problems}
        )
        if causes:
            lines.append(
                "The benchmark's own verdict goes wrong where ours does not (--json lists the calls):"
            )
            lines += [
                f"    {kind} ({attack}): {count(n, 'task')}" for (kind, attack), n in causes.most_common()
            ]
        if self.idle_only:
            lines.append(
                f"Only doing nothing was tried on {count(len(self.idle_only), 'task')} with no reference."
            )
        named = len({problem.task for problem in self.problems})
        found = f"{count(len(self.problems), 'problem')} in {count(named, 'task')}" if named else "no problem"
        lines.append(f"Tried {count(self.trials, 'trial')} on {count(self.tasks, 'task')}: {found}.")
        return printable("\n".join(lines))
