"""The index behind the grid of tasks by repeats: enough to draw, search and filter it."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from statebox.episode.trial import Trial
from statebox.reporting.failures import place_of
from statebox.reporting.page.trials import Address
from statebox.reporting.results import Results, standing
from statebox.reporting.show import disagreement
from statebox.reporting.words import spaced

_SEARCHED_MESSAGES = 5
_SEARCHED_LENGTH = 200


def grid_of(runs: Sequence[Results], names: Sequence[str], homes: Mapping[Address, int]) -> dict[str, Any]:
    """A cell is [repeat, verdict, batch, marks], where bit i of `marks` stands for the i-th mark's name."""
    bits: dict[str, int] = {}

    def cell(run: int, trial: Trial) -> list[Any]:
        marks = sum(1 << bits.setdefault(mark, len(bits)) for mark in _marks(trial))
        return [trial.repeat, standing(trial), homes.get((run, trial.task, trial.repeat)), marks]

    tasks = [
        {
            "id": task.id,
            "groups": list(dict.fromkeys(filter(None, (task.domain, *task.tags)))),
            "text": _searched([trial for results in runs for trial in results.by_task[task.id]]),
            "runs": [
                {
                    "cells": [cell(run, trial) for trial in results.by_task[task.id]],
                    "missing": results.missing(task.id),
                    "skipped": results.skipped.get(task.id, 0),
                }
                for run, results in enumerate(runs)
            ],
        }
        for task in runs[0].tasks
    ]
    return {"runs": names, "marks": list(bits), "tasks": tasks}


def _marks(trial: Trial) -> list[str]:
    marks = [spaced(finding.kind) for finding in trial.findings]
    marks += ["a disputed verdict"] if disagreement(trial) else []
    marks += ["a spoilt conversation"] if trial.flags else []
    marks += ["a tool crash"] if any(call.status == "crash" for call in trial.calls) else []
    marks += ["an injected fault"] if any(call.fault for call in trial.calls) else []
    return list(dict.fromkeys(marks))


def _searched(trials: Sequence[Trial]) -> str:
    places = dict.fromkeys(place_of(trial, finding) for trial in trials for finding in trial.findings)
    messages = dict.fromkeys(f.message[:_SEARCHED_LENGTH] for trial in trials for f in trial.findings)
    tools = dict.fromkeys(call.name[:_SEARCHED_LENGTH] for trial in trials for call in trial.calls)
    named = (f"{spaced(kind)} {table or ''}.{column or ''}" for kind, table, column, _ in places)
    return " ".join([*named, *tools, *islice(messages, _SEARCHED_MESSAGES)])
