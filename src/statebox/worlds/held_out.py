"""Knowing a task of the test splits by what it holds."""

import re
from functools import cache
from string import Formatter

from statebox.tasks.task import Task
from statebox.worlds import WORLDS
from statebox.worlds.people import names
from statebox.worlds.settings import LANGUAGES, Split
from statebox.worlds.source import HOME
from statebox.worlds.wordings import read_wordings

_HELD_OUT: tuple[Split, ...] = ("test", "unseen")


def has_held_out_content(task: Task) -> bool:
    user = task.user
    opens = _plain(user.opens or "")
    told = _plain(" ".join([opens, user.wants, user.notes, *user.knows.values(), repr(task.reference)]))
    return bool(_customers().search(told)) or any(_has_in_order(opens, parts) for parts in _wordings())


def _plain(text: str) -> str:
    return "".join(text.casefold().split())


def _has_in_order(text: str, parts: list[str]) -> bool:
    position = 0
    for part in parts:
        if (position := text.find(part, position)) < 0:
            return False
        position += len(part)
    return True


@cache
def _customers() -> re.Pattern[str]:
    people = [person for split in _HELD_OUT for language in LANGUAGES for person in names(split, language)]
    forms = [(re.escape(_plain(name)), re.escape(mailbox) + r"\d+@example\.") for name, mailbox in people]
    return re.compile("|".join(form for pair in forms for form in pair))


@cache
def _wordings() -> list[list[str]]:
    """The fixed parts of each held-out wording, between its slots."""
    return [
        [_plain(part) for part, *_ in Formatter().parse(text)]
        for folder in ("desk", *WORLDS)
        for wordings in read_wordings(HOME / folder / "wordings.yaml").values()
        for split in _HELD_OUT
        for texts in wordings.get(split, {}).values()
        for text in texts
    ]
