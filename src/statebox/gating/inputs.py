"""Checking what callers hand to the gate."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from statebox.errors import InputError, did_you_mean
from statebox.state.change import is_shallow
from statebox.state.text import read_text
from statebox.terminal import printable

MOST_CALLS = 1000
MOST_ARGUMENT_BYTES = 4 * 2**20
MOST_DEPTH = 64
LONGEST_LABEL = 200
_SHAPE = 'a list of {"name": ..., "arguments": {...}}'

NamedCall = tuple[str, dict[str, Any]]


def label(what: str, text: str) -> str:
    """A name or key that is stored as it is."""
    if not (isinstance(text, str) and text.strip() and len(text) <= LONGEST_LABEL):
        raise InputError(f"{what} must be a text of 1 to {LONGEST_LABEL} characters.")
    if printable(text) != text or "\n" in text:
        raise InputError(f"{what} may not hold control characters.")
    return text


def plain_arguments(arguments: Any) -> dict[str, Any]:
    """As JSON gives them back, so that a replay gets just what the first run got. Raises ValueError."""
    try:
        # Providers and their logs hold arguments as text.
        text = arguments.strip().encode() if isinstance(arguments, str) else msgspec.json.encode(arguments)
        if len(text) > MOST_ARGUMENT_BYTES:
            raise ValueError(f"they are over {MOST_ARGUMENT_BYTES >> 20} MB")
        plain = msgspec.json.decode(b"{}" if text in (b"", b"null") else text)
        msgspec.msgpack.encode(plain)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"the arguments cannot be read as JSON: {error}") from None
    if not isinstance(plain, dict):
        raise ValueError("the arguments must be a JSON object")
    if not is_shallow(plain, MOST_DEPTH):
        raise ValueError(f"the arguments nest over {MOST_DEPTH} levels deep")
    return plain


def named_calls(calls: Sequence[Mapping[str, Any]]) -> list[NamedCall]:
    if not isinstance(calls, list | tuple) or not 0 < len(calls) <= MOST_CALLS:
        raise InputError(f"the calls must be {_SHAPE}, with 1 to {MOST_CALLS:,} of them.")
    found = []
    for number, call in enumerate(calls, 1):
        if not isinstance(call, Mapping) or not isinstance(call.get("name"), str):
            raise InputError(f'call {number} has no "name". The calls must be {_SHAPE}.')
        if "arguments" not in call and (others := [key for key in call if key != "name"]):
            raise InputError(
                f"call {number} has the key {others[0]!r}. {did_you_mean(str(others[0]), ['arguments'])}"
            )
        try:
            found.append((call["name"], plain_arguments(call.get("arguments"))))
        except ValueError as error:
            raise InputError(f"call {number}: {error}.") from None
    return found


def read_calls(path: Path) -> Any:
    import json  # Unlike msgspec's, its errors have lines.

    try:
        calls = json.loads(read_text(path), parse_constant=_no_constant)
        named_calls(calls)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}:{error.lineno}: this is not JSON: {error.msg}. Write {_SHAPE}.") from None
    except (InputError, ValueError, RecursionError) as error:
        raise InputError(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from None
    return calls


def _no_constant(word: str) -> None:
    raise ValueError(f"JSON has no {word}. Write a number.")
