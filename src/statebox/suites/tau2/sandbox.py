"""One trial of a tau2 task: its calls, and its two verdicts."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from statebox.episode.suite import ToolResult
from statebox.grading.conclude import FALSE_CLAIM, conclude
from statebox.grading.judge import Judge
from statebox.grading.trace import Trace
from statebox.grading.verdict import Finding, Result, Verdict
from statebox.models.chat import Message
from statebox.suites.outside.journal import arguments_of, numbered
from statebox.suites.outside.workers import Session
from statebox.suites.tau2.case import Case
from statebox.suites.tau2.official import played, premature_end, unsaid
from statebox.suites.tau2.outcome import Outcome
from statebox.tasks.outcome import ReplyChecks


class Tau2Sandbox:
    def __init__(self, case: Case, outcome: Outcome, session: Session) -> None:
        self.history: Sequence[Message] = case.history
        self._case, self._outcome, self._session = case, outcome, session

    async def call(self, name: str, arguments: dict[str, Any], number: int, by_user: bool) -> ToolResult:
        text, status, changes = await self._session.act("call", name, arguments, by_user)
        return ToolResult(text, status, numbered(changes, number))

    async def restore(self, trace: Trace) -> None:
        for record, (name, arguments) in zip(trace.calls, _calls(played(trace, self._case)), strict=False):
            if arguments is not None and (record.changes or (record.status == "ok" and not record.fault)):
                await self._session.act("call", name, arguments, record.by_user)

    async def grade(self, trace: Trace, judge: Judge | None, state_only: bool) -> Verdict:
        judge = judge and _AskedOnce(judge)
        unmet = await self._unmet(trace)
        findings = [*self._outcome.findings(trace.journal), *(Finding("missing", text) for text in unmet)]
        verdict = await conclude(findings, trace, self._case.reply, judge, state_only)
        official, reason = await self._official(trace, unmet, judge, state_only)
        return replace(verdict, official=official, official_reason=reason)

    async def close(self) -> None:
        self._session.close()

    async def _unmet(self, trace: Trace) -> list[str]:
        """The task's assertions on the state and its required calls, which both verdicts hold to."""
        basis, unmet = self._case.reward.reward_basis, []
        if "ENV_ASSERTION" in basis:
            unmet += await self._session.ask("unmet_assertions")
        if "ACTION" in basis:
            calls = [(name, arguments) for name, arguments in _calls(trace.messages) if arguments is not None]
            unmet += await self._session.ask("unmade_actions", calls)
        return unmet

    async def _official(
        self, trace: Trace, unmet: list[str], judge: Judge | None, state_only: bool
    ) -> tuple[Result, str | None]:
        """tau2 multiplies the parts of its reward, so any one that fails decides."""
        case = self._case
        if cut_off := premature_end(trace, case):
            return "fail", cut_off
        reasons = [*unmet, *([] if state_only else unsaid(trace, case))]
        if case.reward.compares_databases and (tables := await self._session.ask("differing_tables")):
            reasons.insert(0, f"the database differs from the golden one in {', '.join(tables)}")
        if not reasons and not state_only and case.reply.questions:
            judged = await conclude((), trace, ReplyChecks(questions=case.reply.questions), judge, False)
            if judged.result == "error":
                return "error", judged.error
            reasons = [finding.message for finding in judged.findings if finding.message != FALSE_CLAIM]
        return ("fail", "; ".join(reasons)) if reasons else ("pass", None)


class _AskedOnce(Judge):
    """Both verdicts put the same questions about the same trial, and one call serves them."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._answers: list[bool] | Exception | None = None

    async def ask(self, questions: Sequence[str], evidence: dict[str, Any]) -> list[bool]:
        if self._answers is None:
            try:
                self._answers = await self._judge.ask(questions, evidence)
            except Exception as error:
                self._answers = error
        if isinstance(self._answers, Exception):
            raise self._answers
        return self._answers


def _calls(messages: Iterable[Message]) -> list[tuple[str, dict[str, Any] | None]]:
    return [(call.name, arguments_of(call)) for message in messages for call in message.calls]
