"""What callers pass to our commands and functions."""

from collections.abc import Sequence
from math import isfinite
from os import PathLike

from statebox.errors import InputError

StrPath = str | PathLike[str]


def listed(names: str | Sequence[str]) -> tuple[str, ...]:
    """One name may stand for a list of one."""
    return (names,) if isinstance(names, str) else tuple(names)


def require_count(option: str, value: int, most: int) -> None:
    if not (isinstance(value, int) and 1 <= value <= most):
        raise InputError(f"{option} must be a whole number from 1 to {most:,}; got {value!r}.")


def require_positive(option: str, value: float) -> None:
    if not (isfinite(value) and value > 0):
        raise InputError(f"{option} must be a number above 0; got {value}.")
