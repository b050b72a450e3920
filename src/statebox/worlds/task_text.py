"""Writing a task file. PyYAML's output depends on its version and build, and ours must not."""

import json
import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

_PLAIN = re.compile(r"(?!(?:null|true|false|yes|no|on|off)\Z)[a-z][\w@.-]*(?: [\w@.-]+)*", re.I | re.ASCII)
# JSON leaves these as they are, and YAML refuses them or takes them for line breaks.
_NOT_RAW = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def task_text(document: Mapping[str, Any]) -> str:
    return "".join(f"{line}\n" for line in _block(document, ""))


def _block(mapping: Mapping[str, Any], indent: str) -> list[str]:
    lines = []
    for name, value in mapping.items():
        head = f"{indent}{_flow(name)}:"
        if value and isinstance(value, Mapping):
            lines += [head, *_block(value, f"{indent}  ")]
        elif value and isinstance(value, list) and all(isinstance(item, Mapping) for item in value):
            lines += [head, *(f"{indent}  - {_item(item)}" for item in value)]
        else:
            lines.append(f"{head} {_flow(value)}")
    return lines


def _item(item: Mapping[str, Any]) -> str:
    return _flow(item)[1:-1] if len(item) == 1 else _flow(item)


def _flow(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_flow(name)}: {_flow(part)}" for name, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_flow, value)) + "]"
    if isinstance(value, Decimal) or (isinstance(value, str) and _PLAIN.fullmatch(value)):
        return str(value)
    text = json.dumps(value.isoformat() if isinstance(value, date) else value, ensure_ascii=False)
    return _NOT_RAW.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
