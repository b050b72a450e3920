"""Rules: Python functions that every change must satisfy, whatever the final state."""

from collections.abc import Callable

from statebox.state.change import Change
from statebox.state.database import Database

Rule = Callable[[Change, Database], str | None]


def rule(function: Rule) -> Rule:
    """Call a function with each change and a read-only view of the state before it.

    It returns None where the change is fine, and otherwise a text that says what is wrong.
    """
    function.__dict__["statebox_role"] = "rule"
    return function
