"""Choosing tasks by id or pattern."""

from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from statebox.errors import InputError, did_you_mean


def selected(ids: Collection[str], patterns: Sequence[str]) -> list[str]:
    """The ids that a pattern names, in their own order. With no patterns, all of them."""
    known = set(ids)
    chosen: set[str] = set()
    for pattern in patterns:
        matches = [pattern] if pattern in known else [id for id in ids if fnmatchcase(id, pattern)]
        if not matches:
            raise InputError(f"The suite has no task {pattern!r}. {did_you_mean(pattern, ids)}")
        chosen.update(matches)
    return [id for id in ids if id in chosen or not patterns]
