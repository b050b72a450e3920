"""A trial's messages in reading order, with each call beside its result and its changes."""

from collections import defaultdict
from typing import Any, Literal

from msgspec import Struct

from statebox.episode.trial import Trial
from statebox.grading.trace import CallRecord
from statebox.models.chat import ToolCall
from statebox.state.change import Change


class Speech(Struct, frozen=True):
    speaker: Literal["system", "user", "agent"]
    text: str


class Exchange(Struct, frozen=True):
    number: int | None
    """None for a call in the saved history, and for one that never ran."""
    record: CallRecord
    arguments: str
    result: str | None
    changes: list[Change]


def entries_of(trial: Trial) -> list[Speech | Exchange]:
    changes: defaultdict[int, list[Change]] = defaultdict(list)
    for change in trial.journal or ():
        changes[change.call].append(change)
    # Results from a saved history come first and have no record.
    number = min(len(trial.calls) - sum(message.role == "tool" for message in trial.messages), 0)
    entries: list[Speech | Exchange] = []
    waiting: list[ToolCall] = []

    def drop_unanswered() -> None:
        entries.extend(Exchange(None, CallRecord(call.name), call.arguments, None, []) for call in waiting)
        waiting.clear()

    for message in trial.messages:
        if message.role != "tool":
            drop_unanswered()
            if message.content.strip():
                entries.append(
                    Speech("agent" if message.role == "assistant" else message.role, message.content)
                )
            waiting += message.calls
            continue
        number += 1
        index = next((i for i, call in enumerate(waiting) if call.id == message.call_id), 0)
        call = waiting.pop(index) if waiting else ToolCall("", "tool", "")
        record = trial.calls[number - 1] if number > 0 else CallRecord(call.name)
        entries.append(
            Exchange(number if number > 0 else None, record, call.arguments, message.content, changes[number])
        )
    drop_unanswered()
    return entries


def action_of(change: Change) -> Literal["insert", "update", "delete"]:
    return "insert" if change.before is None else "delete" if change.after is None else "update"


def cells_of(change: Change) -> list[tuple[str, Any, Any]]:
    """(column, before, after) for each cell that an update changed, or for all of a new or deleted row."""
    before, after = change.before or {}, change.after or {}
    cells = [(column, before.get(column), after.get(column)) for column in {**before, **after}]
    return [cell for cell in cells if cell[1] != cell[2]] if action_of(change) == "update" else cells
