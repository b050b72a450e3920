"""Figures and values in words, the same in every format."""

import json
import os
import shlex
import subprocess
from collections.abc import Mapping
from typing import Any

from statebox.episode.trial import Role
from statebox.grading.verdict import Finding
from statebox.reporting.estimates import Interval
from statebox.reporting.results import Participant
from statebox.runs.wording import count as count
from statebox.state.change import Key

ABSENT = "-"
FLAGS = {"user_left_early": "left early", "user_recited_brief": "recited its brief"}


def percent(share: float | None, digits: int = 1) -> str:
    """Never rounds to 0% or 100% what is neither."""
    if share is None:
        return ABSENT
    step = 10.0**-digits
    if 0 < share * 100 < step / 2:
        return f"<{step:.{digits}f}%"
    if 100 - step / 2 <= share * 100 < 100:
        return f">{100 - step:.{digits}f}%"
    return f"{share:.{digits}%}"


def span(interval: Interval) -> str:
    """In whole percents, never rounded to the certainty of 0-0 or 100-100."""
    return f"{min(interval[0] * 100, 99):.0f}-{max(interval[1] * 100, 1):.0f}"


def estimate(values: Mapping[int, float] | None, intervals: Mapping[int, Interval] | None, k: int) -> str:
    return f"{percent(values[k])} ({span(intervals[k])})" if values and intervals and k in values else ABSENT


def dollars(amount: float | None) -> str:
    if amount is None:
        return ABSENT
    if amount == 0 or amount >= 1:
        return f"${amount:,.2f}"
    exponent = int(f"{amount:.2e}".partition("e")[2])
    digits = f"{amount:.{2 - exponent}f}"
    return f"${digits[:4]}{digits[4:].rstrip('0')}"


def seconds(duration: float) -> str:
    return f"{duration:,.1f} s" if duration >= 1 else f"{duration * 1000:.0f} ms"


def spaced(name: str) -> str:
    return name.replace("_", " ")


def counts(numbers: Mapping[Any, int]) -> str:
    return ", ".join(f"{name} {number:,}" for name, number in numbers.items())


def label(player: Participant) -> str:
    return f"{player.name} (scripted)" if player.scripted and player.name != "scripted" else player.name


def cast(players: Mapping[Role, Participant]) -> str:
    return ", ".join(f"{role} {label(player)}" for role, player in players.items())


def clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... [{len(text) - limit:,} more characters]"


def value(cell: Any) -> str:
    """A cell, spelt so that NULL, "" and "0" cannot be confused."""
    if isinstance(cell, bytes):
        return f"x'{cell.hex()}'"
    return "NULL" if cell is None else json.dumps(cell, ensure_ascii=False, default=str)


def row_name(table: str, key: Key | None) -> str:
    return f"{table}[{', '.join(p if isinstance(p, str) else value(p) for p in key)}]" if key else table


def compares_values(finding: Finding) -> bool:
    """Whether `expected` and `actual` are two values of one cell, either of which may be NULL."""
    return finding.kind == "wrong_value" and finding.column is not None


def command(*arguments: object) -> str:
    """A command that the reader can paste."""
    words = ["statebox", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def show_command(run: object, task: str, *repeat: int) -> str:
    return command("show", run, *(["--"] if task.startswith("-") else []), task, *repeat)
