"""JSON Schemas of the world and task files, which give editors completion and help."""

from typing import Any

WORLD_SCHEMA_FILE = "schemas/world.json"
TASK_SCHEMA_FILE = "schemas/task.json"

Json = dict[str, Any]
_DRAFT = "http://json-schema.org/draft-07/schema#"
# An editor reads `404` or `no` as a number or a boolean, where the loader keeps the text.
_TEXT: Json = {"type": ["string", "number", "boolean"]}
_LITERAL: Json = {"type": ["string", "number", "boolean", "null", "array"]}


def modeline(schema_file: str, depth: int = 0) -> str:
    return f"# yaml-language-server: $schema={'../' * depth}{schema_file}\n"


def _about(description: str, schema: Json = _TEXT) -> Json:
    return {"description": description, **schema}


def _object(properties: Json, *required: str) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


def _mapping(values: Json) -> Json:
    return {"type": ["object", "null"], "additionalProperties": values}


def _list(items: Json, **limits: int) -> Json:
    return {"type": "array", "items": items, **limits}


def _one_or_more(item: Json) -> Json:
    return {"anyOf": [_list(item), item, {"type": "null"}]}


def world_schema() -> Json:
    names = _one_or_more({"type": "string"})
    properties = {
        "database": _about("A .sql script, a SQLite file or a Postgres URL. It is only ever read."),
        "tools": _about(
            "A Python file with @tool functions, or an MCP server.", {"anyOf": [_TEXT, _server()]}
        ),
        "policy": _about("A text file: the agent's system prompt."),
        "now": _about("The instant at which the clock stands, such as 2026-03-02T09:00:00Z."),
        "rules": _about("A Python file with @rule functions."),
        "ignore": _about("Tables, or table.column names, that are never graded.", names),
        "reversible": _about("Tables, or table.column names, where undoing a write is normal.", names),
        "unordered": _about("JSON columns, as table.column, whose lists may come in any order.", names),
        "numeric": _about("Text columns, as table.column, that hold numbers: 10.50 is 10.5.", names),
        "generated": _about("Columns, as table.column, whose values a tool makes up.", names),
        "transitions": _about(
            "For each table.column, the values that each value may move to. A value with no entry is final.",
            _mapping(_mapping(_one_or_more(_LITERAL))),
        ),
        "gate": _about("What the write gate lets through by itself, and what it refuses.", _gate()),
    }
    return {"$schema": _DRAFT, "title": "statebox world", **_object(properties, "database", "tools")}


def _gate() -> Json:
    names = _one_or_more({"type": "string"})
    clause = {
        "insert": _about("Tables that gain rows.", names),
        "update": _about("Tables in which rows change.", names),
        "delete": _about("Tables that lose rows.", names),
        "effect": _about("Names of @effect functions.", names),
        "columns": _about("The columns that an update changes. By default, any.", names),
        "values": _about("Values or matchers that the row must meet.", _mapping({})),
        "rows": _about("The most such writes in one draft."),
        "total": _about("For a column, the most that one draft's amounts may come to.", _mapping(_TEXT)),
        "reason": _about("What the agent and the reviewer are told."),
    }
    settings = {
        "allow": _about("Writes that need no person. Any other is held.", _one_or_more(_object(clause))),
        "refuse": _about("Writes that nobody may approve.", _one_or_more(_object(clause))),
        "max_rows": _about("The most rows that a draft may touch. Default: 1000."),
        "expires_hours": _about("How long a draft may wait. Default: 168."),
    }
    return _object(settings)


def _server() -> Json:
    settings = {
        "command": _about("The program and its arguments, run in this folder.", _one_or_more(_TEXT)),
        "database_variable": _about("The variable that names the trial's database. Default: DATABASE_URL."),
        "env": _about("The server's other variables. ${NAME} is taken from yours.", _mapping(_TEXT)),
        "stateless": _about("True if the server remembers nothing, so that trials may reuse it."),
        "processes": _about("The most servers at once. Default: 32."),
        "start_seconds": _about("How long a server may take to start. Default: 30."),
    }
    return _object(settings, "command")


def task_schema() -> Json:
    user = {
        "opens": _about("The first message, sent as written."),
        "wants": _about("The user's private aim."),
        "knows": _about("Facts that the user gives only when asked.", _mapping(_one_or_more(_TEXT))),
    }
    question = {"anyOf": [_TEXT, _mapping({"enum": ["yes", "no", True, False]})]}
    reply = {
        "mentions": _about("Words or numbers that the agent must say.", _one_or_more(_TEXT)),
        "questions": _about(
            "Questions for a judge: a list (yes passes), or question: no.", _one_or_more(question)
        ),
    }
    step = {
        "type": ["object", "string"],
        "properties": {"say": _about("What the agent tells the user.", {})},
        "additionalProperties": {"type": ["object", "null"]},
        "minProperties": 1,
        "maxProperties": 1,
    }
    rows = _mapping(_one_or_more({"type": ["object", "string"]}))
    properties = {
        "given": _about("For each table, rows or CSV files to upsert by primary key.", rows),
        "user": _about("The simulated customer.", _object(user, "opens")),
        "expect": _about(
            "Every change that must happen; no other may.", _list({"$ref": "#/definitions/entry"})
        ),
        "reference": _about("One right way, as `tool: {arguments}` and `say: text` steps.", _list(step)),
        "reply": _about("What the agent must say.", _object(reply)),
        "tools": _about("The tools that the agent gets. By default, all.", _list(_TEXT)),
        "tags": _about("Labels for reports.", _one_or_more(_TEXT)),
        "domain": _about("A group for reports."),
    }
    return {
        "$schema": _DRAFT,
        "title": "statebox task",
        **_object(properties, "user"),
        "anyOf": [{"required": ["expect"]}, {"required": ["reference"]}],
        "definitions": {"entry": _entry(), "value": _value()},
    }


def _entry() -> Json:
    values = _mapping({"$ref": "#/definitions/value"})
    where = _about("Values that single out one starting row.", _mapping(_LITERAL))
    insert = {
        "insert": _about("The table that gains a row."),
        "values": _about("The new row's values. Columns left out are free.", values),
        "as": _about("A name by which {ref: name} refers to this row."),
    }
    update = {
        "update": _about("The table in which a row changes."),
        "where": where,
        "set": _about("The new values. No other column may change.", values),
    }
    options = _list(_one_or_more({"$ref": "#/definitions/entry"}), minItems=2)
    return {
        "anyOf": [
            _object(insert, "insert"),
            _object(update, *update),
            _object({"delete": _about("The table that loses a row."), "where": where}, "delete", "where"),
            _object({"either": _about("Lists of entries, of which exactly one happens.", options)}, "either"),
        ]
    }


def _value() -> Json:
    matchers = {
        "any": _about("Any value.", {"enum": [True, "yes"]}),
        "one_of": _about("One of these values.", _list({}, minItems=1)),
        "between": _about(
            "Two numbers, dates or instants. Both count.", _list(_TEXT, minItems=2, maxItems=2)
        ),
        "contains": _about("Text that the value holds, in any letter case."),
        "ref": _about("The key of the insert with this `as` name, or name.column."),
        "equals": _about("Exactly this, such as a JSON object.", {}),
    }
    return {"anyOf": [_LITERAL, {**_object(matchers), "minProperties": 1, "maxProperties": 1}]}
