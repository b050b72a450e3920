"""Commands that read runs: report, show and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import argument, option

import statebox
from statebox.cli import options
from statebox.cli.command import command, end
from statebox.cli.options import path
from statebox.cli.output import answer, answer_in_sections, draw, width

if TYPE_CHECKING:
    from statebox.reporting.figures import Report

_markdown = option("--markdown", type=path, metavar="FILE", help="Write a Markdown summary.")
_shared = option("--shared", is_flag=True, help="Compare runs on different suites, on their common task ids.")


@command
@options.run
@options.as_json
@options.everything
@options.html
@_markdown
@option("--junit", type=path, metavar="FILE", help="Write JUnit XML.")
@options.repeatable("--require", metavar="CONDITION", help="Exit 1 unless it holds, as in 'pass^5>=0.8'.")
@option("--baseline", type=path, metavar="RUN", help="Exit 1 on a regression against this run.")
@_shared
def report(as_json: bool, everything: bool, **given: Any) -> None:
    """Say how dependable an agent is, why it fails and what it costs."""
    found = statebox.report(**given)
    print_report(found, as_json, everything)
    end(found.exit_code)


@command
@options.run
@argument("task", required=False, help="A task's id, or a part that no other has.")
@argument("repeat", type=int, required=False, help="Counted from 1.")
@option("--disputed", is_flag=True, help="Choose a trial that the benchmark grades otherwise.")
@option("--full", is_flag=True, help="Show system prompts, and shorten nothing.")
@options.as_json
def show(full: bool, as_json: bool, **given: Any) -> None:
    """Show one trial, by default the first failure, beside its changes and findings."""
    from statebox.reporting.trial_text import trial_text

    trial = statebox.show(**given)
    if as_json:
        answer(trial, as_json)
    else:
        draw(trial_text(trial, width(), full))


@command
@argument("runs", type=path, nargs=-1, required=True, help="Run files. The first is the baseline.")
@options.as_json
@options.everything
@options.html
@_markdown
@_shared
def compare(runs: tuple[Path, ...], as_json: bool, everything: bool, **given: Any) -> None:
    """Rank runs, and pair each by task with the first."""
    from statebox.reporting.comparison_text import comparison_summary

    found = statebox.compare(*runs, **given)
    sections = comparison_summary(found, None) if everything else comparison_summary(found)
    answer_in_sections(found, sections, as_json)
    end(0 if found.complete else 3)


def print_report(found: "Report", as_json: bool = False, everything: bool = False) -> None:
    from statebox.reporting.summary import summary

    answer_in_sections(found, summary(found, None) if everything else summary(found), as_json)
