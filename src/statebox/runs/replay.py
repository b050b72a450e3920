"""Grade trials that were recorded as calls and a reply, with no agent and no user."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from statebox.episode.blocking import wait_for
from statebox.episode.play import play_steps
from statebox.episode.suite import Suite
from statebox.errors import InputError, did_you_mean
from statebox.grading.verdict import Finding, Result
from statebox.models.settings import Model
from statebox.runs.cast import ModelChoice, choose_model, connected, gather_settings
from statebox.runs.concurrent import MOST_LIVE, closed_after, in_order
from statebox.runs.inputs import numbered_lines
from statebox.runs.wording import require_count
from statebox.suites.load import load_suite
from statebox.tasks.task import Call, Say, Step

_SHAPE = '{"task": "ID", "calls": [{"name": "TOOL", "arguments": {...}}], "reply": "TEXT"}'
_MOST_NAMED = 10


class Replayed(Struct, frozen=True):
    task: str
    verdict: Result
    findings: tuple[Finding, ...]
    official: Result | None
    error: str | None
    line: int


class _Line(Struct):
    task: str | int
    calls: list[Call] | None
    reply: str | None = None


class _Recording(Struct, frozen=True):
    line: int
    task: str
    steps: list[Step]


def replay(
    suite: str | PathLike[str],
    trials: str | PathLike[str],
    *,
    state_only: bool = False,
    judge_model: ModelChoice = None,
    models: str | PathLike[str] | None = None,
    concurrency: int = 32,
    on_result: Callable[[Replayed], object] | None = None,
) -> list[Replayed]:
    """The verdict on each line of a JSON Lines file, in order. `on_result` gets each once it is known."""
    require_count("--concurrency", concurrency, MOST_LIVE)
    judge = None if state_only else choose_model("judge", gather_settings({"judge": judge_model}, models))
    path = Path(trials).expanduser()
    recordings = _read(path)
    results: list[Replayed] = []

    def deliver(result: Replayed) -> None:
        results.append(result)
        if on_result:
            on_result(result)

    wait_for(_replay(_load(suite, path, recordings), recordings, judge, state_only, concurrency, deliver))
    return results


async def _replay(
    suite: Suite,
    recordings: list[_Recording],
    judge: Model | None,
    state_only: bool,
    concurrency: int,
    deliver: Callable[[Replayed], None],
) -> None:
    async def grade(one: _Recording) -> Replayed:
        trial = await play_steps(suite, suite.tasks[one.task], one.steps, clients.get("judge"), state_only)
        return Replayed(one.task, trial.verdict, trial.findings, trial.official, trial.error, one.line)

    async with closed_after(suite), connected({"judge": judge} if judge else {}) as clients:
        await suite.prepare()
        await in_order(map(grade, recordings), concurrency, deliver)


def _read(path: Path) -> list[_Recording]:
    recordings, faults = [], []
    for number, text in numbered_lines(path):
        try:
            recordings.append(_recording(number, msgspec.json.decode(text)))
        except (msgspec.DecodeError, RecursionError) as error:
            faults.append(f"{path}, line {number}: {error}.")
            if len(faults) == _MOST_NAMED:
                break
    if faults or not recordings:
        raise InputError(
            "\n".join([*(faults or [f"{path} holds no trials."]), f"Write each on one line: {_SHAPE}"])
        )
    return recordings


def _recording(number: int, value: Any) -> _Recording:
    # Other keys are ignored, so `calls` may be left out only where no key could be a misspelling of it.
    if isinstance(value, dict) and not any("call" in key.casefold() for key in value):
        value["calls"] = []
    line = msgspec.convert(value, _Line)
    for call in value["calls"] or ():
        if "arguments" not in call and (others := call.keys() & {"args", "kwargs", "input", "parameters"}):
            raise msgspec.ValidationError(f"A call has `{min(others)}` in place of `arguments`")
    return _Recording(
        number, str(line.task), [*(line.calls or ()), *([Say(line.reply)] if line.reply else ())]
    )


def _load(suite: str | PathLike[str], path: Path, recordings: list[_Recording]) -> Suite:
    first_lines: dict[str, int] = {}
    for recording in recordings:
        first_lines.setdefault(recording.task, recording.line)
    try:
        loaded = load_suite(suite, list(first_lines))
    except InputError as error:
        for task, line in first_lines.items():
            if f"no task {task!r}" in str(error):
                raise InputError(f"{path}, line {line}: {error}") from None
        raise
    for task, line in first_lines.items():
        if task not in loaded.tasks:
            raise InputError(
                f"{path}, line {line}: {task!r} is no task's id. {did_you_mean(task, loaded.tasks)}"
            )
    return loaded
