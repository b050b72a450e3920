"""One trial, laid out for a terminal."""

import sys
from collections.abc import Iterator

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from statebox.grading.verdict import Finding
from statebox.reporting import words
from statebox.reporting.layout import Tone, one_line, styled
from statebox.reporting.show import ShownTrial
from statebox.reporting.transcript import Exchange, action_of, cells_of, entries_of
from statebox.reporting.words import clip, spaced, value
from statebox.state.change import Change

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "error": "warn"}
_TWO_COLUMNS_FROM = 80
_ROWS_PER_CALL = 20
_RESULT_LENGTH = 300
_SPEECH_LENGTH = 2000


def trial_text(trial: ShownTrial, width: int, full: bool = False) -> RenderableType:
    """With `full`, system prompts are shown and nothing is shortened."""
    limit = sys.maxsize if full else _RESULT_LENGTH
    beside = width >= _TWO_COLUMNS_FROM and bool(trial.journal)
    # Speakers have a column of their own, so that no text can pass for another's turn.
    table = Table(box=box.MINIMAL if beside else None, show_edge=False, pad_edge=False, expand=True)
    table.add_column(justify="right", no_wrap=True)
    table.add_column("Conversation", ratio=3, overflow="fold")
    if beside:
        table.add_column("Changes", ratio=2, overflow="fold")
    for entry in entries_of(trial):
        if isinstance(entry, Exchange):
            who, said, changed = _exchange(trial, entry, limit)
            table.add_row(
                who, *((said, changed) if beside else [Text("\n").join(filter(None, (said, changed)))])
            )
        elif full or entry.speaker != "system":
            text = entry.text.strip()
            table.add_row(
                styled(entry.speaker, "strong"), styled(text if full else clip(text, _SPEECH_LENGTH))
            )
    pieces: list[RenderableType] = [*_heading(trial), "", table]
    if not trial.journal:
        note = "This trial has no journal." if trial.journal is None else "No row changed."
        pieces += ["", styled(note, "quiet")]
    if trial.findings:
        pieces += ["", styled("Findings", "strong")]
        pieces += [Padding(_finding(finding, limit), (0, 0, 0, 2)) for finding in trial.findings]
    return Group(*pieces)


def _heading(trial: ShownTrial) -> Iterator[Text]:
    name = styled(one_line(f"{trial.task}, repeat {trial.repeat}:") + " ", "strong")
    yield name + styled(trial.verdict.upper(), _TONES[trial.verdict])
    facts = [words.cast(trial.players)]
    facts += [f"stopped: {spaced(trial.stop)}"] if trial.stop else []
    facts += [f"official verdict: {trial.official}"] if trial.official else []
    yield styled("; ".join(facts), "quiet")
    if trial.error:
        yield styled(f"Error, not counted against the agent: {trial.error}", "warn")
    if trial.disagreement:
        yield styled(trial.disagreement, "warn")
    elif trial.official_reason and trial.official != "pass":
        yield styled(f"The benchmark's reason: {trial.official_reason}", "quiet")
    for number, reply in enumerate(trial.refinements, 1):
        if reply.below_floor:
            why = "claims what the journal does not show" if reply.false_claim else f"scores {reply.score:g}"
            yield styled(f"Reply {number} is below the floor, for a person to take over: it {why}.", "warn")
    for flag in trial.flags:
        yield styled(f"The simulated user spoilt this trial: it {words.FLAGS[flag]}.", "warn")


def _exchange(trial: ShownTrial, step: Exchange, limit: int) -> tuple[Text, Text, Text]:
    record = step.record
    guilt = dict.fromkeys(spaced(f.kind) for f in trial.findings if step.number and f.call == step.number)
    title = f"{'user ' if record.by_user else ''}call{f' {step.number}' if step.number else ''}"
    asked = f"{one_line(record.name)} {clip(one_line(step.call.arguments), limit)}"
    notes: list[str] = [record.status] if record.status in ("error", "crash") else []
    notes += [f"injected {spaced(record.fault)}"] if record.fault else []
    result = "not run" if step.result is None else clip(one_line(step.result), limit)
    answered = "-> " + "".join(f"[{note}] " for note in notes) + result
    said = [styled(asked, "bad" if guilt else "plain"), styled(answered, "warn" if notes else "quiet")]
    shown = step.changes[: max(_ROWS_PER_CALL, limit // _RESULT_LENGTH)]
    changed = [line for change in shown for line in _change(change, limit)]
    if len(shown) < len(step.changes):
        changed.append(styled(f"and {len(step.changes) - len(shown):,} more rows", "quiet"))
    if guilt:
        changed.append(styled(f"!! {', '.join(guilt)}", "bad"))
    return styled(title, "quiet"), Text("\n").join(said), Text("\n").join(changed)


def _change(change: Change, limit: int) -> Iterator[Text]:
    action = action_of(change)
    yield styled(one_line(f"{action} {words.row_name(change.table, change.key)}"), "strong")
    for column, before, after in cells_of(change):
        old, new = clip(value(before), limit), clip(value(after), limit)
        cell = {"insert": new, "delete": old, "update": f"{old} -> {new}"}[action]
        yield styled(f"  {one_line(column)}: {cell}")


def _finding(finding: Finding, limit: int) -> Text:
    by = f" (call {finding.call})" if finding.call else ""
    lines = [Text.assemble(styled(f"{spaced(finding.kind)}{by}: ", "bad"), styled(finding.message))]
    if words.compares_values(finding):
        lines.append(styled(f"  expected  {clip(value(finding.expected), limit)}", "good"))
        lines.append(styled(f"  actual    {clip(value(finding.actual), limit)}", "bad"))
    return Text("\n").join(lines)
