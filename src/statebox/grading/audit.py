"""Whether a set of writes may go ahead by itself, needs a person, or must not happen."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal, InvalidOperation
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from statebox.grading.values import meets
from statebox.state.change import Change, Row
from statebox.tasks.effects import Effect
from statebox.tasks.gate_terms import Clause, Terms

Decision = Literal["allowed", "held", "refused"]
_DOING = {
    "insert": "adding rows to",
    "update": "changing",
    "delete": "deleting rows from",
    "effect": "running",
}


class Audit(Struct, frozen=True):
    decision: Decision
    reasons: tuple[str, ...] = ()


class _Write(Struct, frozen=True):
    verb: str
    name: str
    before: Row = {}
    after: Row = {}
    columns: tuple[str, ...] = ()
    """Those that an update changes."""

    def __str__(self) -> str:
        return f"{_DOING[self.verb]} {', '.join(f'{self.name}.{c}' for c in self.columns) or self.name}"


def audit(terms: Terms, journal: Sequence[Change], effects: Sequence[Effect], broken: Sequence[str]) -> Audit:
    """`broken` holds what the world's transitions and rules say against the journal."""
    writes = [*map(_write, journal), *(_Write("effect", effect.name) for effect in effects)]
    if refusals := [*broken, *oversize(terms, journal), *_refusals(terms, writes)]:
        return Audit("refused", tuple(dict.fromkeys(refusals)))
    holds = tuple(dict.fromkeys(_holds(terms, writes)))
    return Audit("held" if holds else "allowed", holds)


def oversize(terms: Terms, journal: Sequence[Change]) -> list[str]:
    rows = len({(change.table, change.key) for change in journal})
    return [f"a draft may touch {terms.max_rows:,} rows, not {rows:,}"] if rows > terms.max_rows else []


def _write(change: Change) -> _Write:
    before, after = change.before, change.after
    if before is None or after is None:
        return _Write("insert" if before is None else "delete", change.table, before or {}, after or {})
    return _Write("update", change.table, before, after, tuple(c for c in after if before[c] != after[c]))


def _refusals(terms: Terms, writes: list[_Write]) -> Iterator[str]:
    for clause in terms.refuse:
        named = set(clause.columns)
        met = [write for write in writes if _fits(clause, write) and (not named or named & {*write.columns})]
        if met and clause.rows is None and not clause.total:
            yield clause.reason or f"{met[0]} is never allowed"
        elif met and (excess := _excess(clause, met)):
            yield clause.reason or f"{excess}, which is never allowed"


def _holds(terms: Terms, writes: list[_Write]) -> Iterator[str]:
    # Each write counts against the first clause that covers it, so that limits never add up.
    covered: defaultdict[int, list[_Write]] = defaultdict(list)
    for write in writes:
        for index, clause in enumerate(terms.allow):
            if _fits(clause, write) and (not clause.columns or {*write.columns} <= {*clause.columns}):
                covered[index].append(write)
                break
        else:
            yield f"the gate's terms do not allow {_uncovered(terms, write)} without a person's approval"
    for index, met in covered.items():
        if excess := _excess(terms.allow[index], met):
            yield terms.allow[index].reason or f"{excess}, which needs a person's approval"


def _uncovered(terms: Terms, write: _Write) -> _Write:
    """The write with only those columns that the nearest entry of `allow` lacks."""
    lacking = [tuple(c for c in write.columns if c not in a.columns) for a in terms.allow if _fits(a, write)]
    return replace(write, columns=min(lacking, key=len, default=write.columns))


def _fits(clause: Clause, write: _Write) -> bool:
    row = write.after or write.before
    return (clause.verb, clause.name) == (write.verb, write.name) and all(
        meets(row.get(column), matcher) for column, matcher in clause.values.items()
    )


def _excess(clause: Clause, writes: list[_Write]) -> str | None:
    if clause.rows is not None and len(writes) > clause.rows:
        return f"{writes[0]} happens {len(writes):,} times, over the limit of {clause.rows:,}"
    for column, limit in clause.total.items():
        try:
            # Sizes add up whatever their sign, so that a negative amount cannot hide a large one.
            total = sum(abs(_amount(write.after, column) - _amount(write.before, column)) for write in writes)
            if total > Decimal(str(limit)):
                return f"{clause.name}.{column} comes to {total}, over the limit of {limit}"
        except InvalidOperation:
            return f"{clause.name}.{column} has a limit and holds something that is no number"
    return None


def _amount(row: Row, column: str) -> Decimal:
    return Decimal(0) if row.get(column) is None else Decimal(str(row[column]))
