"""Our criteria for a task, inferred from its server's models and from what its golden calls change."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import permutations
from typing import Any

from msgspec.structs import replace

from statebox.episode.suite import Criteria
from statebox.grading.derive import outcome_of
from statebox.state.change import Change
from statebox.state.schema import Table
from statebox.suites.outside.journal import written
from statebox.tasks.outcome import Between, Equals, Expected, Insert, Matcher, OneOf, Standards, Update
from statebox.tasks.task import Call

_ID_NAME = re.compile(r"(^|_)(id|key|number|reference)$")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_TIME_STAMPS = ("created_at", "updated_at")
_MOST_IDS_IN_A_TEXT = 5

Column = tuple[str, str]


def criteria_of(
    tables: Mapping[str, Any], calls: Sequence[Call], journal: Sequence[Change], old_texts: Collection[str]
) -> Criteria:
    """`tables` is the worker's description, and `old_texts` the journal's values that the start holds too."""
    made_up, references = _generated(tables, calls, journal, old_texts)
    schema = {
        name: Table(
            name,
            dict.fromkeys(table["notes"], ""),
            table["key"],
            frozenset(column for owner, column in made_up if owner == name),
            {column: target for (owner, column), target in references.items() if owner == name},
        )
        for name, table in tables.items()
    }
    unstable = {(name, column) for name, table in tables.items() for column in table["unstable"]}
    # An unstable date that the agent must supply is no free text: we hold it to its day.
    days = {
        (table, column)
        for table, column, value in written(*journal)
        if (table, column) in unstable and column not in _TIME_STAMPS and _is_instant(value)
    }
    tickets = [
        name for name, table in tables.items() if name.endswith("tickets") and "status" in table["notes"]
    ]
    lists = {
        f"{c.table}.{column}" for c in journal for column, v in (c.after or {}).items() if _is_flat_list(v)
    }
    standards = Standards(
        ignore=frozenset(f"{table}.{column}" for table, column in unstable - days),
        reversible_cells=frozenset(
            (name, key, "status") for name in tickets for key in _own_tickets(name, calls, journal)
        ),
        unordered=frozenset(lists),
    )
    # Each status move stamps the ticket, so the stamp counts only where it is the one sign of work.
    if not any(
        isinstance(item, Update) and item.table in tickets and set(item.values) == {"updated_at"}
        for item in outcome_of(journal, schema, standards)
    ):
        standards = replace(standards, ignore=standards.ignore | {f"{name}.updated_at" for name in tickets})
    expect = [_loosened(item, days, made_up) for item in outcome_of(journal, schema, standards)]
    return Criteria(schema, standards, expect)


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else ((name, item) for item in value):
            yield from _leaves(item, key)
    elif value is not None:
        yield name, str(value)


def _generated(
    tables: Mapping[str, Any], calls: Sequence[Call], journal: Sequence[Change], old_texts: Collection[str]
) -> tuple[dict[Column, list[str]], dict[Column, Column]]:
    """The values that tools made up in each column, and the columns that later repeat such values."""
    made_up: dict[Column, list[str]] = defaultdict(list)
    references: dict[Column, Column] = {}
    for change in journal:
        key = tables[change.table]["key"]
        arguments = set(_leaves(calls[change.call - 1].arguments))
        cells = [(column, str(value)) for _, column, value in written(change) if type(value) in (str, int)]
        for column, value in sorted(cells, key=lambda cell: cell[0] not in key):
            here = (change.table, column)
            sources = [source for source, values in made_up.items() if value in values and source != here]
            if value.isdecimal():
                # A bare number may be an amount or any table's id, so its column must say whose it is.
                sources = [source for source in sources if _points_at(tables, here, source[0])]
                is_new = column in key and (column, value) not in arguments
            else:
                is_id = column in key or bool(_ID_NAME.search(column) and re.search(r"\d", value))
                is_new = is_id and value not in old_texts and all(value != given for _, given in arguments)
            if sources:
                references[here] = sources[0]
            elif is_new and change.before is None:
                made_up[here].append(value)
    return made_up, {column: target for column, target in references.items() if column not in made_up}


def _points_at(tables: Mapping[str, Any], column: Column, target: str) -> bool:
    """Whether the first kind of row that a column's name and description mention is the target's."""
    table, name = column
    if name in tables[table]["key"] or not _ID_NAME.search(name):
        return False
    nouns = {other: other.rpartition("_")[2].removesuffix("s") for other in tables}
    words = re.findall(r"[a-z]+", f"{name} {tables[table]['notes'].get(name, '')}".lower())
    return next((word for word in words if word in nouns.values()), nouns[table]) == nouns[target]


def _is_instant(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(rf"{_DAY.pattern}(T[\d:.+Z-]+)?", value))


def _is_flat_list(value: Any) -> bool:
    return isinstance(value, list) and not any(isinstance(item, dict | list) for item in value)


def _own_tickets(table: str, calls: Sequence[Call], journal: Sequence[Change]) -> set[tuple[Any, ...]]:
    """Those that the golden calls write to or name."""
    named = {
        (value,)
        for call in calls
        for name, value in _leaves(call.arguments)
        if name == "ticket_id" or (name == "id" and call.arguments.get("table") == "tickets")
    }
    return named | {change.key for change in journal if change.table == table}


def _loosened(item: Expected, days: Collection[Column], made_up: Mapping[Column, list[str]]) -> Expected:
    if not isinstance(item, Insert | Update):
        return item

    def loose(column: str, matcher: Matcher) -> Matcher:
        if not isinstance(matcher, Equals) or not isinstance(text := matcher.value, str):
            return matcher
        if (item.table, column) in days and _is_instant(text):
            return Between(text[:10], text[:10])
        # A text that lists all the new ids of a table is right whichever row got which.
        for ids in made_up.values():
            parts = re.split(r"([,;\s]+)", text)
            if 1 < len(ids) <= _MOST_IDS_IN_A_TEXT and sorted(parts[::2]) == sorted(ids):
                return OneOf(tuple(parts[1].join(order) for order in permutations(parts[::2])))
        return matcher

    return replace(item, values={column: loose(column, matcher) for column, matcher in item.values.items()})
