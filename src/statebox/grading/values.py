"""When two stored values are the same, and when a value meets a matcher."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from statebox.tasks.outcome import Anything, Between, Contains, Equals, Matcher, OneOf, Ref

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d([.,]\d+)?)? ?([Zz]|UTC|[+-]\d\d(:?\d\d)?)?")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MAX_JSON_DEPTH = 100


def canonical(value: Any, unordered: bool = False) -> Hashable:
    """A form that is equal, and hashes alike, exactly when two values are the same."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return _nested(json.loads(value), unordered, _MAX_JSON_DEPTH)
        except (ValueError, RecursionError):
            return value
    if isinstance(value, list | tuple | dict):
        try:
            return _nested(value, unordered, _MAX_JSON_DEPTH)
        except RecursionError:
            return repr(value)
    return _scalar(value)


def same(a: Any, b: Any, unordered: bool = False) -> bool:
    return (type(a) is type(b) and not isinstance(a, list | dict) and a == b) or (
        canonical(a, unordered) == canonical(b, unordered)
    )


def meets(value: Any, matcher: Matcher, unordered: bool = False) -> bool:
    """Whether a value passes. A `ref` depends on another row, so here any value but NULL passes it."""
    match matcher:
        case Equals(wanted):
            return same(value, wanted, unordered)
        case OneOf(options):
            return any(same(value, option, unordered) for option in options)
        case Between(low, high):
            return _between(value, low, high)
        case Contains(text):
            return value is not None and _folded(text) in _folded(_as_text(value))
        case Ref():
            return value is not None
        case Anything():
            return True


def as_written(matcher: Matcher) -> Any:
    """A matcher as a task file spells it."""
    match matcher:
        case Equals(value):
            return value
        case OneOf(options):
            return {"one_of": list(options)}
        case Between(low, high):
            return {"between": [low, high]}
        case Contains(text):
            return {"contains": text}
        case Ref(name):
            return {"ref": name}
        case Anything():
            return {"any": True}


def shown(value: Any, width: int = 80) -> str:
    """A value on one short line."""
    if isinstance(value, Decimal):
        return str(value)
    text = "NULL" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= width else text[: width - 3] + "..."


def _scalar(value: Any) -> Hashable:
    if isinstance(value, str):
        return _instant(value) if _INSTANT.fullmatch(value) else value
    if isinstance(value, float):
        if not math.isfinite(value):
            return ("float", repr(value))
        # Sums of money differ in their last bits with the order of the additions.
        return int(value) if value.is_integer() else Decimal(f"{round(value, 9):.15g}")
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(value, date):
        return value.isoformat()
    hashable: Hashable = value
    return hashable


def _instant(text: str) -> Hashable:
    spelling = text.upper().replace("UTC", "Z")
    try:
        return _scalar(datetime.fromisoformat(spelling[:11] + spelling[11:].replace(" ", "")))
    except ValueError:
        return text


def _nested(value: Any, unordered: bool, depth: int) -> Hashable:
    if depth == 0:
        raise RecursionError
    if isinstance(value, dict):
        return ("object", frozenset((k, _nested(v, unordered, depth - 1)) for k, v in value.items()))
    if isinstance(value, list | tuple):
        items = tuple(_nested(item, unordered, depth - 1) for item in value)
        return ("bag", frozenset(Counter(items).items())) if unordered else ("list", items)
    return ("bool", value) if isinstance(value, bool) else _scalar(value)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _between(value: Any, low: Any, high: Any) -> bool:
    point, start, end = _ordered(value, time.min), _ordered(low, time.min), _ordered(high, time.max)
    try:
        return bool(start <= point <= end)
    except TypeError:
        return False


def _ordered(value: Any, time_of_day: time) -> Any:
    """A number or an instant, else None. A date stands for `time_of_day` on it."""
    form = canonical(value)
    if not isinstance(form, str):
        return form if isinstance(form, int | Decimal | datetime) else None
    if _NUMBER.fullmatch(form):
        return Decimal(form)
    try:
        return datetime.combine(date.fromisoformat(form), time_of_day, UTC) if _DATE.fullmatch(form) else None
    except ValueError:
        return None
