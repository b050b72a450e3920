"""Commands that write suites: init, record, check and generate."""

import io
import shlex
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click
from click import argument, option

import statebox
from statebox.cli import options
from statebox.cli.command import command, end, runs_suite_code
from statebox.cli.options import path, repeatable
from statebox.cli.output import answer, say, tell


@command
@argument("folder", type=path, help="Where to write the suite.")
@option("--database", metavar="DB", help="A SQLite file or script, or a Postgres URL. It is only read.")
def init(folder: Path, database: str | None) -> None:
    """Make a working suite, from nothing or from your database."""
    for written in statebox.init(folder, database):
        say(written)
    if "${PGPASSWORD}" in (folder / "world.yaml").read_text(encoding="utf-8"):
        tell("\nThe password is not in the suite. Put it in the variable PGPASSWORD.")
    suite = shlex.quote(folder.as_posix())
    tell(f"\nNext: statebox check {suite}\n      statebox run {suite} --agent reference")


@command
@argument("suite", type=path, help="The suite's folder.")
@argument("name", help="The task to write, as tasks/NAME.yaml.")
@repeatable("--step", "steps", metavar="LINE", help="'TOOL name=value ...' or 'say TEXT', in place of stdin.")
@option("--opens", metavar="TEXT", help="The user's first message.")
@option("--wants", metavar="TEXT", help="The user's private aim.")
@repeatable("--knows", type=options.pair, metavar="NAME=VALUE", help="A fact given only when asked.")
@repeatable("--mention", "mentions", metavar="TEXT", help="What the agent must say.")
@option("--like", metavar="TASK", help="Copy this task's starting rows, tools and user.")
@option("--run", type=path, metavar="RUN", help="Take the calls of a stored trial of --like.")
@option("--repeat", default=1, metavar="N", help="Which of the stored trials.")
@runs_suite_code
def record(
    suite: Path, name: str, steps: tuple[str, ...], run: Path | None, repeat: int, **task: Any
) -> None:
    """Write a task from calls that you make or from a stored trial."""
    from statebox.authoring.console import converse
    from statebox.authoring.record import begin

    task["knows"] = dict(task["knows"])
    if steps or run or not sys.stdin.isatty():
        if isinstance(sys.stdin, io.TextIOWrapper):
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="surrogateescape")
        say(statebox.record(suite, name, steps or (() if run else sys.stdin), run=run, repeat=repeat, **task))
        return
    if not task["opens"] and not task["like"] and all(file.stem != name for file in suite.glob("tasks/**/*")):
        task["opens"] = click.prompt("The user's first message", err=True)
    with closing(begin(suite, name, **task)) as recording:
        say(converse(recording))


@command
@options.suite
@options.tasks
@options.as_json
@runs_suite_code
def check(as_json: bool, **given: Any) -> None:
    """Find tasks that a wrong trial passes or a right one fails."""
    result = statebox.check(**given, progress=sys.stderr.isatty())
    answer(result, as_json)
    end(1 if result.problems else 0)


@command
@argument("world", help="retail, travel, insurance, bank, consulting, or a folder with kinds.py.")
@options.out("DIR", "A new or empty folder for the suite.", required=True)
@option("--count", default=100, metavar="N", help="How many tasks.")
@options.seed
@option("--split", default="train", metavar="NAME", help="train, test, or unseen (kinds that train lacks).")
@repeatable("--difficulty", metavar="NAME", help="Only easy, medium or hard tasks.")
@repeatable("--language", metavar="NAME", help="Only en, zh-Hant or zh-Hans customers.")
@repeatable("--kind", metavar="NAME", help="Only this kind of task.")
@options.as_json
@runs_suite_code
def generate(as_json: bool, **given: Any) -> None:
    """Write a suite of new tasks, each of which passes `check`."""
    answer(statebox.generate(**given, progress=sys.stderr.isatty()), as_json)
