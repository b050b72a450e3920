"""Reading world.yaml, and the files that it names."""

import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from statebox.state.backend import Snapshot
from statebox.state.real_time import reads_the_clock
from statebox.state.schema import Schema, Table
from statebox.state.text import read_text
from statebox.tasks.gate_terms import Terms, read_terms
from statebox.tasks.modules import load_code
from statebox.tasks.nodes import Node, read_yaml
from statebox.tasks.outcome import Standards
from statebox.tasks.rules import Rule
from statebox.tasks.scalars import column_value
from statebox.tasks.sources import load_database, load_tools, named_file
from statebox.tasks.task import ToolSpec
from statebox.tasks.toolbox import AnyTool

WORLD_KEYS = (
    *("database", "tools", "policy", "now", "rules"),
    *("ignore", "reversible", "unordered", "numeric", "generated", "transitions", "gate"),
)
DEFAULT_NOW = datetime(2026, 1, 1, tzinfo=UTC)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


class Law(Struct, frozen=True, kw_only=True):
    """What a world holds changes to, in a trial and at the write gate alike."""

    schema: Schema
    declared_generated: frozenset[str]
    rules: list[Rule]
    standards: Standards
    terms: Terms
    grading_hash: str


class World(Struct, frozen=True, kw_only=True):
    root: Path
    seed: Snapshot
    """Whoever loads the world closes this."""
    schema: Schema
    """The seed's, with the columns that the world declares to be generated."""
    declared_generated: frozenset[str]
    now: datetime
    system: tuple[str, ...]
    tools: dict[str, AnyTool]
    is_served: bool
    """Whether an MCP server has the tools."""
    tools_read_the_clock: bool
    rules: list[Rule]
    standards: Standards
    terms: Terms
    parts: dict[str, str]
    """A hash of each thing that shapes a conversation, less what `ignore` lists."""
    parts_hash: str
    setup_hash: str
    grading_hash: str
    _specs: dict[frozenset[str], tuple[ToolSpec, ...]] = {}

    def specs(self, names: frozenset[str]) -> tuple[ToolSpec, ...]:
        """The same tuple for the same tools."""
        if names not in self._specs:
            self._specs[names] = tuple(tool.spec for name, tool in self.tools.items() if name in names)
        return self._specs[names]


