"""Giving the text of a file the type of the column or tool parameter that it is meant for."""

import base64
import json
import math
import re
from decimal import Decimal
from typing import Any

from statebox.state.backend import TypedTable
from statebox.state.schema import Table
from statebox.tasks.nodes import Node

_NUMBER = re.compile(r"[-+]?([0-9]{1,400}\.?[0-9]{0,400}|\.[0-9]{1,400})([eE][-+]?[0-9]{1,3})?")
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,400})(\.[0-9]{1,400})?([eE][-+]?[0-9]{1,3})?")
_BOOLEANS = {"true": True, "false": False}
_SWITCHES = {**_BOOLEANS, "yes": True, "no": False, "on": True, "off": False}
_LARGEST_INTEGER = 2**63 - 1


def kind_of(declared: str) -> str:
    """SQLite's rules of affinity, with its NUMERIC split into numbers, booleans and other things."""
    declared = declared.upper()
    for kind, marks in (
        ("integer", ["INT"]),
        ("text", ["CHAR", "CLOB", "TEXT"]),
        ("any", ["BLOB"]),
        ("real", ["REAL", "FLOA", "DOUB"]),
        ("boolean", ["BOOL"]),
        ("number", ["NUM", "DEC", "MONEY"]),
    ):
        if any(mark in declared for mark in marks):
            return kind
    return "any" if declared in ("", "ANY") else "other"


def number(text: str) -> int | float | None:
    """Decimal digits only, so that 01234 is 1234 and 12:30 is no number."""
    if not _NUMBER.fullmatch(text):
        return None
    exact = Decimal(text)
    return int(exact) if exact == exact.to_integral_value() else float(exact)


def column_value(node: Node, table: Table, column: str) -> Any:
    """The value as the database would hand it back."""
    if node.is_null:
        return None
    if isinstance(table, TypedTable):
        declared = table.columns[column]
        try:
            return table.stored(column, _written(node, declared.endswith("[]")))
        except ValueError as error:
            raise node.error(
                f"{table.name}.{column} is of type {declared}: {error}. Mend the value."
            ) from None
    if not isinstance(node.value, str) or node.style == "binary":
        return _written(node, False)
    kind = kind_of(table.columns[column])
    if kind == "text":
        return node.value
    if kind == "any":
        value = json_value(node)
        return int(value) if isinstance(value, bool) else value
    return _numeric(node, node.value, kind, f"{table.name}.{column}")


def _written(node: Node, is_array: bool) -> Any:
    """Text, bytes or, for an array, a list of those. Any other list or mapping is JSON text."""
    if node.is_null:
        return None
    if isinstance(node.value, list) and is_array:
        return [_written(item, True) for item in node.value]
    if not isinstance(node.value, str):
        return json.dumps(json_value(node), ensure_ascii=False)
    try:
        return base64.b64decode(node.value) if node.style == "binary" else node.value
    except ValueError:
        raise node.error("!!binary needs base64 text. Encode the bytes again.") from None


def _numeric(node: Node, text: str, kind: str, name: str) -> Any:
    value = number(text.strip())
    if value is not None:
        if kind != "real" and abs(value) <= _LARGEST_INTEGER:
            return value
        if kind == "integer" or abs(value) > 1e308:
            raise node.error(f"{text} is too large for {name}. Use a smaller number, or a TEXT column.")
        return float(value)
    if node.style == "quoted" or kind == "other":
        return text
    switch = _SWITCHES.get(text.strip().lower())
    if switch is not None and kind != "real":
        return int(switch)
    if kind == "boolean":
        raise node.error(f"{name} holds true or false, not {text!r}. Write one of those.")
    raise node.error(
        f"{name} holds numbers, and {text!r} is not one. Write it as 1234.5, with no unit or thousands mark."
    )


def json_value(node: Node, schema: Any = None, definitions: dict[str, Any] | None = None) -> Any:
    """The JSON value that fits `schema`. Where that says nothing, only JSON's own spellings are not text."""
    options = _options(schema, definitions or {})
    if isinstance(node.value, list):
        array = next((option for option in options if option.get("type") == "array"), {})
        leading = array.get("prefixItems", [])
        return [
            json_value(item, leading[index] if index < len(leading) else array.get("items"), definitions)
            for index, item in enumerate(node.value)
        ]
    if isinstance(node.value, dict):
        return {
            name: json_value(value, {"anyOf": [_property(option, name) for option in options]}, definitions)
            for name, (_, value) in node.value.items()
        }
    if node.is_null:
        return None
    return node.value if node.style in ("quoted", "binary") else _scalar(node.value, options)


def respelt(value: Any, schema: Any, definitions: dict[str, Any] | None = None) -> Any:
    """A tool's arguments with one more zero on each number that may also come as text, as a Decimal may."""
    definitions = schema.get("$defs", {}) if definitions is None else definitions
    options = _options(schema, definitions)
    if isinstance(value, list):
        return [respelt(item, {"anyOf": [o.get("items") for o in options]}, definitions) for item in value]
    if isinstance(value, dict):
        return {
            name: respelt(item, {"anyOf": [_property(option, name) for option in options]}, definitions)
            for name, item in value.items()
        }
    if {"number", "string"} <= {option.get("type") for option in options} and re.fullmatch(
        r"-?(0|[1-9]\d*)(\.\d+)?", str(value)
    ):
        return f"{value}0" if "." in str(value) else f"{value}.0"
    return value


def _scalar(text: str, options: list[dict[str, Any]]) -> Any:
    types = {option.get("type") for option in options} - {"null"}
    if not types or None in types:
        if _JSON_NUMBER.fullmatch(text) and math.isfinite(float(text)):
            return json.loads(text)
        return _BOOLEANS.get(text.lower(), text)
    switches = _BOOLEANS if "string" in types else _SWITCHES
    if "boolean" in types and text.lower() in switches:
        return switches[text.lower()]
    value = number(text) if types & {"integer", "number"} else None
    if value is None or "string" not in types:
        return text if value is None else value
    # Where text will do too, as for a Decimal, a number must not lose a digit or a zero.
    spelling = text.replace(".0e", "e")
    return next((form for form in (value, float(text)) if repr(form) == spelling), text)


def _options(schema: Any, definitions: dict[str, Any]) -> list[dict[str, Any]]:
    if not isinstance(schema, dict):
        return []
    if "$ref" in schema:
        return _options(definitions.get(schema["$ref"].rpartition("/")[2]), definitions)
    if isinstance(schema.get("type"), list):  # As MCP servers write a value that may be null.
        return [{**schema, "type": name} for name in schema["type"]]
    branches = schema.get("anyOf", schema.get("oneOf"))
    if branches is None:
        return [schema]
    return [option for branch in branches for option in _options(branch, definitions)]


def _property(schema: dict[str, Any], name: str) -> Any:
    return schema.get("properties", {}).get(name, schema.get("additionalProperties"))
