"""Seeded faults in an agent's tool calls, to see whether it recovers."""

import random
from typing import Any

from msgspec import Struct

from statebox.episode.suite import Sandbox, ToolResult
from statebox.errors import InputError, did_you_mean
from statebox.grading.judge import Judge
from statebox.grading.trace import Trace
from statebox.grading.verdict import Verdict

KINDS = ("timeout", "transient", "empty", "lost_reply")
# A lost reply reads exactly like a time-out: only a look at the records tells the two apart.
_TIMED_OUT = "Error: the request timed out before the service answered."
_UNAVAILABLE = "Error: the service is temporarily unavailable (503)."


class Faults(Struct, frozen=True):
    rate: float
    """The chance that a call draws a fault."""
    kinds: tuple[str, ...] = KINDS

    def __post_init__(self) -> None:
        if not 0 <= self.rate <= 1:
            raise InputError(f"--faults is a share of calls from 0 to 1, such as 0.1; got {self.rate:g}.")
        for kind in self.kinds:
            if kind not in KINDS:
                raise InputError(f"There is no kind of fault called {kind!r}. {did_you_mean(kind, KINDS)}")


class FaultySandbox:
    """Which call draws which fault follows from the seed, task, repeat and call number alone."""

    def __init__(self, sandbox: Sandbox, faults: Faults, seed: int, task: str, repeat: int) -> None:
        self._sandbox = sandbox
        self._faults = faults
        self._trial = f"faults/{seed}/{task}/{repeat}"
        self.history = sandbox.history

    async def call(self, name: str, arguments: dict[str, Any], number: int, by_user: bool) -> ToolResult:
        fault = None if by_user else self._draw(number)
        if fault == "timeout":
            return ToolResult(_TIMED_OUT, "error", fault=fault)
        if fault == "transient":
            return ToolResult(_UNAVAILABLE, "error", fault=fault)
        result = await self._sandbox.call(name, arguments, number, by_user)
        # Whether a call writes is known only once it has run. A fault that does not fit it is dropped.
        if fault == "lost_reply" and result.changes:
            return ToolResult(_TIMED_OUT, "error", result.changes, fault=fault)
        if fault == "empty" and result.status == "ok" and not result.changes:
            return ToolResult("[]", "empty", fault=fault)
        return result

    def _draw(self, number: int) -> str | None:
        dice = random.Random(f"{self._trial}/{number}")
        return dice.choice(self._faults.kinds) if dice.random() < self._faults.rate else None

    async def grade(self, trace: Trace, judge: Judge | None, state_only: bool) -> Verdict:
        return await self._sandbox.grade(trace, judge, state_only)

    async def restore(self, trace: Trace) -> None:
        await self._sandbox.restore(trace)

    async def close(self) -> None:
        await self._sandbox.close()
