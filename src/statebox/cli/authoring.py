"""Commands that write suites: init and record."""

import io
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write the suite.")],
    database: Annotated[
        str | None,
        typer.Option(metavar="FILE|URL", help="A SQLite file, .sql script or Postgres URL. It is only read."),
    ] = None,
) -> None:
    """Make a working suite, from nothing or from your own database."""
    from statebox.authoring.init import init

    for path in init(folder, database):
        print(path)
    if "${PGPASSWORD}" in (folder.expanduser() / "world.yaml").read_text(encoding="utf-8"):
        print("\nThe password is not in the suite. Put it in the variable PGPASSWORD.", file=sys.stderr)
    suite = shlex.quote(folder.as_posix())
    print(f"\nNext: statebox check {suite}\n      statebox run {suite} --agent reference", file=sys.stderr)


@commands.command()
def record(
    suite: Annotated[Path, typer.Argument(metavar="SUITE", help="The suite's folder.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The task to write, as tasks/NAME.yaml.")],
    step: Annotated[
        list[str] | None,
        typer.Option(metavar="LINE", help="'TOOL name=value ...' or 'say TEXT'. Repeatable. Default: stdin."),
    ] = None,
    opens: Annotated[str | None, typer.Option(metavar="TEXT", help="The user's first message.")] = None,
    wants: Annotated[str | None, typer.Option(metavar="TEXT", help="The user's private aim.")] = None,
    knows: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A fact given only when asked. Repeatable.")
    ] = None,
    mention: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="What the agent must say. Repeatable.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="TASK", help="Copy this task's starting rows, tools and user.")
    ] = None,
    run: Annotated[
        Path | None, typer.Option("--run", metavar="RUN", help="Take the calls of a stored trial of --like.")
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, metavar="N", help="Which of the stored trials.")] = 1,
) -> None:
    """Call the tools, or pick a stored trial, and write a task from what changed."""
    from statebox.authoring.console import converse
    from statebox.authoring.record import begin, record

    if any("=" not in fact for fact in knows or ()):
        raise typer.BadParameter("write each fact as NAME=VALUE", param_hint="--knows")
    facts = {fact.partition("=")[0].strip(): fact.partition("=")[2].strip() for fact in knows or ()}
    if step or run or not sys.stdin.isatty():
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
        lines = step or (() if run else sys.stdin)
        path = record(
            suite,
            name,
            lines,
            opens=opens,
            wants=wants,
            knows=facts,
            mentions=mention or (),
            like=like,
            run=run,
            repeat=repeat,
        )
    else:
        if not opens and not like and all(file.stem != name for file in suite.glob("tasks/**/*")):
            opens = typer.prompt("The user's first message", err=True)
        with closing(begin(suite, name, opens, wants, facts, mention or (), like)) as recording:
            path = converse(recording)
    print(path)
