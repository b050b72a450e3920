"""The parts of a report that say what went wrong, in words."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from statebox.reporting import words
from statebox.reporting.failures import Cause, Share
from statebox.reporting.figures import Report, task_result
from statebox.reporting.layout import SCREEN_ROWS, Line, Table, more, one_line
from statebox.reporting.results import Results, error_of
from statebox.reporting.words import count, percent, spaced
from statebox.runs.rows import has_error

_MESSAGE_LENGTH = 240


def place(cause: Cause) -> str:
    return ".".join(filter(None, (cause.table, cause.column)))


def why_it_fails(report: Report, limit: int | None) -> Iterator[Line | Table]:
    failures = report.failures
    if not failures or not failures.causes:
        return
    rows = [
        [f"{cause.trials:,}", f"{cause.tasks:,}", spaced(cause.kind), place(cause), cause.tool or ""]
        for cause in failures.causes[:limit]
    ]
    yield Table(["trials", "tasks", "finding", "where", "tool"], rows, "rrlll")
    yield from more(len(failures.causes) - len(rows))
    first = failures.causes[0].example
    yield Line(f"Fix first: {words.clip(first.message, _MESSAGE_LENGTH)}", "bad")
    yield Line(f"See it: {words.show_command(report.run, first.task, first.repeat)}", "quiet")
    if failures.silent.trials:
        share = "" if failures.silent.share is None else f" ({percent(failures.silent.share, 0)})"
        kinds = _shares(failures.silent_kinds)
        yield Line(
            f"Silent: {failures.silent.trials:,} of {count(report.failed, 'failure')}{share} looked like "
            f"success{': ' if kinds else ''}{kinds}."
        )
    yield Line(f"Signatures: {_shares(failures.signatures)}.")


def faults(report: Report, limit: int | None) -> Iterator[Line | Table]:
    if not (found := report.faults):
        return
    outcomes = {"no fault": found.not_hit, "any fault": found.hit, **found.by_kind}
    rows = [[spaced(k), f"{o.trials:,}", f"{o.passed:,}", percent(o.pass_rate)] for k, o in outcomes.items()]
    yield Table(["trials that met", "trials", "passed", "rate"], rows, "lrrr")
    yield Line(
        "Long trials meet more faults. For the drop itself, `statebox compare` with a clean run.", "quiet"
    )
    writes = found.duplicate_writes
    yield Line(f"{count(len(writes), 'duplicate write')} followed a lost reply.", "bad" if writes else "good")
    if writes:
        times = Counter(write.tool for write in writes)
        first = {write.tool: write for write in reversed(writes)}
        rows = [
            [
                f"{n:,}",
                tool,
                ", ".join(first[tool].tables),
                f"{first[tool].task}, repeat {first[tool].repeat}",
            ]
            for tool, n in times.most_common(limit)
        ]
        yield Table(["times", "tool", "tables", "first in"], rows, "rlll")
        yield from more(len(times) - len(rows))


def weakest_tasks(report: Report, limit: int | None) -> Iterator[Line | Table]:
    rates = {id: t.passed / (t.passed + t.failed) for id, t in report.by_task.items() if t.failed}
    if not rates or not report.complete:
        return
    rows = []
    for id in sorted(rates, key=rates.__getitem__)[:limit]:
        task = report.by_task[id]
        rows.append([f"{task.passed} of {task.passed + task.failed}", id])
    yield Table(["passed, then stopped" if report.stop_early else "passed", "task"], rows, "rl")
    yield from more(len(rates) - len(rows))


def conduct(report: Report, limit: int | None) -> Iterator[Line]:
    if report.stops:
        yield Line(f"Stop reasons: {words.counts({spaced(stop): n for stop, n in report.stops.items()})}.")
    user = report.players.get("user")
    if set(report.stops or ()) == {"turn_limit"} and user and not user.scripted:
        advice = "If it cannot play a customer, run with --user-model NAME or `scripted`, and a new --out."
        yield Line(f"The user's model, {user.name}, never ended a conversation. {advice}", "warn")
    if report.user_spoilt:
        ways = words.counts({words.FLAGS[flag]: n for flag, n in report.user_flags.items()})
        yield Line(f"The simulated user spoilt {count(report.user_spoilt, 'trial')}: {ways}.", "warn")
    if crashes := report.tool_crashes:
        tools = words.counts(dict(islice(crashes.items(), limit)))
        yield Line(f"{count(sum(crashes.values()), 'tool crash')}: {tools}.", "warn")


def errors(report: Report, limit: int | None) -> Iterator[Line]:
    shown = list(islice(report.error_messages.items(), limit))
    for message, times in shown:
        yield Line(f"{count(times, 'error')}: {words.clip(message, _MESSAGE_LENGTH)}", "warn")
    yield from more(len(report.error_messages) - len(shown))


def task_problem(results: Results, task: str) -> str:
    """Why one task is not dependable, for a test report."""
    result, trials = task_result(results, task), results.by_task[task]
    others = {"failed": result.failed, "with an error": result.errors, "not run": result.missing}
    lines = [", ".join([f"{result.passed} passed", *(f"{n} {what}" for what, n in others.items() if n)])]
    reasons: defaultdict[str, list[int]] = defaultdict(list)
    for trial in trials:
        found = [f"{spaced(finding.kind)}: {finding.message}" for finding in trial.findings]
        for reason in dict.fromkeys([f"error: {error_of(trial)}"] if has_error(trial) else found):
            reasons[words.clip(one_line(reason), _MESSAGE_LENGTH)].append(trial.repeat)
    commonest = sorted(reasons.items(), key=lambda item: -len(item[1]))[:SCREEN_ROWS]
    lines += [
        f"{count(len(repeats), 'trial')}, first in repeat {repeats[0]}: {why}" for why, repeats in commonest
    ]
    if trials:
        lines.append(f"See it: {words.show_command(results.file.path, task)}")
    return "\n".join(lines)


def _shares(shares: Mapping[Any, Share]) -> str:
    ranked = sorted(shares.items(), key=lambda item: -item[1].trials)
    return ", ".join(
        f"{spaced(name)} {f'{part.trials:,}' if part.share is None else percent(part.share, 0)}"
        for name, part in ranked
        if part.trials
    )
