"""What the readers of result files share."""

from collections.abc import Sequence
from math import isfinite
from typing import Annotated

from msgspec import Meta, Struct, ValidationError

from statebox.episode.trial import Role
from statebox.grading.trace import CallRecord, CallStatus
from statebox.grading.verdict import Result
from statebox.models.chat import Message
from statebox.runs.conversation import answered_calls
from statebox.runs.info import MOST_REPEATS, Player, TaskInfo

Count = Annotated[int, Meta(ge=0, le=10**12)]
Amount = Annotated[float, Meta(ge=0, le=10**12)]
"""Dollars or seconds. NaN is outside any bounds."""
UNNUMBERED = -1
"""The repeat of a trial whose file gives it none."""
_REWARD_TOLERANCE = 1e-6


class Source(Struct):
    """What a result file says about its run, filled in as the file is read."""

    tool: str = ""
    suite: str | None = None
    commit: str | None = None
    players: dict[Role, Player] = {}
    tasks: dict[str, TaskInfo] = {}
    promised_repeats: int = 0
    """How many trials of each task the file says that there are."""


def repeat_from(number: int | None) -> int:
    """All three tools count trials from 0."""
    if number is not None and not 0 <= number < MOST_REPEATS:
        raise ValidationError(f"A trial's number must be from 0 to {MOST_REPEATS - 1:,}; got {number}")
    return UNNUMBERED if number is None else number + 1


def verdict_of(reward: float) -> Result:
    """A partial reward is no pass."""
    if not isfinite(reward):
        raise ValidationError(f"A reward must be a finite number; got {reward}")
    return "pass" if reward >= 1 - _REWARD_TOLERANCE else "fail"


def call_records(messages: Sequence[Message]) -> list[CallRecord]:
    return [
        CallRecord(call.name, _status(answer), by_user=answer.aside)
        for call, answer in answered_calls(messages)
    ]


def _status(answer: Message) -> CallStatus:
    if answer.is_error:
        return "error"
    return "empty" if answer.content.strip() in ("null", "[]", "{}") else "ok"
