"""The `check` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def check(
    suite: Annotated[Path, typer.Argument(help="A suite's folder, or a benchmark's checkout.")],
    task: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Only these tasks. May be repeated.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Find tasks that a wrong trial passes or a right one fails."""
    import msgspec

    from statebox.checking.check import check

    result = check(suite, task or (), progress=sys.stderr.isatty())
    print(msgspec.json.encode(result).decode() if as_json else result)
    if result.problems:
        raise typer.Exit(1)
