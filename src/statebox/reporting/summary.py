"""A report in words: the answer, the reason and the price."""

from collections.abc import Iterator, Mapping

from statebox.reporting import words
from statebox.reporting.comparison_text import differences
from statebox.reporting.diagnosis import conduct, errors, faults, weakest_tasks, why_it_fails
from statebox.reporting.estimates import proven_rate
from statebox.reporting.figures import Group, Report
from statebox.reporting.gate import gate_section
from statebox.reporting.layout import SCREEN_ROWS, Line, Section, Table, Tone, more
from statebox.reporting.refinement import refined_lines
from statebox.reporting.scores import Scores
from statebox.reporting.words import count, dollars, estimate, percent

WEAKEST_TASKS = "Least dependable tasks"
_OUTCOMES: dict[bool | None, tuple[str, Tone]] = {
    True: ("Met", "good"),
    False: ("NOT MET", "bad"),
    None: ("Undecided", "warn"),
}


def summary(report: Report, rows: int | None = SCREEN_ROWS) -> list[Section]:
    """Every section that has something to say. Lists are cut to `rows`; None keeps all."""
    head = [Line(f"{report.suite}: {words.cast(report.players)}", "strong"), Line(progress(report))]
    return [
        Section("", head),
        Section("", [*answer(report), *curves(report), *caveats(report)]),
        *details(report, rows),
        *requirements(report, rows),
    ]


def details(report: Report, rows: int | None) -> list[Section]:
    # Tags are many, and the top of their list is there to point at trouble.
    tags = {name: g for name, g in report.by_tag.items() if rows is None or g.dependable != g.tasks}
    groups = [
        Section("By domain", list(_groups(report, report.by_domain, rows and 2 * rows))),
        Section("By tag", list(_groups(report, tags, rows))),
    ]
    # A screen has room for the weakest groups or the weakest tasks, not for both.
    crowded = rows is not None and any(group.parts for group in groups)
    sections = [
        Section("Errors, not counted against the agent", list(errors(report, rows))),
        Section("Why it fails", list(why_it_fails(report, rows))),
        Section("The benchmark's own verdict", list(_official(report))),
        Section("Injected faults", list(faults(report, rows))),
        Section("The write gate", list(gate_section(report.gate))),
        Section("Quality floor", list(refined_lines(report.refined))),
        *groups,
        Section(WEAKEST_TASKS, [] if crowded else list(weakest_tasks(report, rows))),
        Section("Price", list(_price(report))),
        Section("How trials went", [*_latency(report), *conduct(report, rows)]),
    ]
    return [section for section in sections if section.parts]


def requirements(report: Report, rows: int | None) -> Iterator[Section]:
    if report.comparison:
        yield from differences(report.comparison, rows)
    lines = []
    for check in report.checks:
        outcome, tone = _OUTCOMES[check.met]
        lines.append(Line(f"{outcome}: {check.requirement}; {check.detail}", tone))
    if lines:
        yield Section("Requirements", lines)


def progress(report: Report) -> str:
    uneven = report.complete and not report.stop_early and report.trials != report.tasks * report.repeats
    parts = [f"{report.passed:,} passed", f"{report.failed:,} failed"]
    parts += [count(report.errors, "error")] if report.errors else []
    parts += [f"{report.missing:,} not run"] if report.missing else []
    parts += [f"{report.skipped:,} skipped"] if report.skipped else []
    plan = f"{count(report.tasks, 'task')} x {'at least ' if uneven else ''}{count(report.repeats, 'repeat')}"
    source = f" Imported from {report.imported_from}." if report.imported_from else ""
    return f"{plan}: {', '.join(parts)}.{source}"


def answer(report: Report) -> Iterator[Line]:
    if report.dependable is None:
        remedy = "" if report.imported_from else " If it has stopped, repeat its `statebox run` command."
        yield Line(f"INCOMPLETE: this run has no score, since some trials have no verdict.{remedy}", "warn")
        return
    text = f"Dependable: {report.dependable:,} of {count(report.tasks, 'task')} passed every time."
    if report.solved is not None and report.repeats > 1:
        text += f" {report.solved:,} passed at least once."
        text += f" Retention {percent(report.retention, 0)}." if report.retention is not None else ""
    yield Line(text, "good" if report.dependable == report.tasks else "bad")


def curves(report: Report) -> Iterator[Table]:
    if not report.pass_all:
        return
    last = report.repeats
    steps = [k for k in report.pass_all if k in (1, last) or last <= 4 or k in _steps(last)]
    rows = list(_curve_rows(report, steps, ""))
    if report.official and not report.imported_from:
        rows += _curve_rows(report.official, steps, "official ")
    yield Table(["(95% interval)", *(f"k={k}" for k in steps)], rows, "l" + "r" * len(steps))


