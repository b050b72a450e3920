"""Reading a task's `expect` list."""

from collections.abc import Mapping
from datetime import datetime
from math import prod
from typing import Any

from statebox.errors import did_you_mean
from statebox.state.backend import Snapshot
from statebox.state.change import Key, Row
from statebox.state.schema import Table
from statebox.tasks.given import by_column, read_row
from statebox.tasks.nodes import Node
from statebox.tasks.outcome import (
    Anything,
    Between,
    Contains,
    Delete,
    Either,
    Equals,
    Expected,
    Insert,
    Matcher,
    OneOf,
    Ref,
    Update,
)
from statebox.tasks.scalars import column_value, number

# Each kind of entry, with the keys that it needs and those that it may have.
ENTRY_KEYS = {
    "insert": ((), ("values", "as")),
    "update": (("where", "set"), ()),
    "delete": (("where",), ()),
    "either": ((), ()),
}
MAX_NESTED_OPTIONS = 4096
MATCHER_KEYS = ("any", "one_of", "between", "contains", "ref", "equals")
_ALL_KEYS = {key for kind, keys in ENTRY_KEYS.items() for key in (kind, *keys[0], *keys[1])}

Names = Mapping[str, Table]


class ExpectReader:
    def __init__(self, start: Snapshot, ignore: frozenset[str]) -> None:
        self._start = start
        self._schema = start.schema
        self._ignore = ignore
        self.named: set[str] = set()
        """Each `table.column` that has a matcher."""

    def read(self, node: Node) -> tuple[Expected, ...]:
        return self._entries(node.items("`expect`"), {}, {})

    def _entries(
        self, nodes: list[Node], outer: Names, taken: dict[tuple[str, Key], Node]
    ) -> tuple[Expected, ...]:
        names = {**outer, **self._names(nodes)}
        entries = [self._split(node) for node in nodes]
        plain = [self._entry(*entry, names, taken) for entry in entries if entry[0] != "either"]
        eithers = [self._either(fields[kind], names, taken) for kind, fields in entries if kind == "either"]
        return (*plain, *eithers)

    def _split(self, node: Node) -> tuple[str, dict[str, Node]]:
        kinds = [key for key in node.fields("an entry of `expect`", _ALL_KEYS) if key in ENTRY_KEYS]
        if len(kinds) != 1:
            raise node.error(
                "an entry needs exactly one of insert, update, delete and either. Start each with `- `."
            )
        needed, optional = ENTRY_KEYS[kinds[0]]
        return kinds[0], node.fields(f"this {kinds[0]}", (kinds[0], *needed, *optional), needed)

    def _names(self, nodes: list[Node]) -> dict[str, Table]:
        """The inserted rows that these entries name, whichever options happen."""
        names: dict[str, Table] = {}
        for node in nodes:
            kind, fields = self._split(node)
            found: dict[str, Table] = {}
            if "as" in fields:
                found = {fields["as"].text("`as`"): self._table(fields[kind])}
            elif kind == "either":
                first, *others = (self._names(option) for option in self._options(fields[kind]))
                found = {name: t for name, t in first.items() if all(o.get(name) == t for o in others)}
            if repeated := found.keys() & names.keys():
                raise node.error(f"another insert is already called {min(repeated)!r}. Rename one.")
            names |= found
        return names

    def _options(self, node: Node) -> list[list[Node]]:
        options = [option.one_or_more() for option in node.items("`either`")]
        if len(options) < 2:
            raise node.error(
                "`either` needs two options or more. Each is a list of entries; [] is no change."
            )
        return options

    def _either(self, node: Node, names: Names, taken: dict[tuple[str, Key], Node]) -> Either:
        options = tuple(self._entries(option, names, dict(taken)) for option in self._options(node))
        if max(map(_outcomes, options)) > MAX_NESTED_OPTIONS:
            raise node.error(
                f"the `either`s inside one option allow over {MAX_NESTED_OPTIONS:,} outcomes. Move some out."
            )
        return Either(options)

    def _table(self, node: Node) -> Table:
        table = self._schema[node.choice("table", self._schema)]
        if table.name in self._ignore:
            raise node.error(f"the world ignores {table.name}. Take it out of `ignore`, or drop this entry.")
        return table

    def _entry(
        self, kind: str, fields: dict[str, Node], names: Names, taken: dict[tuple[str, Key], Node]
    ) -> Expected:
        table = self._table(fields[kind])
        if kind == "insert":
            values = self._matchers(fields["values"], table, names) if "values" in fields else {}
            return Insert(table.name, values, fields["as"].text("`as`") if "as" in fields else None)
        where = fields["where"]
        key, row = self._only_row(where, table)
        if (first := taken.setdefault((table.name, key), where)) is not where:
            raise where.error(
                f"line {first.line} already says what happens to this row. Join the two entries."
            )
        if kind == "delete":
            return Delete(table.name, key)
        values = self._matchers(fields["set"], table, names)
        if not values:
            raise fields["set"].error("`set` is empty. Name the columns that must change.")
        if moved := [
            column for column in table.key if values.get(column, Equals(row[column])) != Equals(row[column])
        ]:
            raise fields["set"].error(
                f"{moved[0]} is part of the key. Write a new key as a delete and an insert."
            )
        return Update(table.name, key, row, values)

    def _only_row(self, where: Node, table: Table) -> tuple[Key, Row]:
        pairs = where.pairs("`where`")
        for _, value in pairs:
            if isinstance(value.value, dict):
                raise value.error(
                    "`where` takes plain values, not matchers. Use `either` for a choice of rows."
                )
        wanted = read_row(pairs, table)
        found = self._start.find(table.name, wanted, 2)
        if len(found) == 1:
            return found[0]
        if found:
            advice = f"Name its key ({', '.join(table.key)})" if table.key else "Name more columns"
            raise where.error(f"`where` is ambiguous: more than one row of {table.name} matches. {advice}.")
        raise where.error(
            f"`where` matches no starting row of {table.name}: none has {wanted}. Mend it, or add the row "
            "under `given`. A row that the trial makes is an insert, with its final values."
        )

    def _matchers(self, node: Node, table: Table, names: Names) -> dict[str, Matcher]:
        matchers = {}
        for column, value in by_column(node.pairs("a row's values"), table).items():
            name = f"{table.name}.{column}"
            matchers[column] = read_matcher(value, table, column, names)
            if name in self._ignore and matchers[column] != Anything():
                raise value.error(f"the world ignores {name}. Take it out of `ignore`, or drop it here.")
            self.named.add(name)
        return matchers


