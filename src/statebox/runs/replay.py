"""Grade trials that were recorded as calls and a reply, with no agent and no user."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from statebox.arguments import StrPath, require_count
from statebox.episode.blocking import wait_for
from statebox.episode.play import play_steps
from statebox.episode.suite import Suite
from statebox.errors import InputError, did_you_mean
from statebox.grading.verdict import Finding, Result
from statebox.models.settings import Model
from statebox.runs.cast import ModelChoice, choose_model, connected, gather_settings
from statebox.runs.concurrent import MOST_LIVE, closed_after, in_order
from statebox.runs.inputs import numbered_lines
from statebox.suites.load import load_suite
from statebox.tasks.task import Call, Say, Step

_SHAPE = '{"task": "ID", "calls": [{"name": "TOOL", "arguments": {...}}], "reply": "TEXT"}'
_ARGUMENTS = ("args", "kwargs", "input", "parameters", "params", "Arguments")
_MOST_NAMED = 10
_encode = msgspec.json.Encoder(decimal_format="number").encode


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
    place: str
    task: str
    steps: list[Step]


def replay(
    suite: StrPath,
    trials: StrPath | Iterable[Mapping[str, Any]],
    *,
    state_only: bool = False,
    judge_model: ModelChoice = None,
    models: StrPath | None = None,
    concurrency: int = 32,
    on_result: Callable[[Replayed], object] | None = None,
) -> list[Replayed]:
    """The verdict on each line of a JSON Lines file, or on each of a list of dicts, in order.

    `on_result` gets each once it is known.
    """
    require_count("--concurrency", concurrency, MOST_LIVE)
    judge = None if state_only else choose_model("judge", gather_settings({"judge": judge_model}, models))
    if isinstance(trials, str | PathLike):
        if not (recordings := _read(f"{trials}, line", numbered_lines(Path(trials).expanduser()))):
            raise InputError(f"{trials} holds no trials. Write each on one line: {_SHAPE}")
    elif not (
        recordings := _read("Trial", enumerate([trials] if isinstance(trials, Mapping) else trials, 1))
    ):
        return []
    results: list[Replayed] = []

    def deliver(result: Replayed) -> None:
        results.append(result)
        if on_result:
            on_result(result)

    wait_for(_replay(_load(suite, recordings), recordings, judge, state_only, concurrency, deliver))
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


def _read(source: str, entries: Iterable[tuple[int, Any]]) -> list[_Recording]:
    """Each entry is a line of JSON, or what such a line holds."""
    recordings, faults = [], []
    for number, entry in entries:
        place = f"{source} {number}"
        if number == 1 and isinstance(entry, str) and entry.startswith("["):
            raise InputError(f"{place}: this is a JSON list. Make it JSON Lines, as with `jq -c '.[]'`.")
        try:
            value = msgspec.json.decode(entry if isinstance(entry, str) else _encode(entry))
            recordings.append(_Recording(number, place, *_task_and_steps(value)))
        except (ValueError, TypeError, RecursionError) as error:
            faults.append(f"{place}: {'it nests too deep' if isinstance(error, RecursionError) else error}.")
            if len(faults) == _MOST_NAMED:
                break
    if faults:
        raise InputError("\n".join([*faults, f"Write each on one line: {_SHAPE}"]))
    return recordings


def _task_and_steps(value: Any) -> tuple[str, list[Step]]:
    # Other keys are ignored, so `calls` may be left out only where none of them could be meant for it.
    if isinstance(value, dict) and not any(_may_hold_calls(*item) for item in value.items()):
        value["calls"] = []
    line = msgspec.convert(value, _Line)
    for call in value["calls"] or ():
        others = [key for key in call if key in _ARGUMENTS or isinstance(call[key], dict)]
        if others and "arguments" not in call:
            raise ValueError(f"A call has `{others[0]}` and no `arguments`")
    return str(line.task), [*(line.calls or ()), *([Say(line.reply)] if line.reply else ())]


def _may_hold_calls(key: str, value: Any) -> bool:
    return "call" in key.casefold() or (isinstance(value, list) and any(isinstance(v, dict) for v in value))


def _load(suite: StrPath, recordings: list[_Recording]) -> Suite:
    places: dict[str, str] = {}
    for recording in recordings:
        places.setdefault(recording.task, recording.place)
    try:
        loaded = load_suite(suite, list(places))
    except InputError as error:
        for task, place in places.items():
            if f"no task {task!r}" in str(error):
                raise InputError(f"{place}: {error}") from None
        raise
    for task, place in places.items():
        if task not in loaded.tasks:
            raise InputError(f"{place}: {task!r} is no task's id. {did_you_mean(task, loaded.tasks)}")
    return loaded
