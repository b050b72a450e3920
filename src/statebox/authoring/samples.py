"""First tools and a first task for a database that we have never seen."""

import json
import keyword
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import apsw
from msgspec import Struct

from statebox.checking.baseline import words_of
from statebox.state.backend import Snapshot, TypedTable
from statebox.state.change import Row
from statebox.state.schema import Table, quoted
from statebox.tasks.scalars import kind_of

_TRIES = 12
_LOG_WORDS = {"audit", "log", "logs", "history", "migrations", "alembic", "changelog"}
_HEADER = '''"""A start, made from the database's tables. Add the tools that your agent really has."""

from statebox import Database, tool
'''


class Sample(Struct, frozen=True):
    table: str
    sql: str
    arguments: Row
    """For `sql`, which is what the task's last call runs."""
    tools: str
    """The text of tools.py."""
    opens: str
    steps: list[Row]
    mentions: tuple[str, ...] = ()


def is_log(table: str) -> bool:
    return not _LOG_WORDS.isdisjoint(words_of(table))


def samples(seed: Snapshot) -> Iterator[Sample]:
    """The best first. Constraints and triggers may refuse any but the last, which only reads."""
    parents = {parent for table in seed.schema.values() for parent, _ in table.references.values()}
    tables = sorted(
        seed.schema.values(), key=lambda t: (is_log(t.name), not t.references and t.name not in parents)
    )
    yield from islice((sample for table in tables for sample in islice(_updates(seed, table), 4)), _TRIES)
    yield from islice((sample for table in tables for sample in _inserts(seed, table)), _TRIES)
    yield _count(seed, tables[0])


def _updates(seed: Snapshot, table: Table) -> Iterator[Sample]:
    rows = [row for _, row in seed.find(table.name, {}, 20)]
    if not rows or not table.key or not all(_is_plain(rows[0][column]) for column in table.key):
        return
    key = {column: rows[0][column] for column in table.key}
    # Columns whose values repeat, such as a status, make the most natural task.
    columns = [column for column in _writable(seed, table) if column not in key]
    for column in sorted(columns, key=lambda column: len({repr(row[column]) for row in rows})):
        old = rows[0][column]
        others = [row[column] for row in rows if row[column] != old and _is_plain(row[column])]
        nearby = [f"new {old}" if isinstance(old, str) else old + 1] if _is_plain(old) else []
        for value in others[:1] + nearby:
            if _fits(table, column, value):
                yield _update(table, key, column, value)


def _update(table: Table, key: Row, column: str, value: Any) -> Sample:
    names = _parameters([*key, column])
    where = " AND ".join(f"{_sql(table, c)} = :{names[c]}" for c in key)
    get, change = _tool_name("get", table.name), _tool_name("set", table.name, column)
    by_key = {names[c]: v for c, v in key.items()}
    arguments = {**by_key, names[column]: value}
    update = f"UPDATE {_sql(table)} SET {_sql(table, column)} = :{names[column]} WHERE {where} RETURNING *"
    tools = [
        _tool(get, by_key, f"Look up a row of {table.name}.", f"SELECT * FROM {_sql(table)} WHERE {where}"),
        _tool(change, arguments, f"Change the {column} of a row of {table.name}.", update),
    ]
    opens = f"In {table.name}, please set {column} to {value} for the row with {_described(key)}."
    return Sample(
        table.name, update, arguments, _HEADER + "".join(tools), opens, [{get: by_key}, {change: arguments}]
    )


def _inserts(seed: Snapshot, table: Table) -> Iterator[Sample]:
    made_up = {"integer": 7, "real": 7.5, "number": 7.5, "boolean": 1}
    columns = [column for column in _writable(seed, table) if column not in table.generated]
    row = {column: made_up.get(kind_of(table.columns[column]), "sample") for column in columns}
    if row and all(_fits(table, column, value) for column, value in row.items()):
        names = _parameters(columns)
        add, arguments = _tool_name("add", table.name), {names[c]: value for c, value in row.items()}
        slots = ", ".join(f":{name}" for name in arguments)
        listed = ", ".join(_sql(table, column) for column in row)
        sql = f"INSERT INTO {_sql(table)} ({listed}) VALUES ({slots}) RETURNING *"
        tool = _tool(add, arguments, f"Add a row to {table.name}.", sql)
        opens = f"Please add a row to {table.name} with {_described(row)}."
        yield Sample(table.name, sql, arguments, _HEADER + tool, opens, [{add: arguments}])


def _count(seed: Snapshot, table: Table) -> Sample:
    name, sql = _tool_name("count", table.name), f"SELECT count(*) AS rows FROM {_sql(table)}"
    store = seed.open()
    count = str(store.transact(lambda db: db.query(sql)[0]["rows"], 1)[0])
    store.close()
    steps: list[Row] = [{name: {}}, {"say": f"It has {count}."}]
    tool = _tool(name, {}, f"Count the rows of {table.name}.", sql)
    opens = f"How many rows does {table.name} have? Answer in digits."
    return Sample(table.name, sql, {}, _HEADER + tool, opens, steps, (count,))


def _tool(name: str, arguments: Row, description: str, sql: str) -> str:
    parameters = "".join(f", {parameter}: {type(value).__name__}" for parameter, value in arguments.items())
    passed = "".join(f", {parameter}={parameter}" for parameter in arguments)
    return (
        f"\n\n@tool\ndef {name}(db: Database{parameters}) -> list[dict]:\n"
        f'    ""{json.dumps(description, ensure_ascii=False)}""\n'
        f"    sql = {json.dumps(sql, ensure_ascii=False)}\n"
        f"    return db.query(sql{passed})\n"
    )


def _writable(seed: Snapshot, table: Table) -> list[str]:
    return [
        c for c in table.columns if c not in table.references and f"{table.name}.{c}" not in seed.computed
    ]


def _is_plain(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and 0 < len(value.strip()) <= 60)


def _described(row: Row) -> str:
    return " and ".join(f"{column} {value}" for column, value in row.items())


def _fits(table: Table, column: str, value: Any) -> bool:
    try:
        return not isinstance(table, TypedTable) or table.stored(column, value) is not None
    except ValueError:
        return False


def _sql(table: Table, column: str | None = None) -> str:
    if isinstance(table, TypedTable):
        return table.spellings[column]
    name = table.name if column is None else column
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) and name.upper() not in apsw.keywords else quoted(name)


def _slug(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")


def _tool_name(*parts: str) -> str:
    return _slug(" ".join(parts))[:60]


def _parameters(columns: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for position, column in enumerate(columns, 1):
        name = _slug(column)
        usable = (
            name.isidentifier() and not keyword.iskeyword(name) and name not in ("db", "sql", *names.values())
        )
        names[column] = name if usable else f"value_{position}_{name}".rstrip("_")
    return names
