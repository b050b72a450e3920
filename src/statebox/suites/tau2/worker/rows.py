"""tau2's nested records as flat rows, so that a finding can name the one field that differs."""

import json
from datetime import date
from enum import Enum
from typing import Any

_PLAIN = (str, int, float, bool, type(None))


def flat(record: Any) -> dict[str, Any]:
    """Columns are paths, such as `items[0].price`. A list of plain values stays one column."""
    row: dict[str, Any] = {}
    fields = _opened(record)
    for name, value in fields.items() if isinstance(fields, dict) else [("value", fields)]:
        _spread(str(plain(name)), value, row)
    return row


def exact(record: Any) -> str:
    """Equal for two records exactly when tau2's hash cannot tell them apart: 10 is not 10.0."""
    return json.dumps(record, sort_keys=True, default=lambda v: _opened(v) if is_model(v) else str(v))


def is_model(value: Any) -> bool:
    return hasattr(type(value), "model_dump")


def plain(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    return value.isoformat() if isinstance(value, date) else str(value)


def _opened(value: Any) -> Any:
    # Tools store an agent's arguments unchecked, so a field may hold another type than it declares.
    return value.model_dump(warnings=False) if is_model(value) else value


def _spread(path: str, value: Any, row: dict[str, Any]) -> None:
    if type(value) in _PLAIN:
        row[path] = value
    elif isinstance(value := _opened(value), dict):
        for name, item in value.items():
            _spread(f"{path}.{plain(name)}", item, row)
    elif not isinstance(value, list | tuple):
        row[path] = plain(value)
    elif any(isinstance(item, dict | list | tuple) or is_model(item) for item in value):
        for index, item in enumerate(value):
            _spread(f"{path}[{index}]", item, row)
    else:
        row[path] = [plain(item) for item in value]
