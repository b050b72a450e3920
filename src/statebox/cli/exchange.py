"""Commands that take results from other programs and give ours to them: import and export."""

import io
import sys
from pathlib import Path
from typing import Annotated

import typer

from statebox.terminal import printable

commands = typer.Typer()


@commands.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A result file, plain or gzipped.")],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="RUN", help="The new run file.")],
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="The agent's name in reports.")] = None,
) -> None:
    """Make a run from the results of ThinkingBox, tau-bench or tau2."""
    from statebox.runs.importing import import_run

    run = import_run(file, out, agent=agent)
    counts = f"{run.trials} trials of {run.tasks} tasks, {run.errors} of them errors"
    typer.echo(printable(f"Imported {counts}, from {run.tool} into {run.path}."))
    if run.uneven:
        typer.echo("Some tasks have fewer trials than others. Is the file cut off?", err=True)


@commands.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run file; for verl, a pool.")],
    format: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="FORMAT", help="jsonl (the default), csv, thinkingbox, chat or verl."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="FILE", help="In place of standard output.")
    ] = None,
    suite: Annotated[
        Path | None, typer.Option(metavar="PATH", help="For chat and verl: the suite, if it has moved.")
    ] = None,
) -> None:
    """Write a run's trials as JSON Lines, CSV or ThinkingBox's results, or write data for training."""
    from statebox.runs.export import export

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    if format and format.lower() in ("chat", "verl"):
        from statebox.training.export_training import export_training

        written = f"{export_training(run, out, format=format, suite=suite)} lines"
    else:
        written = f"{export(run, out, format=format)} trials"
    if out:
        typer.echo(printable(f"Wrote {written} to {out}."), err=True)
