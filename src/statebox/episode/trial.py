"""A finished trial, as it is stored."""

from typing import Literal

from msgspec import Struct

from statebox.episode.refinement import Refinement
from statebox.grading.trace import CallRecord, Stop
from statebox.grading.verdict import Finding, Result
from statebox.models.chat import Message, Usage
from statebox.state.change import Change

Role = Literal["agent", "user", "judge", "evaluator", "rewriter"]
"""The last two score and rewrite replies that are held to a quality floor."""
Flag = Literal["user_left_early", "user_recited_brief"]


class Trial(Struct, frozen=True, kw_only=True, omit_defaults=True):
    task: str
    repeat: int
    """Counted from 1."""
    verdict: Result
    findings: tuple[Finding, ...] = ()
    error: str | None = None
    official: Result | None = None
    official_reason: str | None = None
    stop: Stop | None = None
    flags: tuple[Flag, ...] = ()
    """Ways in which the simulated user spoilt the trial."""
    calls: list[CallRecord] = []
    usage: dict[Role, Usage] = {}
    refinements: tuple[Refinement, ...] = ()
    gate: Literal["allowed", "held", "refused"] | None = None
    """What the world's `gate` terms make of its writes, as one draft. Broken rules are in `findings`."""
    seconds: float | None = None
    messages: list[Message] = []
    journal: list[Change] | None = None
    """None in an imported trial, and in a summary."""
