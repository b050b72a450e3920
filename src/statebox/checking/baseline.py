"""A task's reference, played once, with what each of its calls did."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from statebox.episode.play import play_steps
from statebox.episode.suite import Criteria, Suite
from statebox.episode.trial import Trial
from statebox.grading.derive import outcome_of
from statebox.grading.grader import Grader
from statebox.grading.history import Lens
from statebox.grading.verdict import Finding
from statebox.state.change import Change
from statebox.tasks.outcome import Delete, Either, Expected, Insert, Update
from statebox.tasks.task import Call, Task

_READING_VERBS = {"get", "list", "find", "search", "lookup", "look", "read", "view", "show", "query"}
_WRITING_WORDS = {
    "or",
    "and",
    "add",
    "create",
    "update",
    "set",
    "mark",
    "delete",
    "remove",
    "to",
    "from",
    "no",
}


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", name)]


def is_look_up(tool: str, task: Task) -> bool:
    """A look-up that logs itself writes like any other call, so the suite or its name must tell."""
    for spec in (*task.tools, *task.user.tools):
        if spec.name == tool and spec.writes is not None:
            return not spec.writes
    words = words_of(tool)
    return not _READING_VERBS.isdisjoint(words[:-1] or words) and _WRITING_WORDS.isdisjoint(words)


class Baseline:
    def __init__(self, suite: Suite, task: Task, criteria: Criteria, trial: Trial) -> None:
        self.suite, self.task, self.criteria = suite, task, criteria
        self.calls = calls_of(task)
        self.journal = trial.journal or []
        self.lens = Lens(criteria.schema, criteria.standards)
        self.trials = 0
        self.writes = [
            index
            for index, record in enumerate(trial.calls)
            if record.changes and not is_look_up(record.name, task)
        ]

    async def play(self, calls: Sequence[Call]) -> Trial:
        self.trials += 1
        return await play_steps(self.suite, self.task, calls, state_only=True)

    def name_of(self, index: int) -> str:
        return f"call {index + 1} ({self.calls[index].name})"

    def changes_of(self, index: int, journal: Sequence[Change] | None = None) -> list[Change]:
        return [c for c in (self.journal if journal is None else journal) if c.call == index + 1]

    def key_blanker(self, journal: Sequence[Change]) -> Callable[[Any], Any]:
        """Blanks the journal's generated keys out of a text, such as an audit line that quotes one."""
        keys = {
            str(value)
            for change in journal
            for column, value in (change.after or {}).items()
            if change.before is None and column in self.criteria.schema[change.table].generated
        }
        quoted = re.compile(
            rf"(?<!\w)(?:{'|'.join(map(re.escape, sorted(keys, key=len, reverse=True)))})(?!\w)"
        )
        return lambda value: quoted.sub("#", value) if keys and isinstance(value, str) else value

    def departures(self, trial: Trial, after_call: int | None = None) -> list[Finding]:
        """How a trial differs from the reference or its first calls, but for generated and ignored cells."""
        grader = (
            self._exact
            if after_call is None
            else self._grader([c for c in self.journal if c.call <= after_call])
        )
        return [finding for finding in grader.findings(trial.journal or []) if finding.kind != "rule"]

    @cached_property
    def expected(self) -> list[Insert | Update | Delete]:
        """All that the author listed, in every option."""
        return list(_leaves(self.criteria.expect))

    @cached_property
    def _exact(self) -> Grader:
        return self._grader(self.journal)

    def _grader(self, journal: Sequence[Change]) -> Grader:
        schema, standards = self.criteria.schema, self.criteria.standards
        return Grader(schema, standards, outcome_of(journal, schema, standards), journal)


def calls_of(task: Task) -> list[Call]:
    return [step for step in task.reference or () if isinstance(step, Call)]


def _leaves(expect: Sequence[Expected]) -> Iterator[Insert | Update | Delete]:
    for item in expect:
        if isinstance(item, Either):
            for option in item.options:
                yield from _leaves(option)
        else:
            yield item
