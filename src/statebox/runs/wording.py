"""Refusals, and pieces of messages, that several commands share."""

from collections.abc import Sequence

from statebox.errors import InputError


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('sh') else 's'}"


def require_count(option: str, value: int, most: int) -> None:
    if not (isinstance(value, int) and 1 <= value <= most):
        raise InputError(f"{option} must be a whole number from 1 to {most:,}; got {value!r}.")
