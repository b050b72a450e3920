"""When two stored values are the same, and when a value meets a matcher."""

import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterator
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any, Literal

from statebox.tasks.outcome import Anything, Between, Contains, Equals, Matcher, OneOf, Ref

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[Tt ]\d\d:\d\d(:\d\d([.,]\d+)?)? ?([Zz]|UTC|[+-]\d\d(:?\d\d)?)?")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MAX_JSON_DEPTH = 100
_SHORTEST_TOKEN = 8

Leeway = Literal["unordered", "numeric"] | None
"""What else a column lets pass: its JSON lists in any order, or its text as any spelling of one number."""


def canonical(value: Any, leeway: Leeway = None) -> Hashable:
    """A form that is equal, and hashes alike, exactly when two values are the same."""
    if leeway == "numeric" and isinstance(value, str) and is_number(value):
        return Decimal(value)
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        try:
            return _nested(json.loads(value), leeway, _MAX_JSON_DEPTH)
        except (ValueError, RecursionError):
            return value
    if isinstance(value, list | tuple | dict):
        try:
            return _nested(value, leeway, _MAX_JSON_DEPTH)
        except RecursionError:
            return repr(value)
    return _scalar(value)


def same(a: Any, b: Any, leeway: Leeway = None) -> bool:
    return (type(a) is type(b) and not isinstance(a, list | dict) and a == b) or (
        canonical(a, leeway) == canonical(b, leeway)
    )


def meets(value: Any, matcher: Matcher, leeway: Leeway = None) -> bool:
    """Whether a value passes. A `ref` depends on another row, so here any value but NULL passes it."""
    match matcher:
        case Equals(wanted):
            return same(value, wanted, leeway)
        case OneOf(options):
            return any(same(value, option, leeway) for option in options)
        case Between(low, high):
            return _between(value, low, high)
        case Contains(text):
            return value is not None and any(_folded(text) in _folded(form) for form in _texts(value))
        case Ref():
            return value is not None
        case Anything():
            return True


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def is_token(value: Any) -> bool:
    """Whether an id is so long that another cell cannot hold it by chance, as one might hold 1 or T-1."""
    return isinstance(value, str) and len(value) >= _SHORTEST_TOKEN and not is_number(value)


def without_noise(value: float) -> float:
    """Sums of money differ in their last bits with the order of the additions."""
    return value if value.is_integer() else float(f"{round(value, 9):.15g}")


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
        return _instant(value) if _INSTANT.fullmatch(value) else unicodedata.normalize("NFC", value)
    if isinstance(value, float):
        if not math.isfinite(value):
            return ("float", repr(value))
        return int(value) if value.is_integer() else Decimal(repr(without_noise(value)))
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


def _nested(value: Any, leeway: Leeway, depth: int) -> Hashable:
    if depth == 0:
        raise RecursionError
    if isinstance(value, dict):
        return ("object", frozenset((k, _nested(v, leeway, depth - 1)) for k, v in value.items()))
    if isinstance(value, list | tuple):
        items = tuple(_nested(item, leeway, depth - 1) for item in value)
        return ("bag", frozenset(Counter(items).items())) if leeway == "unordered" else ("list", items)
    return ("bool", value) if isinstance(value, bool) else _scalar(value)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _texts(value: Any) -> Iterator[str]:
    """A value as text. JSON counts also without its escapes, which `json.dumps` gives every accent."""
    if isinstance(value, str):
        yield value
        try:
            value = json.loads(value) if "\\u" in value else None
        except (ValueError, RecursionError):
            return
    if value is not None:
        yield json.dumps(value, ensure_ascii=False, default=str)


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
    if is_number(form):
        return Decimal(form)
    try:
        return datetime.combine(date.fromisoformat(form), time_of_day, UTC) if _DATE.fullmatch(form) else None
    except ValueError:
        return None
