"""The file that `--models` names: each role's model, server, key, parameters, price and limits."""

from pathlib import Path
from typing import Any

import msgspec

from statebox.episode.trial import Role
from statebox.errors import InputError
from statebox.models.settings import Model, Price
from statebox.runs.foreign import thinkingbox_settings
from statebox.tasks.nodes import Node, read_yaml
from statebox.tasks.scalars import json_value

_ROLES: tuple[Role, ...] = ("agent", "user", "judge", "evaluator")
_TEXTS = ("model", "name", "base_url", "api_key", "api_key_env")
_NUMBER = {"type": "number"}


def read_models_file(path: Path) -> dict[Role, dict[str, Any]]:
    root = read_yaml(path)
    if thinkingbox_settings.recognises(root):
        return thinkingbox_settings.read(root)
    given = root.fields("the models file", _ROLES)
    if not given:
        raise root.error("the models file is empty. Start it with `agent: {model: NAME}`.")
    return {role: _settings(given[role], role) for role in _ROLES if role in given}


def _settings(node: Node, role: Role) -> dict[str, Any]:
    if isinstance(node.value, str):
        return {"name": node.text(f"`{role}`").strip()}
    settings: dict[str, Any] = {}
    for key, value in node.fields(f"`{role}`", ("model", *Model.__struct_fields__)).items():
        field = "name" if key == "model" else key
        if field in settings:
            raise value.error("`model` and `name` mean the same. Keep one of them.")
        if not value.is_null:
            settings[field] = _value(key, value)
            try:
                msgspec.convert({"name": role, field: settings[field]}, Model)
            except (msgspec.ValidationError, InputError) as error:
                raise value.error(f"`{key}` is wrong: {str(error).rstrip('.')}.") from None
    return settings


def _value(key: str, node: Node) -> Any:
    if key in _TEXTS:
        return node.text(f"`{key}`").strip()
    if key == "headers":
        return {str(name.value): value.text("a header") for name, value in node.pairs("`headers`")}
    if key == "price":
        amounts = node.fields("`price`", Price.__struct_fields__, ("input", "output"))
        return {name: _number(amount) for name, amount in amounts.items()}
    if key == "params":
        return {str(name.value): _parameter(value) for name, value in node.pairs("`params`")}
    return _number(node)


def _number(node: Node) -> Any:
    """Quotes change nothing where only a number will do."""
    return json_value(msgspec.structs.replace(node, style="plain"), _NUMBER)


def _parameter(node: Node) -> Any:
    """`.5` is a number too, though JSON would not have it."""
    value = json_value(node)
    return json_value(node, _NUMBER) if isinstance(value, str) else value