def _outcomes(entries: tuple[Expected, ...]) -> int:
    return prod(sum(map(_outcomes, entry.options)) for entry in entries if isinstance(entry, Either))


def read_matcher(node: Node, table: Table, column: str, names: Names) -> Matcher:
    if not isinstance(node.value, dict):
        return Equals(column_value(node, table, column))
    if len(node.value) != 1:
        raise node.error("a matcher has exactly one key. For a JSON object, write {equals: {...}}.")
    ((key, argument),) = node.pairs("a matcher")
    match key.choice("matcher", MATCHER_KEYS, " For a JSON object, write {equals: {...}}."):
        case "any":
            if str(argument.value).lower() not in ("true", "yes"):
                raise argument.error("`any` can only be true. Write {any: true}, or the value itself.")
            return Anything()
        case "one_of":
            if not argument.items("`one_of`"):
                raise argument.error("`one_of` is empty. List the values that are right.")
            return OneOf(tuple(column_value(item, table, column) for item in argument.one_or_more()))
        case "between":
            return _between(argument)
        case "contains":
            return Contains(argument.text("`contains`"))
        case "ref":
            return _ref(argument, table, column, names)
        case _:
            return Equals(column_value(argument, table, column))


def _between(node: Node) -> Between:
    texts = [end.text("an end of `between`") for end in node.items("`between`")]
    ends: list[Any] = [number(text) for text in texts]
    ordered = ends
    try:
        if None in ends:
            ends, ordered = texts, [datetime.fromisoformat(text) for text in texts]
        low, high = ordered
        in_order = low <= high
    except (ValueError, TypeError):
        raise node.error("`between` takes two numbers, two dates or two instants, as [low, high].") from None
    if not in_order:
        raise node.error("the ends of `between` are the wrong way round. Write [low, high].")
    return Between(*ends)


def _ref(node: Node, table: Table, column: str, names: Names) -> Ref:
    name, part = node.name("`ref`"), ""
    if name not in names and "." in name:
        name, _, part = name.rpartition(".")
    if name not in names:
        raise node.error(f"no insert here has `as: {name}`. {did_you_mean(name, names)}")
    target = names[name]
    if part:
        return Ref(name, Node(node.path, node.line, part).choice(f"column of {target.name}", target.columns))
    parent, parent_column = table.references.get(column, (None, ""))
    if parent == target.name:
        return Ref(name, parent_column)
    if parent is not None:
        raise node.error(
            f"{table.name}.{column} refers to {parent}, but {name} is a row of {target.name}. "
            f"Name another insert, or one of this one's columns as {name}.COLUMN."
        )
    if len(target.key) != 1:
        raise node.error(f"{target.name} has no single key. Name the column, as {name}.COLUMN.")
    return Ref(name, target.key[0])
