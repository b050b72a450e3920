"""The arguments and options that several commands share. Each is named as its Python call's parameter."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click import argument, option

Function = Callable[..., None]
Decorator = Callable[[Function], Function]


def path(text: str) -> Path:
    if not text:  # As a path, it would be the current folder.
        raise ValueError("It is empty.")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise ValueError(f"There is no home folder for {text}.") from None


def pair(text: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise ValueError(f"Write it as NAME=VALUE; got {text!r}.")
    return name, value


def together(*decorators: Decorator) -> Decorator:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def repeatable(*names: str, help: str, **settings: Any) -> Decorator:
    return option(*names, multiple=True, help=f"{help} Repeatable.", **settings)


def out(metavar: str, help: str, **settings: Any) -> Decorator:
    return option("-o", "--out", type=path, metavar=metavar, help=help, **settings)


def repeats(default: int, help: str = "Trials of each task.") -> Decorator:
    return option("-n", "--repeats", "n", default=default, metavar="N", help=help)


def _set_limit(context: click.Context, parameter: click.Parameter, value: float | None) -> None:
    if value is not None:
        from msgspec.structs import replace

        from statebox import Limits

        context.params["limits"] = replace(context.params.get("limits", Limits()), **{parameter.name: value})


def _limit(flag: str, type: type, metavar: str, help: str, default: str) -> Decorator:
    help = f"{help}  [default: {default}]"
    return option(flag, type=type, metavar=metavar, help=help, expose_value=False, callback=_set_limit)


suite = argument("suite", type=path, help="A suite's folder, a built-in world or a benchmark's checkout.")
run = argument("run", type=path, help="A run file.")

moved_suite = option("--suite", type=path, metavar="SUITE", help="The suite, if it has moved or is unknown.")
tasks = repeatable("--task", "tasks", metavar="PATTERN", help="Only these tasks.")
seed = option("--seed", default=0, metavar="N", help="The same seed gives the same random choices.")
state_only = option("--state-only", is_flag=True, help="Grade the database alone, and no reply.")
concurrency = option("--concurrency", default=32, metavar="N", help="Trials at once.")
max_cost = option("--max-cost", type=float, metavar="DOLLARS", help="A cap for the whole run.")
journey = option("--journey", type=path, metavar="FILE", help="Your own rubrics and floor, as YAML.")
limits = together(
    _limit("--max-steps", int, "N", "The agent's messages in a trial.", "the suite's"),
    _limit("--max-turns", int, "N", "The user's replies in a trial.", "the suite's"),
    _limit("--trial-seconds", float, "S", "Time for a trial.", "3600"),
    _limit("--tool-seconds", float, "S", "Time for a tool call.", "60"),
)

as_json = option("--json", "as_json", is_flag=True, help="Print JSON.")
everything = option("--all", "everything", is_flag=True, help="Print whole lists, not only their tops.")
html = option("--html", type=path, metavar="FILE", help="Write a page that needs no other file.")

address = together(
    option("--port", default=8000, metavar="PORT", help="0 takes any free port."),
    option("--host", default="127.0.0.1", metavar="ADDRESS", help="Any but loopback needs STATEBOX_TOKEN."),
    repeatable("--allow-host", "allowed_hosts", metavar="NAME", help="A name that clients use for it."),
)
