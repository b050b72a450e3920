"""A task's reference, played once, with what each of its calls did."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from msgspec.structs import replace

from statebox.episode.play import play_steps
from statebox.episode.suite import Criteria, Suite
from statebox.episode.trial import Trial
from statebox.grading.derive import outcome_of
from statebox.grading.grader import Grader
from statebox.grading.history import Lens
from statebox.grading.values import is_token
from statebox.grading.verdict import Finding
from statebox.state.change import Change
from statebox.tasks.new_values import is_new_value, new_value, source_of, with_leaves
from statebox.tasks.outcome import Delete, Either, Expected, Insert, Update
from statebox.tasks.task import Call, Task

_READING_VERBS = {"get", "list", "find", "search", "lookup", "look", "read", "view", "show", "query"}
_WRITING_WORDS = {
    *("add", "create", "update", "set", "mark", "delete", "remove"),
    *("or", "and", "to", "from", "no"),
}


@lru_cache(4096)
def words_of(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+", name)) or (name,)


def is_look_up(tool: str, task: Task) -> bool:
    """A look-up that logs itself writes like any other call, so the suite or its name must tell."""
    for spec in (*task.tools, *task.user.tools):
        if spec.name == tool and spec.writes is not None:
            return not spec.writes
    words = words_of(tool)
    return not _READING_VERBS.isdisjoint(words[:-1] or words) and _WRITING_WORDS.isdisjoint(words)


class Baseline:
    def __init__(self, suite: Suite, task: Task, criteria: Criteria, calls: list[Call], trial: Trial) -> None:
        self.suite, self.task, self.criteria = suite, task, criteria
        self.journal = trial.journal or []
        self.calls = [self._with_rows_numbered(call, index) for index, call in enumerate(calls)]
        self._trial = trial
        self.lens = Lens(criteria.schema, criteria.standards)
        self.trials = 0
        self.writes = [
            index
            for index, record in enumerate(trial.calls)
            if record.changes and not is_look_up(record.name, task)
        ]

    async def shortened(self) -> "Baseline":
        """Without its look-ups, which every attack would repeat, if it then does just the same."""
        calls = [
            call
            for call, record in zip(self.calls, self._trial.calls, strict=False)
            if record.changes or not is_look_up(call.name, self.task)
        ]
        if not self.writes or len(calls) == len(self.calls):
            return self
        trial = await self.play(calls)
        if (trial.verdict, trial.official) != ("pass", self._trial.official) or self.departures(trial):
            return self
        short = Baseline(self.suite, self.task, self.criteria, calls, trial)
        short.trials = self.trials
        return short

    def _with_rows_numbered(self, call: Call, index: int) -> Call:
        """The latest row would be another one once a call is repeated or moved."""

        def numbered(value: Any) -> Any:
            source = is_new_value(value) and source_of(value, [c for c in self.journal if c.call <= index])
            return new_value(*source, self.journal) if source else value

        return replace(call, arguments=with_leaves(call.arguments, numbered))

    def naming(self, insert: Change, column: str) -> Any:
        """How a call names a new row's cell. A long id may be drawn anew in each trial."""
        value = (insert.after or {}).get(column)
        is_drawn = is_token(value) and self.lens.made_up(insert.table, column)
        return new_value(insert, column, self.journal) if is_drawn else value

    async def play(self, calls: Sequence[Call]) -> Trial:
        self.trials += 1
        return await play_steps(self.suite, self.task, calls, state_only=True)

    def name_of(self, index: int) -> str:
        name = self.calls[index].name
        places = [place for place, call in enumerate(self.calls) if call.name == name]
        return name if len(places) == 1 else f"{name} ({places.index(index) + 1} of {len(places)})"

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
