"""Reading a world's `gate` key: which writes need no person, and which no person may approve."""

from typing import Any

from msgspec import Struct

from statebox.state.schema import Schema, Table
from statebox.tasks.expect import read_matcher
from statebox.tasks.given import by_column
from statebox.tasks.nodes import Node
from statebox.tasks.outcome import Matcher
from statebox.tasks.scalars import number

GATE_KEYS = ("allow", "refuse", "max_rows", "expires_hours")
VERBS = ("insert", "update", "delete", "effect")
CLAUSE_KEYS = (*VERBS, "columns", "values", "rows", "total", "reason")
MOST_ROWS = 100_000


class Clause(Struct, frozen=True):
    """A kind of write, and how much of it one draft may hold."""

    verb: str
    name: str
    """A table, or an effect."""
    columns: tuple[str, ...] = ()
    values: dict[str, Matcher] = {}
    rows: int | None = None
    total: dict[str, Any] = {}
    reason: str | None = None


class Terms(Struct, frozen=True):
    allow: tuple[Clause, ...] = ()
    refuse: tuple[Clause, ...] = ()
    max_rows: int = 1000
    expires_hours: float = 168.0


def read_terms(node: Node, schema: Schema) -> Terms:
    fields = node.fields("`gate`", GATE_KEYS)
    settings: dict[str, Any] = {
        key: tuple(clause for entry in fields[key].one_or_more() for clause in _clauses(entry, key, schema))
        for key in ("allow", "refuse")
        if key in fields
    }
    if "max_rows" in fields:
        settings["max_rows"] = _count(fields["max_rows"], "`max_rows`")
    if "expires_hours" in fields:
        settings["expires_hours"] = float(_amount(fields["expires_hours"], "`expires_hours`"))
    return Terms(**settings)


def _clauses(node: Node, key: str, schema: Schema) -> list[Clause]:
    fields = node.fields(f"an entry of `{key}`", CLAUSE_KEYS)
    verbs = [verb for verb in VERBS if verb in fields]
    if len(verbs) != 1:
        raise node.error(f"an entry needs exactly one of {', '.join(VERBS)}. Start each with `- `.")
    verb = verbs[0]
    unfit = [] if verb == "update" else ["columns", "values", "total"] if verb == "effect" else ["columns"]
    for name in fields.keys() & unfit:
        raise fields[name].error(f"`{name}` does not go with `{verb}`. Remove it.")
    if not (names := fields[verb].one_or_more()):
        raise node.error(f"`{verb}` is empty. Give a name, or a list of them.")
    rows = _count(fields["rows"], "`rows`") if "rows" in fields else None
    reason = fields["reason"].text("`reason`") if "reason" in fields else None
    if verb == "effect":
        return [Clause(verb, name.text("`effect`"), rows=rows, reason=reason) for name in names]
    tables = [schema[name.choice("table", schema)] for name in names]
    return [Clause(verb, table.name, rows=rows, reason=reason, **_cells(fields, table)) for table in tables]


def _cells(fields: dict[str, Node], table: Table) -> dict[str, Any]:
    def of(key: str) -> dict[str, Node]:
        return by_column(fields[key].pairs(f"`{key}`"), table) if key in fields else {}

    columns = fields["columns"].one_or_more() if "columns" in fields else []
    if "columns" in fields and not columns:
        raise fields["columns"].error("`columns` is empty. Name some, or leave it out to mean all.")
    return {
        "columns": tuple(column.choice(f"column of {table.name}", table.columns) for column in columns),
        "values": {column: read_matcher(node, table, column, {}) for column, node in of("values").items()},
        "total": {column: _amount(node, "a `total`") for column, node in of("total").items()},
    }


def _amount(node: Node, what: str) -> Any:
    amount = number(node.text(what))
    if amount is None or not 0 <= amount < 10**18:
        raise node.error(f"{what} is {node.value!r}. Write a number of 0 or more, as 1234.5, with no unit.")
    return amount


def _count(node: Node, what: str) -> int:
    count = _amount(node, what)
    if count != int(count) or count > MOST_ROWS:
        raise node.error(f"{what} is {node.value!r}. Write a whole number up to {MOST_ROWS}.")
    return int(count)
