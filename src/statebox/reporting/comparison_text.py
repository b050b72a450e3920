"""A comparison in words."""

from collections.abc import Iterator

from statebox.reporting.comparison import Comparison, Difference, Shift
from statebox.reporting.layout import SCREEN_ROWS, Line, Section, Table
from statebox.reporting.refinement import refined_lines
from statebox.reporting.words import ABSENT, command, count, dollars, estimate

TOO_FEW = (
    "Passes fell, but these runs are so small that chance would explain even the loss of them all. "
    "Play more repeats or tasks, without --stop-early."
)
_VERDICTS = {
    "better": Line("Better.", "good"),
    "worse": Line("Worse: a regression.", "bad"),
    "unclear": Line("No clear difference: the interval includes zero.", "strong"),
    "incomplete": Line("INCOMPLETE: finish both runs to compare them. This is not a regression.", "warn"),
}


def comparison_summary(comparison: Comparison, rows: int | None = SCREEN_ROWS) -> list[Section]:
    title = f"{comparison.suite}: {count(len(comparison.runs), 'run')} on {count(comparison.tasks, 'task')}"
    sections = [Section("", [Line(title, "strong")]), leaderboard(comparison), *differences(comparison, rows)]
    if worse := [
        run for run, d in zip(comparison.runs[1:], comparison.differences, strict=True) if d.regression
    ]:
        check = command("report", worse[0].run, "--baseline", comparison.runs[0].run)
        sections.append(Section("", [Line(f"To fail a CI job on a regression: {check}", "quiet")]))
    return sections


def leaderboard(comparison: Comparison) -> Section:
    k = comparison.k
    runs = sorted(comparison.runs, key=lambda run: run.rank or len(comparison.runs) + 1)
    priced = any(run.cost_per_trial for run in runs)
    header = ["", "run", "dependable", f"pass^{k}", "pass@1", "per success", "per dependable"]
    rows = [
        [
            str(run.rank or ABSENT),
            run.name,
            "incomplete" if run.dependable is None else f"{run.dependable:,}",
            estimate(run.pass_all, run.pass_all_interval, k),
            estimate(run.pass_at, run.pass_at_interval, 1),
            dollars(run.cost_per_success),
            dollars(run.cost_per_dependable),
        ]
        for run in runs
    ]
    table = Table(header, rows, "rlrrrrr")
    table = table.without("pass@1") if k == 1 else table
    parts: list[Line | Table] = [table if priced else table.without("per success", "per dependable")]
    if priced:
        frontier = sorted((run for run in runs if run.on_frontier), key=lambda run: run.cost_per_trial or 0)
        steps = ", ".join(f"{run.name} at {dollars(run.cost_per_trial)}" for run in frontier)
        parts.append(Line(f"Cost frontier, by cost per trial: {steps}."))
    if scripted := [run for run in runs if "user" in run.players and run.players["user"].scripted]:
        which = "every run" if len(scripted) == len(runs) else ", ".join(run.name for run in scripted)
        parts.append(Line(f"The user is scripted in {which}.", "quiet"))
    return Section("Leaderboard, with 95% intervals", parts)


def differences(comparison: Comparison, rows: int | None) -> Iterator[Section]:
    for difference in comparison.differences:
        title = f"{difference.candidate} against {difference.baseline}"
        yield Section(title, list(_difference(difference, comparison.k, rows)))
    for run in comparison.runs:
        if run.refined:
            yield Section(f"Quality floor in {run.name}", list(refined_lines(run.refined)))
    if comparison.notes:
        yield Section("Not like for like", [Line(note, "warn") for note in comparison.notes])


def verdict_line(difference: Difference) -> Line:
    if difference.regression and difference.verdict != "worse":
        where = "some tasks" if difference.collapsed else "these tasks"
        overall = "better" if difference.verdict == "better" else "not clearly worse"
        return Line(f"A regression on {where}, though {overall} on tasks like them in general.", "bad")
    if difference.regression is None and difference.verdict != "incomplete":
        return Line(TOO_FEW, "warn")
    return _VERDICTS[difference.verdict]


def shift_text(difference: Difference, k: int) -> str:
    shifts = {"pass@1": difference.pass_rate, f"pass^{k}": difference.pass_all}
    if k == 1 and difference.pass_rate:
        del shifts["pass^1"]
    return "; ".join(f"{name} {_points(shift)}" for name, shift in shifts.items() if shift)


def _difference(difference: Difference, k: int, limit: int | None) -> Iterator[Line]:
    yield verdict_line(difference)
    if shifts := shift_text(difference, k):
        yield Line(f"In points, with 95% intervals: {shifts}.")
    for title, tasks in (
        ("Fell beyond chance", difference.collapsed),
        ("Stopped being dependable", difference.stopped_being_dependable),
        ("Became dependable", difference.became_dependable),
        ("Coverage lost, never passing now", difference.coverage_lost),
        ("Coverage gained", difference.coverage_gained),
    ):
        if tasks:
            shown = tasks[:limit]
            yield Line(f"{title} ({len(tasks):,}): {', '.join(shown)}{', ...' if shown != tasks else ''}")


def _points(shift: Shift) -> str:
    low, high = shift.interval
    return f"{shift.difference * 100:+z.1f} ({low * 100:+.1f} to {high * 100:+.1f})"
