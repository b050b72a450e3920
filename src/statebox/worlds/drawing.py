"""Drawing tasks from kinds. It needs no database, and the same settings always give the same tasks."""

import inspect
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import count
from pathlib import Path

from msgspec import Struct

from statebox.errors import InputError
from statebox.tasks.modules import describe_failure
from statebox.worlds.case import Case
from statebox.worlds.settings import Settings, named
from statebox.worlds.source import Kind
from statebox.worlds.task_text import task_text


class Draft(Struct, frozen=True):
    id: str
    kind: str
    side: str
    """As kind/side, or the kind's name if it has none."""
    body: str
    """All of the task file that shapes a trial."""
    labels: str

    @property
    def text(self) -> str:
        return self.labels + self.body


def chosen_kinds(kinds: Sequence[Kind], settings: Settings) -> list[Kind]:
    wanted = {named("kind", name, tuple(kind.name for kind in kinds)) for name in settings.kinds}
    chosen = []
    for kind in kinds:
        is_worded = any(name in kind.wordings.get(settings.split, {}) for name in settings.languages)
        if is_worded and (kind.name in wanted or not wanted):
            chosen.append(kind)
        elif kind.name in wanted:
            has = "; ".join(f"{split} in {', '.join(words)}" for split, words in kind.wordings.items())
            raise InputError(f"{kind.name} has no wording for this split and language. It has {has}.")
    if not chosen:
        raise InputError(
            f"No kind has a wording for the {settings.split} split in {' or '.join(settings.languages)}. "
            "Choose another split or language, or add one to wordings.yaml."
        )
    return chosen


def drafts(world: str, kind: Kind, settings: Settings, today: date) -> Iterator[Draft]:
    """One kind's tasks, without end. Each family of near twins is drawn from a key of its own."""
    numbers = count(1)
    arguments: list[tuple[object, ...]] = [(side,) for side in kind.sides] or [()]
    for family in count():
        key = f"{world}/{kind.name}/{settings.split}/{settings.seed}/{family}"
        for side in arguments:
            case = Case(key, settings, kind.wordings[settings.split], today)
            try:
                kind.function(case, *side)
                body = task_text(case.document())
            except (Exception, SystemExit) as error:
                failure = describe_failure(error, Path(inspect.getfile(inspect.unwrap(kind.function))))
                raise InputError(f"{failure}. Mend the kind {kind.name}, or its wordings.") from None
            sides = [f"{kind.name}/{value}" for value in side]
            tags = [kind.name, *sides, case.split, case.difficulty, case.language]
            labels = task_text({"domain": world, "tags": tags})
            yield Draft(f"{kind.name}-{next(numbers):03}", kind.name, (sides or tags)[0], body, labels)
