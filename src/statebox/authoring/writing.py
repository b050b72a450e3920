"""Turning steps and an outcome into the YAML that a person would write."""

from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from msgspec.structs import replace

from statebox.grading.values import as_written, without_noise
from statebox.state.change import Change, Key, Row
from statebox.state.schema import Schema, Table
from statebox.tasks.outcome import Delete, Equals, Expected, Insert, Matcher, Ref, Update
from statebox.tasks.scalars import number
from statebox.tasks.task import Say, Step

_LONGEST_INLINE = 90


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.Node:
        # PyYAML leaves 1e3 and tRUE bare, since YAML 1.1 reads them as text. We might not.
        ambiguous = number(text) is not None or text.lower() in ("true", "false")
        return self.represent_scalar(
            "tag:yaml.org,2002:str", text, None if text.isprintable() and not ambiguous else '"'
        )

    def represent_row(self, row: Row) -> yaml.Node:
        short = len(repr(row)) <= _LONGEST_INLINE
        return self.represent_mapping("tag:yaml.org,2002:map", row, flow_style=short)


class Inline(dict[str, Any]):
    """Written on one line where it fits."""


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Inline, _Dumper.represent_row)


def as_yaml(sections: Mapping[str, Any]) -> str:
    return yaml.dump(dict(sections), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def reference_entries(steps: Sequence[Step]) -> list[Row]:
    return [{"say": s.text} if isinstance(s, Say) else {s.name: Inline(s.arguments)} for s in steps]


def tidied(outcome: Sequence[Expected]) -> tuple[Expected, ...]:
    """Without names that nothing refers to, and with 30.11 for 30.110000000000003."""
    used = {
        matcher.name
        for entry in outcome
        if isinstance(entry, Insert | Update)
        for matcher in entry.values.values()
        if isinstance(matcher, Ref)
    }

    def tidy(entry: Expected) -> Expected:
        if isinstance(entry, Insert) and entry.name not in used:
            entry = replace(entry, name=None)
        if isinstance(entry, Insert | Update):
            entry = replace(entry, values={column: _rounded(m) for column, m in entry.values.items()})
        return entry

    return tuple(map(tidy, outcome))


def _rounded(matcher: Matcher) -> Matcher:
    if isinstance(matcher, Equals) and isinstance(matcher.value, float):
        return Equals(without_noise(matcher.value))
    return matcher


def expect_entries(outcome: Sequence[Expected], schema: Schema, journal: Sequence[Change]) -> list[Row]:
    def where(table: str, key: Key) -> Inline:
        if len(key) == len(schema[table].key):
            return Inline(zip(schema[table].key, key, strict=True))
        # Nothing but its values singles out a row that has no key.
        return Inline(next(c.before or {} for c in journal if (c.table, c.key) == (table, key)))

    tables = {entry.name: schema[entry.table] for entry in outcome if isinstance(entry, Insert)}
    entries: list[Row] = []
    for entry in outcome:
        if isinstance(entry, Insert):
            name = {"as": entry.name} if entry.name else {}
            entries.append(
                {"insert": entry.table, **name, "values": _values(entry.values, schema[entry.table], tables)}
            )
        elif isinstance(entry, Update):
            entries.append(
                {
                    "update": entry.table,
                    "where": where(entry.table, entry.key),
                    "set": _values(entry.values, schema[entry.table], tables),
                }
            )
        elif isinstance(entry, Delete):
            entries.append({"delete": entry.table, "where": where(entry.table, entry.key)})
    return entries


def _values(matchers: Mapping[str, Matcher], table: Table, tables: Mapping[str | None, Table]) -> Inline:
    def written(column: str, matcher: Matcher) -> Any:
        match matcher:
            case Equals(dict(value)):
                return Inline(equals=value)
            case Equals(value):
                return value
            case Ref(name, part) if column not in table.references and tables[name].key != (part,):
                return Inline(ref=f"{name}.{part}")
        return Inline(as_written(matcher))

    return Inline({column: written(column, matcher) for column, matcher in matchers.items()})
