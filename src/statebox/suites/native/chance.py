"""What two runs of one reference tell about the columns that they write."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from statebox.grading.values import canonical
from statebox.state.change import Change
from statebox.state.schema import Schema

_TIME_OF_DAY = re.compile(r"\d\d:\d\d:(\d\d)")
_FARTHEST_SECONDS = 10 * 366 * 86400


def written_cells(journal: Sequence[Change]) -> Iterator[tuple[str, Any]]:
    """Each value that was written, with its `table.column`."""
    for change in journal:
        for column, value in (change.after or {}).items():
            if change.before is None or change.before[column] != value:
                yield f"{change.table}.{column}", value


def differing_columns(
    first: Sequence[Change], second: Sequence[Change], as_numbers: bool = False
) -> set[str]:
    """The columns that got other values, whichever row got which."""
    if first == second:
        return set()
    counts: defaultdict[str, Counter[Hashable]] = defaultdict(Counter)
    for journal, step in ((first, 1), (second, -1)):
        for name, value in written_cells(journal):
            counts[name][canonical(value, "numeric" if as_numbers else None)] += step
    return {name for name, values in counts.items() if any(values.values())}


def with_keys_settled(schema: Schema, natural: Collection[str], varying: Collection[str]) -> Schema:
    """A key that the reference supplies is natural, and one that differs in each run is generated."""
    if not natural and not varying:
        return schema
    targets = {target for table in schema.values() for target in table.references.values()}
    settled = {}
    for name, table in schema.items():
        keys = {c for c in table.columns if c in table.key or (name, c) in targets} - table.references.keys()
        drawn = {column for column in keys if f"{name}.{column}" in varying}
        kept = {column for column in table.generated if f"{name}.{column}" not in natural}
        settled[name] = replace(table, generated=frozenset(kept | drawn))
    return settled


def may_follow_the_clock(value: Any, since: float) -> bool:
    """Whether it is a time with the seconds that the real clock has shown, as "in 30 days" would have."""
    now = time.time()
    if isinstance(value, str):
        seconds = [int(found) for found in _TIME_OF_DAY.findall(value)]
    else:
        is_instant = isinstance(value, int | float) and abs(value - now) < _FARTHEST_SECONDS
        seconds = [int(value)] if is_instant else []
    return any((second - int(since)) % 60 <= int(now) - int(since) for second in seconds)
