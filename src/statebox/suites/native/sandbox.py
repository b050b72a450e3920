"""One trial of a task in our own format."""

import asyncio
from collections.abc import Sequence
from typing import Any

from statebox.episode.suite import ToolResult
from statebox.errors import TrialError
from statebox.grading.audit import Decision, audit
from statebox.grading.conclude import conclude
from statebox.grading.judge import Judge
from statebox.grading.rules import rule_findings
from statebox.grading.trace import Trace
from statebox.grading.verdict import Finding, Verdict
from statebox.models.chat import Message
from statebox.state.backend import Store
from statebox.state.change import Change
from statebox.suites.native.proof import CODE_SECONDS, ProvenTask
from statebox.tasks.effects import Effect
from statebox.tasks.threads import run_aside
from statebox.tasks.world import World


class NativeSandbox:
    history: Sequence[Message] = ()

    def __init__(self, world: World, task: ProvenTask) -> None:
        self._world = world
        self._task = task
        self._store: Store | None = None
        self._given_up = False
        self._turn = asyncio.Lock()
        self._effects: list[Effect] = []

    async def call(self, name: str, arguments: dict[str, Any], number: int, by_user: bool) -> ToolResult:
        if not any(spec.name == name for spec in self._task.file.task.tools):
            return ToolResult(f"Error: there is no tool called {name!r}.", "error")
        tool = self._world.tools[name]
        async with self._turn:
            if self._given_up:
                raise TrialError("An earlier tool call was cut off, so the trial's state is unknown.")
            store = self._store = self._store or self._task.file.start.open()
            answer = await run_aside(lambda: tool.call(store, arguments, number), self._give_up)
        self._effects += answer.effects
        # Not every provider can mark a result as an error, so the text says it too.
        return ToolResult(
            f"Error: {answer.text}" if answer.failed else answer.text, answer.status, answer.changes
        )

    def gate_decision(self, journal: Sequence[Change]) -> Decision:
        return audit(self._world.terms, journal, self._effects, broken=()).decision

    def _give_up(self) -> None:
        """The store now belongs to the thread that is stuck in it, and goes when that does."""
        self._given_up = True
        if self._store:
            self._store.stop()
        self._store = None

    async def grade(self, trace: Trace, judge: Judge | None, state_only: bool) -> Verdict:
        findings = [*self._task.grader.findings(trace.journal), *await self._broken_rules(trace)]
        return await conclude(findings, trace, self._task.file.reply, judge, state_only)

    async def _broken_rules(self, trace: Trace) -> list[Finding]:
        rules, start = self._world.rules, self._task.file.start
        if not rules:
            return []
        try:
            async with asyncio.timeout(CODE_SECONDS):
                return await run_aside(lambda: rule_findings(rules, start, trace.journal))
        except TimeoutError:
            raise TrialError(f"The world's rules ran for over {CODE_SECONDS:g} seconds.") from None

    async def restore(self, trace: Trace) -> None:
        """Grading reads only the trace."""

    async def close(self) -> None:
        if self._turn.locked():
            self._give_up()
        if self._store:
            self._store.close()
            self._store = None
