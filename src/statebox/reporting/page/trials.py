"""Trials as the page draws them, compressed in small batches that it opens only when asked."""

import zlib
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, Any

import msgspec

from statebox.episode.trial import Trial
from statebox.grading.verdict import Finding
from statebox.reporting import words
from statebox.reporting.results import Results, error_of, standing
from statebox.reporting.show import disagreement
from statebox.reporting.transcript import Blame, Exchange, Speech, cells_of, entries_of
from statebox.runs.rows import has_error
from statebox.state.change import Change
from statebox.terminal import printable

Address = tuple[int, str, int]
"""A run's position, a task and a repeat."""
TEXT_LENGTH = 4000
ROWS_PER_CALL = 50
FINDINGS = 50
_BATCH = 20


def write_batches(runs: Sequence[Results], budget: int, out: IO[str]) -> dict[Address, int]:
    """Write the most telling trials that fit in `budget` bytes. Returns the batch that holds each."""
    homes: dict[Address, int] = {}
    for number, batch in enumerate(_batches(runs)):
        loaded = {(run, task, repeat): runs[run].file.trial(task, repeat) for run, task, repeat in batch}
        views = {
            f"{run}/{repeat}": _view(trial, runs[run].info.ignored_tables)
            for (run, _, repeat), trial in loaded.items()
            if trial
        }
        packed = b64encode(zlib.compress(msgspec.json.encode(views))).decode()
        element = f'<script type="text/plain" id="batch-{number}">{packed}</script>\n'
        budget -= len(element)
        if budget < 0:
            break
        out.write(element)
        homes.update((address, number) for address, trial in loaded.items() if trial)
    return homes


def _batches(runs: Sequence[Results]) -> Iterator[list[Address]]:
    """First one trial of each verdict for each task, then the other failures, then the other passes."""
    tiers: list[dict[str, list[Address]]] = [{}, {}, {}]
    for run, results in enumerate(runs):
        for task, trials in results.by_task.items():
            seen: Counter[str] = Counter()
            for trial in trials:
                verdict = standing(trial)
                seen[verdict] += 1
                dull = verdict == "pass" and trial.official != "fail"
                tier = 0 if seen[verdict] == 1 else 2 if dull else 1
                tiers[tier].setdefault(task, []).append((run, task, trial.repeat))
    for by_task in tiers:
        for addresses in by_task.values():
            for start in range(0, len(addresses), _BATCH):
                yield addresses[start : start + _BATCH]


def _view(trial: Trial, ignored: Sequence[str]) -> dict[str, Any]:
    facts = [f"stopped: {words.spaced(trial.stop)}"] if trial.stop else []
    facts += [f"official verdict: {trial.official}"] if trial.official else []
    facts += [words.seconds(trial.seconds)] if trial.seconds is not None else []
    notices = [f"Error, not counted against the agent: {error_of(trial)}"] if has_error(trial) else []
    notices += filter(None, [disagreement(trial)])
    notices += [f"The simulated user spoilt this trial: it {words.FLAGS[flag]}." for flag in trial.flags]
    if len(trial.findings) > FINDINGS:
        notices.append(f"These are the first {FINDINGS} of {len(trial.findings):,} findings.")
    if not trial.journal:
        facts.append("no journal" if trial.journal is None else "no row changed")
    return {
        "facts": facts,
        "notices": [_text(notice) for notice in notices],
        "findings": [_finding(finding) for finding in trial.findings[:FINDINGS]],
        "entries": [
            {"speaker": entry.speaker, "text": _text(entry.text)}
            if isinstance(entry, Speech)
            else _exchange(*entry.without(ignored))
            for entry in entries_of(trial)
        ],
    }


def _finding(finding: Finding) -> dict[str, Any]:
    view = {"kind": words.spaced(finding.kind), "message": _text(finding.message), "call": finding.call}
    if words.compares_values(finding):
        return view | {"expected": _value(finding.expected), "actual": _value(finding.actual)}
    return view


def _exchange(step: Exchange, ignored: str) -> dict[str, Any]:
    rows = step.rows(ROWS_PER_CALL)
    record = step.record
    labels = ["by the user"] if record.by_user else []
    labels += [record.status] if record.status != "ok" else []
    labels += [f"injected {words.spaced(record.fault)}"] if record.fault else []
    return {
        "number": step.number,
        "name": _text(record.name),
        "arguments": _text(step.call.arguments),
        "result": "not run" if step.result is None else _text(step.result),
        "labels": labels,
        "guilt": step.guilt,
        "changes": [_change(*row) for row in rows],
        "moreChanges": len(step.changes) - len(rows),
        "ignored": _text(ignored),
    }


def _change(change: Change, blame: Blame) -> dict[str, Any]:
    action = change.action
    cells = []
    for column, before, after in cells_of(change):
        cell: dict[str, Any] = {"column": column, "value": _value(before if action == "delete" else after)}
        if action == "update":
            cell["before"] = _value(before)
        if finding := blame.get(column):
            cell["wrong"] = True
            if words.compares_values(finding):
                cell["expected"] = _value(finding.expected)
        cells.append(cell)
    return {
        "action": action,
        "row": _text(words.row_name(change.table, change.key)),
        "guilt": words.spaced(blame[None].kind) if None in blame else None,
        "cells": cells,
    }


def _text(text: str) -> str:
    return printable(words.clip(text, TEXT_LENGTH))


def _value(cell: Any) -> str:
    return _text(words.value(cell))
