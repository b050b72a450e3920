"""Whether the verdict on an attack or a variation shows a fault in the task."""

from collections.abc import Iterator

from statebox.checking.attacks import Attempt
from statebox.checking.baseline import Baseline
from statebox.episode.trial import Trial
from statebox.grading.values import meets, same
from statebox.grading.verdict import Finding
from statebox.tasks.outcome import Insert, Update


def wrongly_passed(base: Baseline, attempt: Attempt, trial: Trial) -> tuple[str, str] | None:
    """For an attack that passed: what the task leaves loose, and the fix. None if the pass is fair."""
    departures = base.departures(trial)
    loose = [finding for finding in departures if _is_unnamed(base, finding, trial)]
    if len(loose) < len(departures):
        # The author allowed the rest. What merely follows from it, as tax from an amount, is allowed too.
        loose = [finding for finding in loose if same(finding.actual, attempt.value)]
    for finding in loose:
        cell = f"{finding.table}.{finding.column}"
        return cell, f"`expect` does not name {cell}. Give it a value, or {{any: true}} if any will do."
    for finding in departures:
        if finding.kind == "reverted" and not _is_named(base, finding):
            return f"{finding.table} undone", f"{finding.message}."
    return None


def wrongly_failed(base: Baseline, attempt: Attempt, trial: Trial) -> str | None:
    """For a variation that failed: the cause and its fix. None if the failure is fair."""
    if any(finding.kind == "rule" for finding in trial.findings):
        return None  # The author forbade this order.
    cause = trial.findings[0].message
    if attempt.how == "look_up":
        return f"{cause}. If look-ups write there, add it to `ignore`."
    departures = base.departures(trial)
    blanked = base.key_blanker([*base.journal, *(trial.journal or [])])
    if departures and all(
        f.kind == "wrong_value" and blanked(f.actual) == blanked(f.expected) for f in departures
    ):
        return f"{cause}. That text quotes a generated key: add its column to `ignore`."
    if attempt.how == "numbering":
        return f"{cause}. If a tool numbers these rows, add that column to `generated`."
    if not departures:
        return f"{cause}. If that is a generated key, name its row with `as` and use {{ref: name}}."
    return None


def _is_unnamed(base: Baseline, finding: Finding, trial: Trial) -> bool:
    """Whether the cell is in a new row whose expected insert leaves its column out."""
    if finding.kind != "wrong_value":
        return False
    return any(finding.column not in insert.values for insert in _inserts_met(base, finding, trial))


def _inserts_met(base: Baseline, finding: Finding, trial: Trial) -> Iterator[Insert]:
    lens = base.lens
    for row in lens.histories(trial.journal or []):
        if row.after and row.inserted and (row.table, row.key) == (finding.table, finding.key):
            for item in base.expected:
                if isinstance(item, Insert) and item.table == row.table:
                    cells = [(c, m) for c, m in item.values.items() if lens.graded(row.table, c)]
                    if all(meets(row.after.get(c), m, lens.leeway(row.table, c)) for c, m in cells):
                        yield item


def _is_named(base: Baseline, finding: Finding) -> bool:
    return any(
        isinstance(item, Update)
        and (item.table, item.key) == (finding.table, finding.key)
        and finding.column in (None, *item.values)
        for item in base.expected
    )
