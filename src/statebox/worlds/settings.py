"""What can be chosen about the tasks that are drawn."""

from typing import Literal, get_args

from msgspec import Struct

from statebox.errors import InputError, did_you_mean

Split = Literal["train", "test", "unseen"]
Language = Literal["en", "zh-Hant", "zh-Hans"]
Difficulty = Literal["easy", "medium", "hard"]

SPLITS: tuple[Split, ...] = get_args(Split)
LANGUAGES: tuple[Language, ...] = get_args(Language)
DIFFICULTIES: tuple[Difficulty, ...] = get_args(Difficulty)


class Settings(Struct, frozen=True):
    seed: int = 0
    split: Split = "train"
    difficulties: tuple[Difficulty, ...] = DIFFICULTIES
    languages: tuple[Language, ...] = LANGUAGES
    kinds: tuple[str, ...] = ()
    """With none, all that the split has."""


def named(what: str, name: str, known: tuple[str, ...]) -> str:
    """The known name that this one is, letter case aside."""
    for candidate in known:
        if candidate.casefold() == name.strip().casefold():
            return candidate
    raise InputError(f"There is no {what} called {name!r}. {did_you_mean(name, known)}")
