"""Commands that read runs: report, show and compare."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import RenderableType

    from statebox.reporting.layout import Section

commands = typer.Typer()

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Everything = Annotated[bool, typer.Option("--all", help="Print whole lists, not only their tops.")]
Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page that needs no other file.")]
Markdown = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a Markdown summary.")]
Shared = Annotated[
    bool, typer.Option("--shared", help="Compare runs on different suites, on the task ids that all have.")
]


@commands.command()
def report(
    run: Run,
    as_json: AsJson = False,
    everything: Everything = False,
    html: Html = None,
    markdown: Markdown = None,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Write JUnit XML.")] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(metavar="CONDITION", help="Exit 1 unless it holds, as in 'pass^5>=0.8'. Repeatable."),
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="RUN", help="Exit 1 on a regression against this run.")
    ] = None,
    shared: Shared = False,
) -> None:
    """Say how dependable an agent is, why it fails and what it costs."""
    from statebox.reporting.report import report
    from statebox.reporting.summary import summary

    found = report(
        run,
        require=require or (),
        baseline=baseline,
        shared=shared,
        html=html,
        junit=junit,
        markdown=markdown,
    )
    answer(found, summary(found, None) if everything else summary(found), as_json, found.exit_code)


@commands.command()
def compare(
    runs: Annotated[list[Path], typer.Argument(metavar="BASELINE RUN...", help="Run files.")],
    shared: Shared = False,
    as_json: AsJson = False,
    everything: Everything = False,
    html: Html = None,
    markdown: Markdown = None,
) -> None:
    """Rank runs, and pair each by task with the first."""
    from statebox.reporting.compare import compare
    from statebox.reporting.comparison_text import comparison_summary

    found = compare(*runs, shared=shared, html=html, markdown=markdown)
    sections = comparison_summary(found, None) if everything else comparison_summary(found)
    answer(found, sections, as_json, 0 if found.complete else 3)


@commands.command()
def show(
    run: Run,
    task: Annotated[str | None, typer.Argument(help="A task's id, or a part that no other has.")] = None,
    repeat: Annotated[int | None, typer.Argument(help="Counted from 1.")] = None,
    disputed: Annotated[
        bool, typer.Option("--disputed", help="Choose a trial that the benchmark grades otherwise.")
    ] = False,
    full: Annotated[bool, typer.Option("--full", help="Show system prompts, and shorten nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show one trial, by default the first failure, beside its changes and findings."""
    from statebox.reporting import words
    from statebox.reporting.show import show
    from statebox.reporting.trial_text import trial_text

    trial = show(run, task, repeat, disputed=disputed)
    if as_json:
        typer.echo(words.as_json(trial))
    else:
        _print(trial_text(trial, _width(), full))


def print_report(path: Path) -> None:
    """Print a run's report, and exit with 3 if the run is incomplete."""
    report(path)


def answer(data: object, sections: "list[Section]", as_json: bool, exit_code: int) -> None:
    from statebox.reporting import layout, words

    if as_json:
        typer.echo(words.as_json(data))
    else:
        _print(layout.renderable(sections))
    if exit_code:
        raise typer.Exit(exit_code)


def _width() -> int:
    from statebox.reporting.layout import TEXT_WIDTH

    return min(shutil.get_terminal_size().columns, 160) if sys.stdout.isatty() else TEXT_WIDTH


def _print(content: "RenderableType") -> None:
    from statebox.reporting.layout import render

    typer.echo(render(content, _width(), colour=sys.stdout.isatty() and not os.environ.get("NO_COLOR")))
