"""Effects outside the database, which wait until the write gate has committed a draft."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, ParamSpec

from msgspec import Struct

P = ParamSpec("P")
KEY_PARAMETER = "idempotency_key"


class Effect(Struct, frozen=True):
    """A call of an `@effect` function that has been noted, not made."""

    file: str
    name: str
    arguments: dict[str, Any]


declared: dict[tuple[str, str], Callable[..., object]] = {}
"""Each effect's own function, by its file and name."""
_noted: ContextVar[list[Effect] | None] = ContextVar("effects", default=None)


def effect(function: Callable[P, object]) -> Callable[P, None]:
    """Defer a function that cannot be rolled back, such as sending e-mail. A tool calls it as usual.

    It runs only after the write gate commits the call, and never in a trial. Its arguments must be what JSON
    can carry. A parameter called `idempotency_key` is filled in, with the same text at every attempt.
    """
    place = (inspect.getfile(inspect.unwrap(function)), function.__name__)
    declared[place] = function
    whole = inspect.signature(function)
    signature = whole.replace(parameters=[p for p in whole.parameters.values() if p.name != KEY_PARAMETER])

    @wraps(function)
    def note(*values: P.args, **named: P.kwargs) -> None:
        from pydantic_core import to_jsonable_python

        if (noted := _noted.get()) is None:
            raise RuntimeError(
                f"{function.__name__} is an effect: only a tool may call it, on its own thread"
            )
        noted.append(Effect(*place, to_jsonable_python(signature.bind(*values, **named).arguments)))

    return note


@contextmanager
def deferring() -> Iterator[list[Effect]]:
    noted: list[Effect] = []
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)
