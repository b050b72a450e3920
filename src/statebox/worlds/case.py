"""A kind of task, and the case that it fills in."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, timedelta
from typing import Any, TypeVar

from statebox.state.change import Row
from statebox.worlds.chance import Chance
from statebox.worlds.people import Person, draw_person, names
from statebox.worlds.settings import Difficulty, Language, Settings, Split

F = TypeVar("F", bound=Callable[..., None])
MOST_IDS = 1000
"""Half of the ways to choose five digits, so that a new one is soon found."""


def kind(function: F) -> F:
    """Mark a function as a kind of task. It takes a Case, and fills it in.

    A second parameter, typed as a Literal, lists the sides of the policy's lines. The function is called
    once for each side with the same draws, which makes near twins that have different right outcomes.
    """
    function.__dict__["statebox_role"] = "kind"
    return function


class Case(Chance):
    """One task in the making. Draw all that varies from it, so that a seed always gives the same task."""

    def __init__(
        self, key: str, settings: Settings, wordings: Mapping[Language, Sequence[str]], today: date
    ) -> None:
        super().__init__(key)
        self.split: Split = settings.split
        self.today = today
        self.difficulty: Difficulty = self.pick(settings.difficulties)
        self.language: Language = self.pick([name for name in settings.languages if name in wordings])
        self._wording = self.pick(wordings[self.language])
        self._names = names(self.split, self.language)
        self._ids: set[str] = set()
        self._given: dict[str, list[Row]] = {}
        self._user: dict[str, Any] = {}
        self._expect: list[Mapping[str, Any]] = []
        self._steps: list[dict[str, Any]] = []
        self._mentions: list[str] = []
        self.person = self.someone()
        """The customer."""

    def someone(self) -> Person:
        """A made-up person of this split, whose name nobody else in the case has."""
        if not self._names:
            raise ValueError("this case has used every name of its split and language")
        return draw_person(self, *self._names.pop(self.number(0, len(self._names) - 1)))

    def id(self, prefix: str) -> str:
        """An id such as O-48213. No two in a case have the same digits, in any order."""
        if len(self._ids) == MOST_IDS:
            raise ValueError(f"a case has at most {MOST_IDS:,} ids. Number further rows yourself")
        while True:
            digits = str(self.number(10_000, 99_999))
            if (signature := "".join(sorted(digits))) not in self._ids:
                self._ids.add(signature)
                return f"{prefix}-{digits}"

    def day(self, offset: int) -> str:
        """The date so many days after the world's `now`, or before it if negative."""
        return (self.today + timedelta(days=offset)).isoformat()

    def add(self, table: str, /, **row: Any) -> Row:
        """Add a starting row. Later changes to the returned row count too."""
        self._given.setdefault(table, []).append(row)
        return row

    def wording(self, **slots: object) -> str:
        """One of the kind's wordings for this split and language, with its {slots} filled."""
        try:
            return self._wording.format(**slots)
        except KeyError as slot:
            raise ValueError(f"the wording {self._wording!r} has a slot {slot}, which is not given") from None

    def user(self, opens: str, wants: str = "", knows: Mapping[str, object] | None = None) -> None:
        """Say what the customer writes first, wants, and tells only when asked."""
        self._user = {"opens": opens, "wants": wants, "knows": knows}

    def call(self, tool: str, /, **arguments: Any) -> None:
        """Add a call to the reference."""
        self._steps.append({tool: arguments})

    def say(self, text: str, mentions: Sequence[object] = ()) -> None:
        """Add words to the reference. Every right reply must hold the `mentions` too."""
        self._steps.append({"say": text})
        self._mentions += [mentions] if isinstance(mentions, str) else map(str, mentions)

    def expect(self, *entries: Mapping[str, Any]) -> None:
        """Add entries to `expect`. With none, the outcome is what the reference changes."""
        self._expect += entries

    def document(self) -> dict[str, Any]:
        """The task file's content."""
        parts = {
            "given": self._given,
            "user": {name: part for name, part in self._user.items() if part},
            "expect": self._expect,
            "reference": self._steps,
            "reply": {"mentions": list(dict.fromkeys(self._mentions))} if self._mentions else None,
        }
        return {name: part for name, part in parts.items() if part}
