"""A trial's messages in reading order, with each call beside its result and its changes."""

from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from statebox.episode.trial import Trial
from statebox.grading.trace import CallRecord
from statebox.grading.verdict import Finding
from statebox.models.chat import ToolCall
from statebox.reporting.words import count, spaced
from statebox.runs.conversation import answered_calls
from statebox.state.change import Change

Blame = dict[str | None, Finding]
"""A row's findings by column. One on the whole row is under None."""


class Speech(Struct, frozen=True):
    speaker: Literal["system", "user", "agent"]
    text: str


class Exchange(Struct, frozen=True):
    number: int | None
    """None for a call in the saved history, and for one that never ran."""
    record: CallRecord
    call: ToolCall
    result: str | None
    changes: list[Change]
    findings: list[Finding]
    """Those that blame this call."""

    @property
    def guilt(self) -> list[str]:
        return list(dict.fromkeys(spaced(finding.kind) for finding in self.findings))

    def without(self, ignored: Collection[str]) -> tuple["Exchange", str]:
        """This less its rows in ignored tables, and those in words. A rule may still blame such a table."""
        folded = set(ignored) - {finding.table for finding in self.findings}
        rows = Counter(change.table for change in self.changes if change.table in folded)
        told = ", ".join(f"{count(number, 'row')} of {table}" for table, number in rows.items())
        kept = [change for change in self.changes if change.table not in folded]
        return replace(self, changes=kept), told and f"ignored: {told}"

    def rows(self, limit: int) -> list[tuple[Change, Blame]]:
        """Up to `limit` changes, each with its faults. Where some are left out, the faulty ones lead."""
        blame: defaultdict[tuple[str | None, str], Blame] = defaultdict(dict)
        for finding in self.findings:
            blame[finding.table, repr(finding.key)][finding.column] = finding
        rows = [(change, blame[change.table, repr(change.key)]) for change in self.changes]
        return rows if len(rows) <= limit else sorted(rows, key=lambda row: not row[1])[:limit]


def entries_of(trial: Trial) -> list[Speech | Exchange]:
    changes: defaultdict[int, list[Change]] = defaultdict(list)
    for change in trial.journal or ():
        changes[change.call].append(change)
    findings: defaultdict[int | None, list[Finding]] = defaultdict(list)
    for finding in trial.findings:
        findings[finding.call].append(finding)
    # Results from a saved history come first and have no record.
    number = min(len(trial.calls) - sum(message.role == "tool" for message in trial.messages), 0)
    answered = [call for call, _ in answered_calls(trial.messages)]
    ran, upcoming = set(map(id, answered)), iter(answered)
    entries: list[Speech | Exchange] = []
    for message in trial.messages:
        if message.role == "tool":
            number += 1
            call = next(upcoming)
            record = trial.calls[number - 1] if number > 0 else CallRecord(call.name)
            shown = number if number > 0 else None
            entries.append(Exchange(shown, record, call, message.content, changes[number], findings[number]))
            continue
        if message.content.strip():
            entries.append(Speech("agent" if message.role == "assistant" else message.role, message.content))
        entries += [
            Exchange(None, CallRecord(c.name), c, None, [], []) for c in message.calls if id(c) not in ran
        ]
    return entries


def cells_of(change: Change) -> list[tuple[str, Any, Any]]:
    """(column, before, after) for each cell that an update changed, or for all of a new or deleted row."""
    before, after = change.before or {}, change.after or {}
    cells = [(column, before.get(column), after.get(column)) for column in {**before, **after}]
    return [cell for cell in cells if cell[1] != cell[2]] if change.action == "update" else cells
