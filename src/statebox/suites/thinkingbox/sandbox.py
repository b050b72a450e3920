"""One trial of a ThinkingBox task: its calls, and its two verdicts."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from statebox.episode.suite import ToolResult
from statebox.errors import TrialError
from statebox.grading.conclude import conclude
from statebox.grading.grader import Grader
from statebox.grading.judge import Judge
from statebox.grading.trace import Trace
from statebox.grading.verdict import Finding, Result, Verdict
from statebox.state.change import Row
from statebox.suites.outside.journal import arguments_of, numbered
from statebox.suites.outside.workers import Session, Workers
from statebox.suites.thinkingbox.tasks import Script
from statebox.suites.thinkingbox.worker.results import json_object
from statebox.tasks.outcome import ReplyChecks
from statebox.tasks.task import Task

Question = tuple[str, tuple[tuple[str, str], ...]]
_TEARDOWN_SECONDS = 10
_MOST_ROUNDS = 50


class _Examined(Struct):
    result: Result
    reason: str
    reward: float
    guesses: list[tuple[Question, bool]]
    """Answers of the judge that the result takes for granted."""


def _direct_response(template: str, text: str) -> str | None:
    fields = json_object(text)
    try:
        return None if fields is None else template.format(**fields)
    except (LookupError, ValueError, TypeError, AttributeError):
        return None


class ThinkingBoxSandbox:
    def __init__(
        self,
        task: Task,
        script: Script,
        session: Session,
        grader: Callable[[], Awaitable[Grader]],
        own_workers: Workers | None,
    ) -> None:
        self.history = script.history.messages
        self._task, self._script, self._session = task, script, session
        self._grader, self._own_workers = grader, own_workers
        self._answers: dict[Question, bool] = {}
        self._turns: list[Any] = []

    async def call(self, name: str, arguments: dict[str, Any], number: int, by_user: bool) -> ToolResult:
        text, status, changes = await self._session.act("call", name, arguments)
        reply = None
        template = self._script.direct_responses.get(name)
        if template is not None and (reply := _direct_response(template, text)) is None:
            text, status = "Error in function execution", "error"
        return ToolResult(text, status, numbered(changes, number), reply)

    async def rows(self, table: str, limit: int) -> list[Row]:
        rows: list[Row] = await self._session.ask("rows", table, limit)
        return rows

    async def restore(self, trace: Trace) -> None:
        """A test reads the servers and not the journal, so the calls are made again."""
        calls = [call for message in trace.messages[self._first_live_turn :] for call in message.calls]
        tools = {tool.name for tool in self._task.tools}
        for number, (call, record) in enumerate(zip(calls, trace.calls, strict=False), 1):
            arguments = arguments_of(call)
            if arguments is None or call.name not in tools or (record.fault and not record.changes):
                continue
            result = await self.call(call.name, arguments, number, False)
            if len(result.changes) != record.changes:
                raise TrialError(f"Call {number} ({call.name}) does not have the effect that it had.")

    async def grade(self, trace: Trace, judge: Judge | None, state_only: bool) -> Verdict:
        self._turns = self._turns_of(trace)
        first = await self._examine()
        official = await self._settled(first, judge, state_only)
        if self._script.golden is None:
            verdict = await self._by_test(official, trace, judge, state_only)
        else:
            verdict = await self._by_journal(first, trace, judge, state_only)
        return replace(verdict, official=official.result, official_reason=official.reason or None)

    async def close(self) -> None:
        try:
            if self._own_workers:
                with suppress(TrialError, TimeoutError):
                    await asyncio.wait_for(self._session.finish(), _TEARDOWN_SECONDS)
        finally:
            self._session.close()
            if self._own_workers:
                await self._own_workers.close()

    async def _by_journal(
        self, first: _Examined, trace: Trace, judge: Judge | None, state_only: bool
    ) -> Verdict:
        """Our grader takes the place of the hash. What else the test demands still holds."""
        if findings := (await self._grader()).findings(trace.journal):
            return await conclude(findings, trace, ReplyChecks(), judge, state_only)
        rest = first if first.result == "pass" else await self._examine(as_if_golden=True)
        last = next((text for role, text, _ in reversed(self._turns) if role == "assistant" and text), "")
        if (
            rest.result == "pass"
            and rest.reward >= 1
            and all(q[1] == (("message", last),) for q, _ in rest.guesses)
        ):
            # Our judge reads all that the agent said.
            questions = {question[0]: answer for question, answer in rest.guesses}
            return await conclude([], trace, ReplyChecks(questions=questions), judge, state_only)
        rest = await self._settled(rest, judge, state_only, as_if_golden=True)
        return await self._by_test(rest, trace, judge, state_only)

    async def _by_test(self, test: _Examined, trace: Trace, judge: Judge | None, state_only: bool) -> Verdict:
        if test.result == "error":
            return Verdict("error", error=test.reason)
        findings = []
        if test.result == "fail":
            findings.append(Finding("reply" if self._answers else "rule", f"the test fails at {test.reason}"))
        elif test.reward < 1:
            findings.append(Finding("rule", f"the test gives a reward of {test.reward:g}, short of 1"))
        return await conclude(findings, trace, ReplyChecks(), judge, state_only)

    async def _examine(self, as_if_golden: bool = False) -> _Examined:
        question = (self._turns, self._first_live_turn, self._answers, as_if_golden)
        return _Examined(*await self._session.ask("examine", *question))

    async def _settled(
        self, test: _Examined, judge: Judge | None, state_only: bool, as_if_golden: bool = False
    ) -> _Examined:
        """The test's result on the judge's own answers, with one call for each text that is asked about."""
        for _ in range(_MOST_ROUNDS):
            if state_only or not test.guesses:
                return test
            if judge is None:
                return _Examined(
                    "error", "The task's test needs a judge: give --judge-model or --state-only.", 0, []
                )
            open_questions = [question for question, _ in test.guesses if question not in self._answers]
            if open_questions:
                texts = open_questions[0][1]
                batch = [question for question in open_questions if question[1] == texts]
                try:
                    answers = await judge.ask([question[0] for question in batch], dict(texts))
                except TrialError as error:
                    return _Examined("error", str(error), 0, [])
                self._answers.update(zip(batch, answers, strict=True))
            if all(self._answers.get(question) == guess for question, guess in test.guesses):
                return test
            test = await self._examine(as_if_golden)
        return _Examined(
            "error", f"The task's test still has new questions after {_MOST_ROUNDS} rounds.", 0, []
        )

    @property
    def _first_live_turn(self) -> int:
        return len(self._task.system) + len(self.history)

    def _turns_of(self, trace: Trace) -> list[Any]:
        """The conversation as the worker's TestContext takes it."""
        turns: list[Any] = []
        saved_direct = {len(self._task.system) + place for place in self._script.history.direct}
        templates, names, direct = self._script.direct_responses, {}, None
        for place, message in enumerate(trace.messages):
            is_direct = place in saved_direct or (message.role == "assistant" and message.content == direct)
            calls = [(call.id, call.name, call.arguments) for call in message.calls]
            turns.append(("direct" if is_direct else message.role, message.content, calls))
            names.update({call.id: call.name for call in message.calls})
            template = templates.get(names.get(message.call_id or "", ""))
            direct = None if template is None else _direct_response(template, message.content)
        return turns
