"""What stands around a command's work."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from functools import wraps
from typing import Any, NoReturn

import click

from statebox.cli.options import Function


class Command(click.Command):
    """While it works, what a suite's own code prints goes to standard error."""

    def invoke(self, context: click.Context) -> Any:
        context.meta["results"] = sys.stdout
        with redirect_stdout(sys.stderr):
            return super().invoke(context)

    def get_short_help_str(self, limit: int = 0) -> str:
        return super().get_short_help_str(sys.maxsize)  # A narrow terminal wraps it, and cuts nothing off.


class Group(click.Group):
    command_class = Command

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


def command(function: Function) -> Command:
    return click.command(cls=Command)(function)


def runs_suite_code(function: Function) -> Function:
    """Such code can freeze the interpreter, where no timeout of ours would fire."""

    @wraps(function)
    def watched(**given: Any) -> None:
        from statebox import Limits
        from statebox.runs.sentinel import ended_if_frozen

        # The call itself refuses a time that is negative or no number.
        with ended_if_frozen(max(0, given.get("limits", Limits()).tool_seconds)):
            function(**given)

    return watched


@contextmanager
def if_interrupted(note: str) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as interrupt:
        interrupt.add_note(note)
        raise


def end(code: int) -> NoReturn:
    raise click.exceptions.Exit(code)
