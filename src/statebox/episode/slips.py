"""Small mistakes in a list of calls. The sloppy agent makes them at random, and `check` tries them all."""

import random
import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from msgspec.structs import replace

from statebox.tasks.new_values import is_new_value
from statebox.tasks.task import Call, Step, ToolSpec

Path = tuple[str | int, ...]
JsonSchema = dict[str, Any]


def slipped(steps: Sequence[Step], tools: Sequence[ToolSpec], chance: random.Random) -> list[Step]:
    """The steps with one call dropped, repeated or given a wrong argument."""
    calls = [(index, step) for index, step in enumerate(steps) if isinstance(step, Call)]
    if not calls:
        return list(steps)
    index, call = chance.choice(calls)
    instead: list[list[Step]] = [[], [call, call]]
    if wrong := [
        with_argument(call, path, value) for path, _, values in arguments_of(call, tools) for value in values
    ]:
        instead += [[chance.choice(wrong)]] * 2
    return [*steps[:index], *chance.choice(instead), *steps[index + 1 :]]


def arguments_of(call: Call, tools: Sequence[ToolSpec]) -> Iterator[tuple[Path, Any, list[Any]]]:
    """Each plain value in a call's arguments, with other values that its tool would accept."""
    root = next((tool.parameters for tool in tools if tool.name == call.name), {})

    def walk(path: Path, value: Any, schema: JsonSchema) -> Iterator[tuple[Path, Any, list[Any]]]:
        forms = list(_forms(schema, root))
        if path and is_new_value(value):
            yield path, value, []
        elif isinstance(value, dict):
            declared = {name: part for form in forms for name, part in form.get("properties", {}).items()}
            for name in {**value, **declared}:
                default = declared[name].get("default") if isinstance(declared.get(name), dict) else None
                yield from walk((*path, name), value.get(name, default), declared.get(name, {}))
        elif isinstance(value, list) and value:
            yield path, value, [value[:-1]]
            items: JsonSchema = next((form["items"] for form in forms if "items" in form), {})
            for index, item in enumerate(value):
                yield from walk((*path, index), item, items)
        else:
            yield path, value, _other_values(value, forms, root)

    return walk((), call.arguments, root) if isinstance(call.arguments, dict) else iter(())


def with_argument(call: Call, path: Path, value: Any) -> Call:
    def put(into: Any, path: Path) -> Any:
        if not path:
            return value
        if isinstance(path[0], int):
            return [
                put(item, path[1:]) if index == path[0] else item for index, item in enumerate(into or [])
            ]
        return {**(into or {}), path[0]: put((into or {}).get(path[0]), path[1:])}

    return replace(call, arguments=put(call.arguments, path))


def _forms(schema: Any, root: JsonSchema, depth: int = 8) -> Iterator[JsonSchema]:
    """A schema and all that it stands for, through `$ref` and unions."""
    if not isinstance(schema, dict) or depth == 0:
        return
    yield schema
    if isinstance(ref := schema.get("$ref"), str):
        yield from _forms(root.get("$defs", {}).get(ref.rpartition("/")[2]), root, depth - 1)
    for keyword in ("anyOf", "oneOf", "allOf"):
        for part in schema.get(keyword, ()):
            yield from _forms(part, root, depth - 1)


def _other_values(value: Any, forms: list[JsonSchema], root: JsonSchema) -> list[Any]:
    if choices := [choice for form in forms for choice in form.get("enum", ())]:
        return [choice for choice in choices if choice != value]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float | Decimal):
        return [value + 1, value - 1, value * 2] if value else [1]
    if isinstance(value, str) and value:
        return _other_texts(value)
    for form in forms:  # Nothing was given, so give something.
        match form.get("type"):
            case "string":
                dated = {"date": "2031-01-01", "date-time": "2031-01-01T00:00:00Z"}
                return [dated.get(form.get("format", ""), "something else")]
            case "integer" | "number":
                return [1]
            case "boolean":
                return [True]
            case "array":
                return [[item] for item in _other_values(None, list(_forms(form.get("items"), {})), root)[:1]]
    return []


def _other_texts(text: str) -> list[str]:
    try:
        return (
            [f"{date.fromisoformat(text[:10]) + timedelta(days=1)}{text[10:]}"]
            if text[4] == "-"
            else _nudged(text)
        )
    except (ValueError, IndexError, OverflowError):
        return _nudged(text)


def _nudged(text: str) -> list[str]:
    if digit := re.search(r"[0-9](?=[^0-9]*$)", text):
        return [f"{text[: digit.start()]}{(int(digit[0]) + 1) % 10}{text[digit.end() :]}"]
    return [f"x{text[1:]}" if text[0] not in "xX" else f"y{text[1:]}"]
