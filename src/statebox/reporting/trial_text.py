"""One trial, laid out for a terminal."""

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
from statebox.reporting.transcript import Blame, Exchange, cells_of, entries_of
from statebox.reporting.words import clip, spaced, value
from statebox.state.change import Change

_TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "error": "warn"}
_TWO_COLUMNS_FROM = 80
_LIST_LENGTH = 20
_INNOCENT_CELL_LENGTH = 60
_RESULT_LENGTH = 300
_SPEECH_LENGTH = 2000


def trial_text(trial: ShownTrial, width: int, full: bool = False) -> RenderableType:
    """With `full`, system prompts are shown and nothing is shortened."""
    beside = width >= _TWO_COLUMNS_FROM and bool(trial.journal)
    # Speakers have a column of their own, so that no text can pass for another's turn.
    table = Table(box=box.MINIMAL if beside else None, show_edge=False, pad_edge=False, expand=True)
    table.add_column(justify="right", no_wrap=True)
    table.add_column("Conversation", ratio=3, overflow="fold")
    if beside:
        table.add_column("Changes", ratio=2, overflow="fold")
    for entry in entries_of(trial):
        if isinstance(entry, Exchange):
            who, said, changed = _exchange(*entry.without(() if full else trial.ignored_tables), full)
            table.add_row(
                who, *((said, changed) if beside else [Text("\n").join(filter(None, (said, changed)))])
            )
        elif full or entry.speaker != "system":
            table.add_row(
                styled(entry.speaker, "strong"), styled(_cut(entry.text.strip(), full, _SPEECH_LENGTH))
            )
    pieces: list[RenderableType] = [*_heading(trial), "", table]
    if not trial.journal:
        note = "This trial has no journal." if trial.journal is None else "No row changed."
        pieces += ["", styled(note, "quiet")]
    if trial.findings:
        findings = [_finding(finding, full) for finding in trial.findings[: None if full else _LIST_LENGTH]]
        findings += _more(len(trial.findings) - len(findings), "finding")
        pieces += ["", styled("Findings", "strong"), Padding(Group(*findings), (0, 0, 0, 2))]
    return Group(*pieces)


def _cut(text: str, full: bool, length: int = _RESULT_LENGTH) -> str:
    return text if full else clip(text, length)


def _more(left_out: int, noun: str) -> list[Text]:
    return [styled(f"and {words.count(left_out, f'more {noun}')}", "quiet")] if left_out else []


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


def _exchange(step: Exchange, ignored: str, full: bool) -> tuple[Text, Text, Text]:
    record = step.record
    title = f"{'user ' if record.by_user else ''}call{f' {step.number}' if step.number else ''}"
    asked = f"{one_line(_cut(record.name, full))} {one_line(_cut(step.call.arguments, full))}"
    notes: list[str] = [record.status] if record.status in ("error", "crash") else []
    notes += [f"injected {spaced(record.fault)}"] if record.fault else []
    result = "not run" if step.result is None else _cut(one_line(step.result), full)
    answered = "-> " + "".join(f"[{note}] " for note in notes) + result
    said = [
        styled(asked, "bad" if step.findings else "plain"),
        styled(answered, "warn" if notes else "quiet"),
    ]
    rows = step.rows(len(step.changes) if full else _LIST_LENGTH)
    changed = [line for change, blame in rows for line in _change(change, blame, full)]
    changed += _more(len(step.changes) - len(rows), "row")
    changed += [styled(one_line(ignored), "quiet")] if ignored else []
    if step.findings and not any(blame for _, blame in rows):
        said.append(styled(f"!! {', '.join(step.guilt)}", "bad"))
    return styled(title, "quiet"), Text("\n").join(said), Text("\n").join(changed)


def _change(change: Change, blame: Blame, full: bool) -> Iterator[Text]:
    action = change.action
    title = styled(one_line(f"{action} {words.row_name(change.table, change.key)}"), "strong")
    marks = ", ".join(dict.fromkeys(spaced(finding.kind) for finding in blame.values()))
    yield title + styled(f"  !! {marks}", "bad") if blame else title
    length = _RESULT_LENGTH if blame else _INNOCENT_CELL_LENGTH
    for column, before, after in cells_of(change):
        old, new = _cut(value(before), full, length), _cut(value(after), full, length)
        cell = {"insert": new, "delete": old, "update": f"{old} -> {new}"}[action]
        yield styled(
            f"{'!' if column in blame else ' '} {one_line(column)}: {cell}",
            "bad" if column in blame else "plain",
        )


def _finding(finding: Finding, full: bool) -> Text:
    by = f" (call {finding.call})" if finding.call else ""
    lines = [Text.assemble(styled(f"{spaced(finding.kind)}{by}: ", "bad"), styled(finding.message))]
    if words.compares_values(finding):
        lines.append(styled(f"  expected  {_cut(value(finding.expected), full)}", "good"))
        lines.append(styled(f"  actual    {_cut(value(finding.actual), full)}", "bad"))
    return Text("\n").join(lines)
