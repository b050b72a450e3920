"""Draws that are the same on every machine."""

import random
from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


class Chance:
    """Python promises the same sequence across versions only for `random()`, so all else is built on it."""

    def __init__(self, key: str) -> None:
        self._random = random.Random(key).random

    def pick(self, options: Sequence[T]) -> T:
        """One of the options, each as likely as the others."""
        if not options:
            raise ValueError("there is nothing to draw from: the options or the range are empty")
        return options[int(self._random() * len(options))]

    def number(self, low: int, high: int, step: int = 1) -> int:
        """A whole number from `low` to `high`, both included."""
        return self.pick(range(low, high + 1, step))

    def shuffled(self, options: Sequence[T]) -> list[T]:
        # By position, so that a set, whose order changes from run to run, is refused.
        return [options[i] for i in sorted(range(len(options)), key=lambda _: self._random())]
