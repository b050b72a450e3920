"""Drafts and log lines as a reviewer reads them, in a terminal or on the page."""

import json
import sys
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from msgspec import Struct

from statebox.gating.drafts import Draft, Event, Step
from statebox.grading.values import shown
from statebox.state.change import Change

_MOST_UNCHANGED = 300


class Cell(Struct, frozen=True):
    column: str
    before: str | None
    after: str | None
    is_changed: bool


def in_full(value: Any) -> str:
    """Never cut short: a reviewer answers for all of it. Text is in quotes, so it cannot pass for more."""
    return f"x'{value.hex()}'" if isinstance(value, bytes) else shown(value, sys.maxsize)


def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M:%S} UTC"


def row_name(change: Change) -> str:
    return f"{change.table}[{', '.join(map(in_full, change.key))}]"


def cells_of(change: Change) -> list[Cell]:
    before, after = change.before, change.after
    cells = []
    for column in after or before or {}:
        was, now = (None if row is None else in_full(row[column]) for row in (before, after))
        cells.append(Cell(column, was, now, was != now))
    return cells


def call_text(name: str, arguments: dict[str, Any]) -> str:
    return (
        f"{name}({', '.join(f'{key}={json.dumps(v, ensure_ascii=False)}' for key, v in arguments.items())})"
    )


def step_text(step: Step) -> str:
    return call_text(step.name, step.played or step.arguments)


def summary(draft: Draft) -> str:
    names = [step.name for step in draft.calls]
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def list_line(draft: Draft) -> str:
    return f"{draft.id}  {draft.status:<9}  {moment(draft.created)}  {draft.by}: {summary(draft)}"


def log_line(event: Event) -> str:
    note = f": {event.note}".replace("\n", " ") if event.note else ""
    return f"{moment(event.at)}  {event.draft or '-'}  {event.event} by {event.by}{note}"


def _cell_lines(cells: list[Cell]) -> Iterator[str]:
    for cell in cells:
        if cell.is_changed:
            yield f"     {cell.column}: {' -> '.join(filter(None, (cell.before, cell.after)))}"
    # A key alone does not tell a reviewer which row it is.
    if rest := ", ".join(f"{cell.column} {cell.after}" for cell in cells if not cell.is_changed):
        yield f"     (unchanged: {rest[:_MOST_UNCHANGED]}{'...' if rest[_MOST_UNCHANGED:] else ''})"


def draft_lines(draft: Draft, events: Sequence[Event]) -> Iterator[str]:
    yield str(draft)
    for number, step in enumerate(draft.calls, 1):
        yield f"\n{number}. {step_text(step)}"
        for change in draft.changes:
            if change.call == number:
                yield f"   {change.action} {row_name(change)}"
                yield from _cell_lines(cells_of(change))
    for delivery in draft.effects:
        state = ": ".join(filter(None, (delivery.state, delivery.error)))
        yield f"\nAfter the commit: {call_text(delivery.effect.name, delivery.effect.arguments)} ({state})"
    yield ""
    yield from map(log_line, events)
