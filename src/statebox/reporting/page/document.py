"""Put a page together, within its size limit."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from hashlib import sha256
from importlib.resources import files
from tempfile import TemporaryFile
from typing import Any

import msgspec
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template
from msgspec import Struct

from statebox.reporting import summary, words
from statebox.reporting.comparison import Comparison, comparison_of
from statebox.reporting.comparison_text import differences, leaderboard
from statebox.reporting.figures import Report
from statebox.reporting.layout import Line, Section
from statebox.reporting.page import charts
from statebox.reporting.page.grid import grid_of
from statebox.reporting.page.trials import ROWS_PER_CALL, TEXT_LENGTH, write_batches
from statebox.reporting.results import Results
from statebox.terminal import printable

PAGE_BYTES = 25_000_000
_FRAME_BYTES = 200_000
_LIST_ROWS = 10


class Tile(Struct, frozen=True):
    name: str
    figure: str
    note: str


def report_page(report: Report, results: Results) -> Iterator[str]:
    charted = report.comparison or comparison_of([results])
    verdicts = list(summary.requirements(report, _LIST_ROWS))
    # The grid lists the weakest tasks already.
    details = [s for s in summary.details(report, _LIST_ROWS) if s.title != summary.WEAKEST_TASKS]
    return _page(
        [results],
        [words.cast(report.players)],
        charted,
        title=report.suite,
        subtitle=f"{words.cast(report.players)}. {summary.progress(report)}",
        tiles=list(_tiles(report)),
        lead=[Section("", [*summary.answer(report), *summary.caveats(report)])],
        sections=[*verdicts, *details],
        above_grid=len(verdicts) + 1,
    )


def comparison_page(comparison: Comparison, runs: Sequence[Results]) -> Iterator[str]:
    return _page(
        runs,
        [run.name for run in comparison.runs],
        comparison,
        title=comparison.suite,
        subtitle=f"{words.count(len(runs), 'run')} on {words.count(comparison.tasks, 'task')}",
        tiles=[],
        lead=[leaderboard(comparison)],
        sections=list(differences(comparison, _LIST_ROWS)),
        above_grid=len(runs),
    )


def _tiles(report: Report) -> Iterator[Tile]:
    if report.dependable is None:
        return
    last = report.repeats
    yield Tile("Dependable tasks", f"{report.dependable:,} of {report.tasks:,}", "passed every time")
    curves = {
        "pass@1": (report.pass_at, report.pass_at_interval, 1),
        f"pass^{last}": (report.pass_all, report.pass_all_interval, last),
        f"pass@{last}": (report.pass_at, report.pass_at_interval, last),
    }
    for name, (values, intervals, k) in curves.items():
        if values and intervals:
            yield Tile(name, words.percent(values[k]), f"95% interval {words.span(intervals[k])}%")
    if (official := report.official) and official.pass_rate is not None and not report.imported_from:
        yield Tile("Official pass@1", words.percent(official.pass_rate), "by the benchmark's rules")
    if report.failures and report.failures.silent.share is not None:
        yield Tile("Silent failures", words.percent(report.failures.silent.share, 0), "looked like success")
    if report.cost and report.cost_per_dependable:
        each = words.dollars(report.cost_per_dependable)
        yield Tile("Per dependable task", each, f"{words.dollars(report.cost)} in all")
    elif report.cost:
        yield Tile("Cost", words.dollars(report.cost), "in all")


def _page(runs: Sequence[Results], names: Sequence[str], charted: Comparison, **text: Any) -> Iterator[str]:
    """The page in pieces, so that it is never all in memory."""
    assets = files(__package__)
    style = "".join((assets / name).read_text("utf-8") for name in ("page.css", "trial.css"))
    script = "".join((assets / name).read_text("utf-8") for name in ("elements.js", "trial.js", "grid.js"))
    budget = PAGE_BYTES - _FRAME_BYTES - len(_script_json(grid_of(runs, names, {})))
    with TemporaryFile("w+", encoding="ascii") as batches:
        homes = write_batches(runs, budget, batches)
        batches.seek(0)
        yield from template(__package__, "page.html").generate(
            **text,
            style=style,
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
            curves=charts.curves(charted.runs),
            frontier=charts.frontier(charted.runs, charted.k),
            comparison=charted,
            grid=_script_json(grid_of(runs, names, homes)).decode(),
            batches=batches,
            contents=_contents(runs, len(homes)),
        )


def template(package: str, name: str) -> Template:
    """A package's page, which may import the macros of parts.html."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(home, ".") for home in (package, __package__)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = printable
    templates.tests["line"] = lambda part: isinstance(part, Line)
    templates.globals["geometry"] = charts
    return templates.get_template(name)


def _script_json(data: Any) -> bytes:
    """JSON that cannot end the script element which holds it."""
    return msgspec.json.encode(data).replace(b"<", rb"\u003c")


def _contents(runs: Sequence[Results], held: int) -> str:
    trials = sum(len(results.trials) for results in runs)
    cuts = f"Texts are cut at {TEXT_LENGTH:,} characters, and a call's changes at {ROWS_PER_CALL} rows."
    if held == trials:
        return f"This page holds the conversation of every trial. {cuts}"
    return (
        f"To stay under {PAGE_BYTES / 1e6:.0f} MB, this page leaves out the conversations of "
        f"{trials - held:,} of {trials:,} trials, drawn paler. It takes one of each verdict for each task "
        "first, then failures. "
        f"Every trial counts in the figures, and statebox show has them all. {cuts}"
    )