def content_hash(*parts: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()


def world_file(root: Path) -> Path:
    return root / "world.yml" if not (root / "world.yaml").exists() else root / "world.yaml"


def world_fields(root: Path) -> dict[str, Node]:
    return read_yaml(world_file(root)).fields("the world", WORLD_KEYS, ("database", "tools"))


def load_world(root: Path) -> World:
    fields = world_fields(root)
    now = _instant(fields["now"]) if "now" in fields else DEFAULT_NOW
    ignore = (
        [node.text("a name in `ignore`") for node in fields["ignore"].one_or_more()]
        if "ignore" in fields
        else []
    )
    seed, seed_hash, parts = load_database(fields["database"], now.astimezone(UTC), ignore)
    try:
        seed, tools, sources = load_tools(fields["tools"], seed, now)
        return _world(root, fields, now, seed, tools, (seed_hash, sources), parts)
    except BaseException:
        seed.close()
        raise


def _world(
    root: Path,
    fields: dict[str, Node],
    now: datetime,
    seed: Snapshot,
    tools: dict[str, AnyTool],
    content: tuple[str, list[str]],
    parts: dict[str, str],
) -> World:
    policy = read_text(named_file(fields["policy"], "policy")).strip() if "policy" in fields else ""
    clock = f"The current time is {now.isoformat()} ({_WEEKDAYS[now.weekday()]})." if "now" in fields else ""
    system = tuple(filter(None, ["\n\n".join(filter(None, [policy, clock]))]))
    law = read_law(fields, seed.schema)
    others = {"the policy": policy, "`now`": (now, clock), "the tools": content[1]}
    parts = parts | {name: content_hash(part) for name, part in others.items()}
    return World(
        root=root,
        seed=seed,
        schema=law.schema,
        declared_generated=law.declared_generated,
        now=now,
        system=system,
        tools=tools,
        is_served=isinstance(fields["tools"].value, dict),
        tools_read_the_clock=any(map(reads_the_clock, content[1])),
        rules=law.rules,
        standards=law.standards,
        terms=law.terms,
        parts=parts,
        parts_hash=content_hash(parts),
        setup_hash=content_hash(content[0], now, system, content[1]),
        grading_hash=law.grading_hash,
    )


def read_law(fields: dict[str, Node], schema: Schema) -> Law:
    rules = load_code(named_file(fields["rules"], "rules"), "rule") if "rules" in fields else None

    def names(key: str, whole_tables: bool = False) -> frozenset[str]:
        nodes = fields[key].one_or_more() if key in fields else []
        return frozenset(name for node in nodes for name in _names(node, schema, key, whole_tables))

    generated = names("generated")
    transitions = _transitions(fields["transitions"], schema) if "transitions" in fields else {}
    standards = Standards(
        ignore=names("ignore", whole_tables=True),
        reversible=names("reversible", whole_tables=True),
        unordered=names("unordered"),
        numeric=names("numeric"),
    )
    moves = sorted(repr((name, *move)) for name, allowed in transitions.items() for move in allowed.items())
    # A key that came later counts only when it is set, so that stored runs keep their hashes.
    hashed = msgspec.to_builtins(standards, order="deterministic")
    hashed = msgspec.Raw(msgspec.json.encode({k: v for k, v in hashed.items() if v or k != "numeric"}))
    return Law(
        schema={name: _with_generated(table, generated) for name, table in schema.items()},
        declared_generated=generated,
        rules=list(rules.functions.values()) if rules else [],
        standards=replace(standards, transitions=transitions),
        terms=read_terms(fields["gate"], schema) if "gate" in fields else Terms(),
        grading_hash=content_hash(hashed, sorted(transitions), moves, generated, rules and rules.sources),
    )


def _instant(node: Node) -> datetime:
    try:
        now = datetime.fromisoformat(node.text("`now`").upper())
        now = now if now.tzinfo else now.replace(tzinfo=UTC)
        now.astimezone(UTC)
    except (ValueError, OverflowError):
        raise node.error(f"`now` is {node.value!r}. Write an instant such as 2026-03-02T09:00:00Z.") from None
    return now


def _column(node: Node, schema: Schema, key: str) -> tuple[Table, str]:
    table_name, _, column = node.text(f"a name in `{key}`").rpartition(".")
    if not table_name:
        raise node.error(f"`{key}` takes columns, and {column!r} is none. Write it as table.column.")
    table = schema[replace(node, value=table_name).choice("table", schema)]
    return table, replace(node, value=column).choice(f"column of {table.name}", table.columns)


def _names(node: Node, schema: Schema, key: str, whole_tables: bool) -> list[str]:
    text = node.text(f"a name in `{key}`")
    if whole_tables and ("." not in text or text.lower() in map(str.lower, schema)):
        return [node.choice("table", schema, " Write a column as table.column.")]
    if text.startswith("*."):
        columns = [(table, column) for table in schema.values() for column in table.columns]
        wanted = replace(node, value=text[2:]).choice("column", {column for _, column in columns})
        return [
            f"{table.name}.{column}"
            for table, column in columns
            if column.lower() == wanted.lower() and not (key == "generated" and column in table.references)
        ]
    table, column = _column(node, schema, key)
    if key == "generated" and column in table.references:
        parent = ".".join(table.references[column])
        raise node.error(f"{text} is a foreign key, so it follows {parent}. Declare that one instead.")
    return [f"{table.name}.{column}"]


def _with_generated(table: Table, names: frozenset[str]) -> Table:
    declared = {column for column in table.columns if f"{table.name}.{column}" in names}
    return replace(table, generated=table.generated | declared)


def _transitions(node: Node, schema: Schema) -> dict[str, dict[Any, tuple[Any, ...]]]:
    transitions = {}
    for name, moves in node.pairs("`transitions`"):
        table, column = _column(name, schema, "transitions")
        transitions[f"{table.name}.{column}"] = {
            column_value(start, table, column): tuple(
                column_value(e, table, column) for e in ends.one_or_more()
            )
            for start, ends in moves.pairs(f"the moves of {name.value}")
        }
    return transitions
