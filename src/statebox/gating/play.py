"""Running a draft's calls inside a transaction."""

import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from statebox.gating.drafts import Carried, Delivery, Draft, Origin, Step
from statebox.gating.keys import Keys, Path, generated_keys, is_id_like, name_of, value_at, with_values
from statebox.gating.rulebook import GatedSuite, Rulebook
from statebox.gating.sameness import Outcome, differences, unsteady_columns
from statebox.state.change import Change
from statebox.state.live import Live
from statebox.tasks.effects import Effect
from statebox.tasks.toolbox import Answer


class StaleError(Exception):
    """A draft's calls no longer do what they did. Its arguments say how."""


class Play:
    """The calls that stand so far in the transaction, and what they did."""

    def __init__(self, suite: GatedSuite, book: Rulebook, live: Live) -> None:
        self.calls: list[Step] = []
        self.changes: list[Change] = []
        self.effects: list[Effect] = []
        self.told: list[tuple[Origin, Any]] = []
        self.started = time.time()
        self._keys: Keys = {}
        self._suite, self._book, self._live = suite, book, live

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.changes, self.effects, self.started)

    def written_into(self, draft: Draft) -> Draft:
        return replace(
            draft,
            calls=tuple(self.calls),
            changes=self.changes,
            effects=tuple(map(Delivery, self.effects)),
            played_at=self.started,
            told_keys=tuple(self.told),
        )

    def add(self, name: str, arguments: dict[str, Any], request: str | None = None) -> Answer:
        """Run a new call. Unless it fails, it joins the others."""
        known = len(self._keys)
        step = Step(name, arguments, "", self._book.key_names.carried(arguments, self.told), request=request)
        try:
            answer = self._run(step)
        except StaleError as error:
            return Answer(error.args[0], "error")
        if not answer.failed:
            self.told[:0] = list(self._keys.items())[known:]
            self.calls[-1] = replace(self.calls[-1], result=answer.text)
        return answer

    def repeat(self, draft: Draft) -> None:
        self.told = list(draft.told_keys)
        for number, step in enumerate(draft.calls, 1):
            if (answer := self._run(step)).failed:
                raise StaleError(f"call {number}, {step.name}, now fails: {answer.text}")

    def _run(self, step: Step) -> Answer:
        moved = self._moved(step)
        arguments = with_values(step.arguments, moved) if moved else step.arguments
        answer = self._call(step.name, arguments)
        if not answer.failed:
            self.calls.append(replace(step, played=arguments if moved else None))
            self.changes += answer.changes
            self.effects += map(self._suite.portable, answer.effects)
            self._keys |= generated_keys(answer.changes, self._book.law.schema)
        return answer

    def _call(self, name: str, arguments: dict[str, Any]) -> Answer:
        return self._suite.tools[name].call(self._live, arguments, len(self.calls) + 1)

    def _moved(self, step: Step) -> dict[Path, Any]:
        """The arguments that carry a generated key which has another value now."""
        if all(self._is_in_place(step, one) for one in step.carried):
            return {}
        options = {one.path: self._options(step, one) for one in step.carried}
        given = {path: value_at(step.arguments, path) for path in options}
        chosen = {path: values[0] for path, values in options.items()}
        doubtful = [
            c.path for c in step.carried if not c.is_certain and {*options[c.path]} != {given[c.path]}
        ]
        # Names that do not sound like keys go first, so that a wrongly moved amount cannot spoil other tries.
        for path in sorted(doubtful, key=lambda path: is_id_like(name_of(path))):
            chosen[path] = self._tried(step, chosen, path, [given[path], *options[path]])
        return {path: value for path, value in chosen.items() if value != given[path]}

    def _is_in_place(self, step: Step, carried: Carried) -> bool:
        given = value_at(step.arguments, carried.path)
        return all(self._keys.get(origin) == given for origin in carried.origins)

    def _options(self, step: Step, carried: Carried) -> list[Any]:
        if any(origin not in self._keys for origin in carried.origins):
            raise StaleError(f"a row that {step.name} refers to is no longer made")
        is_text = isinstance(value_at(step.arguments, carried.path), str)
        return [str(self._keys[origin]) if is_text else self._keys[origin] for origin in carried.origins]

    def _tried(self, step: Step, others: dict[Path, Any], path: Path, values: Sequence[Any]) -> Any:
        """The value with which the call reaches the most new rows. In a tie the first: the agent's own."""
        name, answers = name_of(path), {}
        for value in dict.fromkeys(values):
            with self._live.attempt():
                answers[value] = self._call(step.name, with_values(step.arguments, others | {path: value}))
        links = {value: self._book.key_names.linked(a.changes, self._keys) for value, a in answers.items()}
        is_lookup = is_id_like(name) and not any(answer.changes for answer in answers.values())
        best = max(answers, key=lambda value: (links[value], is_lookup and answers[value].status == "ok"))
        if best == values[0] and is_id_like(name) and (column := self._loose_column(answers[best], best)):
            raise StaleError(
                f"the key {best} of a new row has changed, and nothing tells whether {step.name}'s "
                f"{name} means that row. Make {column} a foreign key, or name the parameter after a table"
            )
        return best

    def _loose_column(self, answer: Answer, value: Any) -> str | None:
        """A column into which the call wrote the value as an id, though it refers to no table."""
        for change in answer.changes:
            table = self._book.law.schema[change.table]
            for column, cell in (change.after or {}).items():
                is_loose = is_id_like(column) and column not in (*table.key, *table.references)
                if is_loose and str(cell) == str(value) and (change.before or {}).get(column) != cell:
                    return f"{table.name}.{column}"
        return None

    def note_moved_keys(self, text: str) -> str:
        """What to add to a result that shows a key under a new value. Either value works from now on."""
        notes = []
        first = dict(reversed(self.told))
        for origin, key in self._keys.items():
            if first.get(origin, key) != key and re.search(rf"(?<![\w.-]){re.escape(str(key))}\b", text):
                notes.append(f"the new {origin[1]}.{origin[2]} {first[origin]} shows here as {key}")
                if (origin, key) not in self.told:
                    self.told.append((origin, key))
        return f"Keys of drafted rows are provisional: {'; '.join(notes)}. " if notes else ""


def replay(draft: Draft, suite: GatedSuite, book: Rulebook, live: Live) -> Play:
    """Run the calls again and leave their writes standing. Raises StaleError unless they are the same."""
    earlier = Outcome(draft.changes, [delivery.effect for delivery in draft.effects], draft.played_at)

    def repeated() -> Play:
        play = Play(suite, book, live)
        play.repeat(draft)
        return play

    def checked(play: Play, unsteady: set[tuple[str, str]]) -> Play:
        if found := differences(earlier, play.outcome, book.lens, unsteady):
            raise StaleError(*found)
        return play

    if not book.law.standards.ignore:
        return checked(repeated(), set())
    with suppress(StaleError), live.attempt(keep=True):
        return checked(repeated(), set())
    # An ignored column may hold a random token. Two runs on one state tell that from a changed database.
    with live.attempt():
        sample = repeated()
    play = repeated()
    return checked(play, unsteady_columns(sample.changes, play.changes, book.lens, live.session_marks()))
