"""Tools: typed Python functions that an agent may call."""

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


def tool(function: F) -> F:
    """Offer a function to the agent, under its own name and with its docstring as the description.

    A parameter called `db`, or annotated `Database`, receives the trial's database. The agent supplies the
    others, which are checked against their annotations. Raise ToolError to refuse a call.
    """
    function.__dict__["statebox_role"] = "tool"
    return function
