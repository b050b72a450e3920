"""Whether a replay did what was approved, generated keys and readings of the clock aside."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statebox.errors import TrialError
from statebox.gating.keys import generated_keys, is_distinctive, is_id_like, root_of
from statebox.grading.derive import outcome_of
from statebox.grading.grader import Grader
from statebox.grading.history import Lens
from statebox.grading.values import canonical, same, shown
from statebox.state.change import Change, Key, Row
from statebox.state.real_time import is_real_time
from statebox.tasks.effects import Effect
from statebox.tasks.outcome import Standards

_MOST_REASONS = 10
_SLACK_SECONDS = 10
_UNIX_EPOCH_IN_JULIAN_DAYS = 2440587.5
_PIECE = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d(?::\d\d)?)?|\w+(?:[.,-]\w+)*|.", re.DOTALL
)


class Outcome(Struct, frozen=True):
    changes: Sequence[Change]
    effects: Sequence[Effect]
    started: float


def differences(
    approved: Outcome, replayed: Outcome, world: Lens, unsteady: set[tuple[str, str]]
) -> list[str]:
    """Columns that the world ignores count too, but for `unsteady` ones: a person may have read them."""
    if (approved.changes, approved.effects) == (replayed.changes, replayed.effects):
        return []
    strict = Lens(world.schema, Standards())
    if found := list(_changed_meanwhile(approved.changes, replayed.changes, strict)):
        return found[:_MOST_REASONS]
    drift = _Drift(approved, replayed, world, unsteady)
    if found := list(drift.captured()):
        return found[:_MOST_REASONS]
    journal = drift.removed()
    found = [] if drift.is_only_renamed(journal) else _findings(approved.changes, journal, strict)
    for was, now in zip_longest(approved.effects, replayed.effects):
        if not (was and now and was.name == now.name and drift.alike("", was.arguments, now.arguments)):
            found.append(f"an effect would be {_described(now)}, in place of {_described(was)}")
    return found[:_MOST_REASONS]


def _findings(approved: Sequence[Change], journal: list[Change], lens: Lens) -> list[str]:
    expected = outcome_of(approved, lens.schema, lens.standards)
    try:
        grader = Grader(lens.schema, lens.standards, expected, approved)
        return [finding.message for finding in grader.findings(journal)]
    except TrialError as error:
        return [str(error)]


def unsteady_columns(
    first: Sequence[Change], second: Sequence[Change], world: Lens, session_marks: set[str]
) -> set[tuple[str, str]]:
    """The ignored columns that differ between two runs on one state, or would in another transaction."""
    return {
        (now.table, column)
        for was, now in _pairs(first, second)
        if was and was.after and now.after
        for column, value in now.after.items()
        if not world.graded(now.table, column) and (was.after[column] != value or str(value) in session_marks)
    }


def _changed_meanwhile(approved: Sequence[Change], replayed: Sequence[Change], lens: Lens) -> Iterator[str]:
    """The matcher looks at how rows end. They must also start as the approver saw them."""
    found = {(row.table, row.key): row.before for row in reversed(lens.histories(replayed))}
    for row in lens.histories(approved):
        if row.before is None:
            continue
        name = lens.name(row.table, row.key)
        if (now := found.get((row.table, row.key))) is None:
            yield f"{name} would no longer be {'deleted' if row.after is None else 'changed'}"
            continue
        for column in lens.differing(row.table, row.before, now):
            yield f"{name}.{column} was {shown(row.before.get(column))} and is now {shown(now.get(column))}"


def _pairs(first: Sequence[Change], second: Sequence[Change]) -> Iterator[tuple[Change | None, Change]]:
    """Each change of the second run, after its likely counterpart. A wrong guess excuses too little."""
    inserts: defaultdict[tuple[int, str], deque[Change]] = defaultdict(deque)
    others = {(c.call, c.table, c.key): c for c in first if c.before is not None}
    for change in first:
        if change.before is None:
            inserts[change.call, change.table].append(change)
    renamed: dict[tuple[str, Key], Key] = {}
    for now in second:
        if now.before is not None:
            yield others.get((now.call, now.table, renamed.get((now.table, now.key), now.key))), now
        elif waiting := inserts[now.call, now.table]:
            renamed[now.table, now.key] = waiting[0].key
            yield waiting.popleft(), now
        else:
            yield None, now


class _Drift:
    """What differs between two runs only because one came later."""

    def __init__(
        self, approved: Outcome, replayed: Outcome, world: Lens, unsteady: set[tuple[str, str]]
    ) -> None:
        self._approved, self._replayed, self._world, self._unsteady = approved, replayed, world, unsteady
        was, now = (generated_keys(run.changes, world.schema) for run in (approved, replayed))
        self._moves = {(str(key), str(now[origin])) for origin, key in was.items() if origin in now}
        self._formerly = {(*origin[1:3], str(key)): str(was.get(origin)) for origin, key in now.items()}
        self._latterly = {(*origin[1:3], str(key)): str(now.get(origin)) for origin, key in was.items()}

    def captured(self) -> Iterator[str]:
        """A row that a change refers to may have gone, and its key been handed to one of the draft's own."""
        for was, now in _pairs(self._approved.changes, self._replayed.changes):
            for column, target in self._world.schema[now.table].references.items():
                if was and was.after and now.after:
                    old, new = str(was.after[column]), str(now.after[column])
                    if self._formerly.get((*target, new), old) != old:
                        yield f"{now.table}.{column} would refer to another row of {target[0]}"

    def removed(self) -> list[Change]:
        """The replay's journal with the approved values put back. Declared keys are left to the matcher."""
        return [
            replace(
                now,
                before=self._row(now.table, was.before, now.before),
                after=self._row(now.table, was.after, now.after),
            )
            if was
            else now
            for was, now in _pairs(self._approved.changes, self._replayed.changes)
        ]

    def is_only_renamed(self, journal: Sequence[Change]) -> bool:
        """The usual case, which needs no matcher: change for change the approved one, under the new keys."""
        for was, now in zip_longest(self._approved.changes, journal):
            if not (was and now and (was.call, was.table) == (now.call, now.table)):
                return False
            for first, second in ((was.before, now.before), (was.after, now.after)):
                if first is None or second is None:
                    if first is not second:
                        return False
                elif not all(self._is_renamed(now.table, c, first[c], second[c]) for c in second):
                    return False
        return True

    def _is_renamed(self, table: str, column: str, was: Any, now: Any) -> bool:
        shape = self._world.schema[table]
        if column not in shape.generated and column not in shape.references:
            return bool(was == now)
        root, old, new = root_of(self._world.schema, table, column), str(was), str(now)
        return self._formerly.get((*root, new), new) == old and self._latterly.get((*root, old), old) == new

    def _row(self, table: str, was: Row | None, now: Row | None) -> Row | None:
        if was is None or now is None:
            return now
        return {
            c: was[c] if v != was[c] and self._excused(table, c, was[c], v) else v for c, v in now.items()
        }

    def _excused(self, table: str, column: str, was: Any, now: Any) -> bool:
        if self._world.made_up(table, column):
            return False
        if self._world.graded(table, column):
            is_free = column not in self._world.schema[table].references
            return self._is_clock(was, now) or (is_free and self._is_key(column, was, now))
        return (table, column) in self._unsteady or self.alike(column, was, now)

    def alike(self, name: str, was: Any, now: Any) -> bool:
        """Keys and times may also stand inside text or JSON."""
        if isinstance(was, dict) and isinstance(now, dict):
            return was.keys() == now.keys() and all(self.alike(key, was[key], now[key]) for key in was)
        if isinstance(was, list) and isinstance(now, list):
            return len(was) == len(now) and all(
                self.alike(name, *pair) for pair in zip(was, now, strict=True)
            )
        if same(was, now) or self._is_clock(was, now) or self._is_key(name, was, now):
            return True
        if not (isinstance(was, str) and isinstance(now, str)) or was.isdigit():
            return False
        pieces = zip_longest(_PIECE.findall(was), _PIECE.findall(now))
        return all(a == b or (a, b) in self._moves or self._is_clock(a, b) for a, b in pieces)

    def _is_key(self, name: str, was: Any, now: Any) -> bool:
        return (str(was), str(now)) in self._moves and (is_id_like(name) or is_distinctive(was))

    def _is_clock(self, was: Any, now: Any) -> bool:
        """Whether it has moved on by the time between the runs, as `now()` or `now() + interval` does."""
        then, later = self._approved.started, self._replayed.started
        if isinstance(was, str) and isinstance(now, str):
            first, second = canonical(was), canonical(now)
            if not (isinstance(first, datetime) and isinstance(second, datetime)):
                return any((was, now) == (_day(then, zone), _day(later, zone)) for zone in (UTC, None))
            shifts = [(second - first).total_seconds()]
        elif isinstance(was, int | float) and isinstance(now, int | float):
            readings = zip(_as_seconds(was), _as_seconds(now), strict=True)
            shifts = [b - a for a, b in readings if is_real_time(b, later) and b < 2 * later]
        else:
            return False
        return any(abs(shift - (later - then)) <= _SLACK_SECONDS for shift in shifts)


def _as_seconds(reading: float) -> tuple[float, ...]:
    return reading, reading / 1000, (reading - _UNIX_EPOCH_IN_JULIAN_DAYS) * 86400


def _day(moment: float, zone: Any) -> str:
    return datetime.fromtimestamp(moment, zone).date().isoformat()


def _described(effect: Effect | None) -> str:
    return f"{effect.name}({shown(effect.arguments, 200)})" if effect else "none"
