"""Holding a journal to a world's Python rules."""

import inspect
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from statebox.errors import TrialError
from statebox.grading.verdict import Finding
from statebox.state.change import Change
from statebox.state.database import Database
from statebox.state.live import Walker
from statebox.tasks.modules import describe_failure, place_of
from statebox.tasks.rules import Rule


def rule_findings(rules: Sequence[Rule], start: Walker, journal: Sequence[Change]) -> list[Finding]:
    """Needs no tool and no live trial, so that a stored journal can be graded again. Raises TrialError."""
    if not rules or not journal:
        return []
    return [
        Finding("rule", complaint, change.table, change.key, call=change.call)
        for change, db in start.walk(journal)
        for rule in rules
        if (complaint := _ask(rule, change, db))
    ]


def _ask(rule: Rule, change: Change, db: Database) -> str | None:
    # Copies, so that a rule cannot alter the journal.
    before, after = (None if row is None else dict(row) for row in (change.before, change.after))
    try:
        answer = rule(replace(change, before=before, after=after), db)
    except (Exception, SystemExit) as error:
        failure = describe_failure(error, Path(inspect.getfile(inspect.unwrap(rule))))
        raise TrialError(f"The rule {rule.__name__} raised at call {change.call}: {failure}") from None
    if answer is None or isinstance(answer, str):
        return answer
    if inspect.iscoroutine(answer):
        answer.close()
    raise TrialError(
        f"The rule {rule.__name__} ({place_of(rule)}) returned a {type(answer).__name__}. "
        "A rule is a plain function that returns None, or a text that says what is wrong."
    )
