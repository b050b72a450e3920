"""What an episode needs of a suite. Our own format and each outside benchmark implement it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from statebox.grading.judge import Judge
from statebox.grading.trace import CallStatus, Trace
from statebox.grading.verdict import Verdict
from statebox.models.chat import Message
from statebox.state.change import Change, Row
from statebox.state.schema import Schema
from statebox.tasks.outcome import Expected, Standards
from statebox.tasks.task import Task


class ToolResult(Struct, frozen=True):
    text: str
    status: CallStatus = "ok"
    changes: Sequence[Change] = ()
    direct_reply: str | None = None
    """Said to the user in the agent's name. The agent's turn goes on."""
    fault: str | None = None


class Criteria(Struct, frozen=True):
    """What a task's state is graded against, for `check` and `record`. No agent ever sees it."""

    schema: Schema
    standards: Standards
    expect: Sequence[Expected]


class Sandbox(Protocol):
    """One trial's own state and tools. Methods raise TrialError when the fault is not the agent's."""

    history: Sequence[Message]
    """Messages that come before the user's first. Their calls are part of the starting state."""

    async def call(self, name: str, arguments: dict[str, Any], number: int, by_user: bool) -> ToolResult:
        """Run one of the task's tools as call `number`. When cancelled, stop the tool as far as can be."""

    async def grade(self, trace: Trace, judge: Judge | None, state_only: bool) -> Verdict: ...

    async def restore(self, trace: Trace) -> None:
        """Get ready to grade a stored trial, in place of making its calls."""

    async def close(self) -> None: ...


class Provenance(Struct, frozen=True, omit_defaults=True):
    kind: str = "statebox"
    commit: str | None = None
    content_hash: str | None = None
    official_repeats: int | None = None
    """For an outside benchmark, what its published protocol uses."""
    official_user_model: str | None = None
    official_judge_model: str | None = None
    departures: tuple[str, ...] = ()
    """How any run of this suite here differs from that protocol, a sentence each."""


class Suite(Protocol):
    """Loading is synchronous. Workers and connections start on first use and end at `close`."""

    name: str
    path: Path
    provenance: Provenance

    @property
    def tasks(self) -> Mapping[str, Task]: ...

    async def prepare(self) -> None:
        """Do slow set-up before any model call, and raise InputError if the suite cannot run."""

    async def open(self, task: Task) -> Sandbox: ...

    async def criteria(self, task: Task) -> Criteria | None:
        """None where the task has no outcome but its own test."""

    async def starting_rows(self, task: Task, table: str, limit: int) -> list[Row]: ...

    async def close(self) -> None: ...
