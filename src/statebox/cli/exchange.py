"""Commands that take results from other programs and give ours to them: import and export."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click
from click import argument, option

import statebox
from statebox.cli import options
from statebox.cli.command import Command, command
from statebox.cli.output import results, say, tell
from statebox.errors import InputError


@click.command("import", cls=Command)
@argument("file", type=options.path, help="A result file, plain or gzipped.")
@options.out("RUN", "The new run file.", required=True)
@option("--agent", metavar="NAME", help="The agent's name in reports.")
def import_(**given: Any) -> None:
    """Make a run from the results of ThinkingBox, tau-bench or tau2."""
    from statebox.runs.wording import count

    run = statebox.import_run(**given)
    counts = f"{count(run.trials, 'trial')} of {count(run.tasks, 'task')}, with {count(run.errors, 'error')}"
    say(f"Imported {counts}, from {run.tool} into {run.path}.")
    if run.uneven:
        tell("Some tasks have fewer trials than others. Is the file cut off?")


@command
@argument("run", type=options.path, help="A run file; for verl, a pool.")
@option("--format", metavar="NAME", help="jsonl, csv or thinkingbox; chat or verl.  [default: jsonl]")
@options.out("FILE", "In place of standard output.")
@options.moved_suite
def export(run: Path, format: str | None, out: Path | None, suite: Path | None) -> None:
    """Write a run's trials for other tools, or as data for training."""
    from statebox.runs.wording import count

    if isinstance(stream := results(), io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    with redirect_stdout(stream):
        if format and format.lower() in ("chat", "verl"):
            written = count(statebox.export_training(run, out, format=format, suite=suite), "line")
        elif suite:
            raise InputError("--suite is used only with --format chat or verl.")
        else:
            written = count(statebox.export(run, out, format=format), "trial")
    stream.flush()
    if out:
        tell(f"Wrote {written} to {out}.")
