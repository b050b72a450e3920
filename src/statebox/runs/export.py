"""Write a run's trials for other programs."""

import csv
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import msgspec

from statebox.arguments import StrPath
from statebox.episode.trial import Trial
from statebox.errors import InputError, did_you_mean
from statebox.runs.conversation import answered_calls, arguments_of
from statebox.runs.file import RunFile
from statebox.runs.foreign import thinkingbox
from statebox.runs.info import TaskInfo
from statebox.runs.output import replacing
from statebox.runs.rows import cost_of
from statebox.terminal import printable

_FORMULA_STARTS = tuple("=+-@＝＋－＠")
_LONGEST_CELL = 16_000  # Excel holds 32,767 UTF-16 units.


def export(run: StrPath, out: StrPath | None = None, *, format: str | None = None) -> int:
    """Write the trials to `out`, or to standard output, and return how many there were.

    `format` is "jsonl", "csv" or "thinkingbox". The default is "jsonl", or "csv" if `out` ends so.
    """
    target = None if out is None else Path(out).expanduser()
    format = (format or ("csv" if target and target.suffix.lower() == ".csv" else "jsonl")).lower()
    if format not in _WRITERS:
        raise InputError(f"There is no format {format!r}. {did_you_mean(format, _WRITERS)}")
    with RunFile.read(Path(run).expanduser()) as file:
        if format == "thinkingbox" and file.skipped():
            raise InputError(
                f"{run} stopped tasks at their first failure, which would bias ThinkingBox's figures. "
                "Repeat its command without --stop-early, or export it as jsonl or csv."
            )
        if target is None:
            return _WRITERS[format](file, sys.stdout)
        # Excel reads a CSV file as UTF-8 only if it starts with a byte order mark.
        with replacing(target, "utf-8-sig" if format == "csv" else "utf-8") as stream:
            return _WRITERS[format](file, stream)


def _write_lines(file: RunFile, stream: TextIO, line: Callable[[Trial], bytes]) -> int:
    written = 0
    for trial in file.trials():
        stream.write(f"{line(trial).decode()}\n")
        written += 1
    return written


def _write_jsonl(file: RunFile, stream: TextIO) -> int:
    tasks = {task.id: task for task in file.info.tasks}
    return _write_lines(file, stream, lambda trial: msgspec.json.encode(_whole(trial, tasks[trial.task])))


def _whole(trial: Trial, task: TaskInfo) -> dict[str, Any]:
    """Every field, with `calls` and `reply` as `statebox replay` reads them."""
    # A saved history's calls come first in the conversation, and are not the trial's own.
    made = [call for call, _ in answered_calls(trial.messages)][-len(trial.calls) :]
    calls = [
        msgspec.structs.asdict(record) | {"arguments": arguments_of(call)}
        for record, call in zip(trial.calls, made, strict=False)
    ]
    said = [m.content for m in trial.messages if m.role == "assistant" and m.content.strip()]
    more = {"domain": task.domain, "tags": task.tags, "cost": cost_of(trial), "reply": "\n".join(said)}
    return msgspec.structs.asdict(trial) | {"calls": calls} | more


def _write_csv(file: RunFile, stream: TextIO) -> int:
    tasks = {task.id: task for task in file.info.tasks}
    # Quotes also keep a cell whole where a spreadsheet splits at semicolons.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(_row(Trial(task="", repeat=0, verdict="pass"), TaskInfo("")))
    written = 0
    for trial in file.summaries():
        writer.writerow(map(_cell, _row(trial, tasks[trial.task]).values()))
        written += 1
    return written


def _row(trial: Trial, task: TaskInfo) -> dict[str, Any]:
    used = trial.usage.values()
    counted = all(usage.input_tokens or usage.output_tokens or usage.cost == 0 for usage in used)
    return {
        "task": trial.task,
        "repeat": trial.repeat,
        "verdict": trial.verdict,
        "official": trial.official,
        "domain": task.domain,
        "tags": " ".join(task.tags),
        "stop": trial.stop,
        "kinds": " ".join(dict.fromkeys(finding.kind for finding in trial.findings)),
        "findings": " | ".join(finding.message for finding in trial.findings),
        "error": trial.error,
        "flags": " ".join(trial.flags),
        "calls": len(trial.calls),
        "input_tokens": sum(usage.input_tokens for usage in used) if counted else None,
        "output_tokens": sum(usage.output_tokens for usage in used) if counted else None,
        "cost": cost_of(trial),
        "seconds": trial.seconds,
    }


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if not isinstance(value, str):
        return value
    text = " ".join(printable(value[:_LONGEST_CELL]).split())[:_LONGEST_CELL]
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


_WRITERS: dict[str, Callable[[RunFile, TextIO], int]] = {
    "jsonl": _write_jsonl,
    "csv": _write_csv,
    "thinkingbox": lambda file, stream: _write_lines(file, stream, thinkingbox.written),
}