def caveats(report: Report) -> Iterator[Line]:
    if report.complete and report.stop_early:
        yield Line(
            "Each task stopped at its first failure. That would bias pass@k, pass^k for smaller k, "
            "retention and unit costs, so they are withheld.",
            "warn",
        )
    if report.dependable:
        n = report.repeats
        yield Line(
            f"{n} of {n} shows a pass rate of at least {int(proven_rate(n) * 100)}% (95% confidence), "
            "not that a task never fails.",
            "quiet",
        )


def _steps(last: int) -> tuple[int, int]:
    return (2, 3) if last <= 6 else (max(last // 4, 2), last // 2)


def _curve_rows(scores: Scores, steps: list[int], prefix: str) -> Iterator[list[str]]:
    for name, meaning, values, intervals in (
        ("pass^k", " all k", scores.pass_all, scores.pass_all_interval),
        ("pass@k", " any of k", scores.pass_at, scores.pass_at_interval),
    ):
        # At one repeat the two are the same figure.
        if values and (name == "pass^k" or steps != [1]):
            title = prefix + name if prefix else f"{name},{meaning}"
            yield [title, *(estimate(values, intervals, k) for k in steps)]


def _official(report: Report) -> Iterator[Line]:
    if (official := report.official) and not report.imported_from:
        if official.dependable is not None:
            yield Line(f"By its own rules, {official.dependable:,} of {official.tasks:,} are dependable.")
        elif report.complete:
            reason = f"it has no verdict on {count(official.ungraded, 'trial')}"
            yield Line(
                f"No official score: {reason if official.ungraded else 'tasks stopped early'}.", "warn"
            )
        if official.disagreements:
            yield Line(
                f"The verdicts differ on {count(official.disagreements, 'trial')}: only the benchmark passes "
                f"{official.only_official_passes:,}, and only statebox passes {official.only_we_pass:,}. "
                f"See why: {words.command('show', report.run, '--disputed')}",
                "warn",
            )
        else:
            yield Line("The two verdicts agree wherever both were given.")
    if protocol := report.protocol:
        source = protocol.benchmark + (f" at {protocol.commit[:7]}" if protocol.commit else "")
        if protocol.followed:
            yield Line(f"This run followed the official protocol ({source}).", "good")
        else:
            yield Line(f"This run departs from the official protocol ({source}):", "warn")
            yield from (Line(f"- {departure}") for departure in protocol.departures)


def _groups(report: Report, groups: Mapping[str, Group], limit: int | None) -> Iterator[Line | Table]:
    ranked = sorted(
        ((name, group) for name, group in groups.items() if group.tasks < report.tasks),
        key=lambda item: (item[1].dependable or 0) / item[1].tasks,
    )
    if not ranked or not report.complete:
        return
    last = report.repeats
    rows = [
        [
            name,
            f"{group.dependable:,} of {group.tasks:,}",
            estimate(group.pass_at, group.pass_at_interval, 1),
            estimate(group.pass_all, group.pass_all_interval, last),
            dollars(group.cost_per_success),
        ]
        for name, group in ranked[:limit]
    ]
    table = Table(["", "dependable", "pass@1", f"pass^{last}", "per success"], rows, "lrrrr")
    table = table.without("pass@1") if last == 1 else table
    yield table if report.cost else table.without("per success")
    yield from more(len(ranked) - len(rows))


def _latency(report: Report) -> Iterator[Line]:
    if latency := report.latency:
        yield Line(
            f"Half end within {words.seconds(latency.median)}, 95% within {words.seconds(latency.p95)}."
        )


def _price(report: Report) -> Iterator[Line | Table]:
    used = {role: usage for role, usage in report.usage.items() if usage.requests or usage.cost}
    if report.cost is None:
        text = "Cost unknown: a price or a token count is missing."
    elif not used and not report.cost:
        text = "$0.00: no model was called."
    else:
        parts = [f"{dollars(report.cost)} {'in all' if report.complete else 'so far'}"]
        if report.cost_per_success is not None:
            parts.append(f"{dollars(report.cost_per_success)} per success")
        if report.cost_per_dependable is not None:
            parts.append(f"{dollars(report.cost_per_dependable)} per dependable task")
        if report.retried_cost:
            parts.append(f"{dollars(report.retried_cost)} on attempts that were run again")
        text = ", ".join(parts) + "."
    yield Line(text)
    if used:
        rows = []
        for role, u in used.items():
            numbers = u.requests, u.input_tokens, u.cached_tokens, u.output_tokens, u.reasoning_tokens
            rows.append([role, dollars(u.cost), *(words.ABSENT if n is None else f"{n:,}" for n in numbers)])
        yield Table(["", "cost", "requests", "tokens in", "cached", "out", "reasoning"], rows, "lrrrrrr")
