"""What both kinds of server have in common: their settings going in, and their answers coming out."""

import json
from typing import Any, Protocol

from statebox.errors import TrialError
from statebox.suites.outside.tables import Row, RowChange

INIT, EFFECTS, TEARDOWN = "__reserved__init", "__reserved__geteffects", "__reserved__teardown"
Answer = tuple[str, str, list[RowChange]]
"""A call's text, status and changes."""


class ServerState(Protocol):
    """One trial's use of one server."""

    init_result: dict[str, Any]

    def has(self, tool: str) -> bool: ...

    def call(self, tool: str, arguments: dict[str, Any]) -> Answer: ...

    def effects(self) -> dict[str, Any]: ...

    def rows(self, table: str) -> list[Row]: ...

    def close(self) -> None: ...


def merged(base: Any, more: Any) -> Any:
    """A task's settings laid over its scenario's: mappings merge, lists join, and the rest is replaced."""
    if isinstance(base, dict) and isinstance(more, dict):
        return {**base, **{key: merged(base.get(key), value) for key, value in more.items()}}
    return base + more if isinstance(base, list) and isinstance(more, list) else more


def json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def init_result(server: str, text: str) -> dict[str, Any]:
    result = json_object(text)
    if result is None or (result and result.pop("status", None) != "ok"):
        raise TrialError(
            f"The server {server} refused the task's settings: {(result or {}).get('message') or text}"
        )
    return result


def status_of(text: str) -> str:
    """These servers report most refusals as ordinary results."""
    result = json_object(text)
    if result is None:
        return "error" if text.startswith("Error") else "ok"
    if result.get("error") or result.get("status") == "error":
        return "error"
    return "empty" if [] in result.values() and not any(result.values()) else "ok"


def listed(description: str | None, schema: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A tool as ThinkingBox shows it to a model: references written out, and the outer titles dropped."""

    def written_out(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [written_out(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if not isinstance(pointer := node.get("$ref"), str):
            return {key: written_out(value, within) for key, value in node.items()}
        if pointer in within:
            raise ValueError(f"the schema {pointer} refers to itself")
        target = schema
        for step in pointer.split("/")[1:]:
            target = target[step.replace("~1", "/").replace("~0", "~")]
        return written_out(target, (*within, pointer))

    plain = written_out({key: value for key, value in schema.items() if key not in ("$defs", "title")}, ())
    for argument in plain.get("properties", {}).values():
        if isinstance(argument, dict):
            argument.pop("title", None)
    return description or "", json.loads(json.dumps(plain))
