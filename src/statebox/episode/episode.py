"""The one state machine: `reset`, then `step` until done, then `finish`."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable

import msgspec
from msgspec import Struct

from statebox.episode.questions import requests_in
from statebox.episode.refinement import Refinement
from statebox.episode.suite import Sandbox, Suite, ToolResult
from statebox.episode.trial import Flag, Role, Trial
from statebox.episode.users import User
from statebox.errors import TrialError
from statebox.grading.judge import Judge
from statebox.grading.trace import CallRecord, Stop, Trace
from statebox.grading.verdict import Verdict
from statebox.models.chat import ChatModel, Message, ToolCall, Usage
from statebox.state.change import Change
from statebox.tasks.task import Task

MAX_USER_TOOL_STEPS = 100


class Limits(Struct, frozen=True):
    max_steps: int | None = None
    """With None, the task's own limit holds. So too for turns."""
    max_turns: int | None = None
    trial_seconds: float = 3600.0
    tool_seconds: float = 60.0


class Episode:
    """Holds the conversation, the tools and the user. Whoever drives it supplies the agent's messages.

    With no user, the conversation goes on until the driver calls `end`. `revise` may change the words of
    each reply, which is a message with no tool call, before anyone hears them.
    """

    _sandbox: Sandbox

    def __init__(
        self,
        suite: Suite,
        task: Task,
        user: User | None = None,
        judge: ChatModel | None = None,
        limits: Limits = Limits(),  # noqa: B008 (frozen)
        repeat: int = 1,
        state_only: bool = False,
        wrap: Callable[[Sandbox], Sandbox] | None = None,
        revise: Callable[["Episode", str], Awaitable[str]] | None = None,
    ) -> None:
        self.task = task
        self.limits = limits
        self.messages: list[Message] = []
        """The conversation as the agent sees it."""
        self.usage: defaultdict[Role, Usage] = defaultdict(Usage)
        self.refinements: list[Refinement] = []
        self.stop: Stop | None = None
        self._suite, self._user, self._judge, self._wrap = suite, user, judge, wrap
        self._repeat, self._state_only, self._revise = repeat, state_only, revise
        self._transcript: list[Message] = []
        self._calls: list[CallRecord] = []
        self._journal: list[Change] = []
        self._flags: set[Flag] = set()
        self._steps = self._turns = 0
        self._is_open = self._user_has_left = False
        self._started = time.monotonic()

    @property
    def done(self) -> bool:
        return self.stop is not None

    async def reset(self) -> list[Message]:
        """Open a fresh state, and return the messages that the agent starts from."""
        sandbox = await self._suite.open(self.task)
        self._sandbox, self._is_open = self._wrap(sandbox) if self._wrap else sandbox, True
        for text in self.task.system:
            self._add(Message("system", text))
        for message in sandbox.history:
            self._add(message)
        if self.task.user.opens is not None:
            self._add(Message("user", self.task.user.opens))
        elif self._user:
            await self._hear_user(self._user)
        return list(self.messages)

    async def step(self, message: Message) -> list[Message]:
        """Take the agent's message, and return what it gets back: tool results, or the user's reply."""
        if self.done or not self._is_open:
            raise RuntimeError("step() needs an episode that has been reset and is not done")
        if not message.calls and not message.content.strip():  # It has nothing more to say.
            self.end("agent_done")
            return []
        if self._revise and not message.calls:
            said = await self._revise(self, message.content)
            message = message if said == message.content else Message("assistant", said)
        self._add(message)
        if message.aside:  # A script is playing the user's part as well.
            await self._run_calls(message)
            return []
        self._steps += 1
        seen = len(self.messages)
        etiquette = self.task.etiquette
        if any(call.name in etiquette.ending_tools for call in message.calls):
            self.end("agent_done")
        elif not message.calls:
            await self._hand_over(message.content)
        elif direct_reply := await self._run_calls(message):
            self._add(Message("assistant", direct_reply))
        if _reached(self._steps, self.limits.max_steps, etiquette.max_steps):
            self.end("step_limit")
        return self.messages[seen:]

    def end(self, stop: Stop) -> None:
        self.stop = self.stop or stop

    def trace(self) -> Trace:
        """What has happened so far. Read it and change nothing in it."""
        return Trace(self._transcript, self._calls, self._journal, self.stop or "agent_done")

    async def finish(self) -> Trial:
        """Grade the trial."""
        trace = self.trace()
        judge = Judge(self._judge, self.usage["judge"]) if self._judge else None
        self.stop = trace.stop
        return self._trial(await self._sandbox.grade(trace, judge, self._state_only))

    def abandon(self, stop: Stop, error: str) -> Trial:
        """Give the trial up for a fault that is not the agent's."""
        self.stop = stop
        is_outside = self._suite.provenance.kind != "statebox"
        return self._trial(Verdict("error", error=error, official="error" if is_outside else None))

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            await self._sandbox.close()

    async def _hand_over(self, said: str) -> None:
        """The agent has finished speaking."""
        if self._user is None:
            return
        etiquette = self.task.etiquette
        if self._user_has_left:
            self.end("user_left")
        elif not etiquette.user_replies or said.rstrip().endswith(etiquette.done_marker or ()):
            self.end("agent_done")
        elif _reached(self._turns, self.limits.max_turns, etiquette.max_turns):
            # The user's next move may be to leave, and then the agent has finished in time.
            if etiquette.user_may_leave:
                await self._hear_user(self._user, last_word=True)
            self.end("turn_limit")
        else:
            self._turns += 1
            await self._hear_user(self._user)

    async def _hear_user(self, user: User, last_word: bool = False) -> None:
        for _ in range(MAX_USER_TOOL_STEPS):
            move = await user.move(self.task, self._transcript, self.usage["user"])
            if move.message is None or not move.message.aside:
                break
            self._add(move.message)
            await self._run_calls(move.message)
        else:
            raise TrialError(
                f"The simulated user made {MAX_USER_TOOL_STEPS} rounds of tool calls without a word."
            )
        if move.recites:
            self._flags.add("user_recited_brief")
        if move.leaves and move.message is None and self.messages and requests_in(self.messages[-1].content):
            self._flags.add("user_left_early")
        if move.message:
            self._add(move.message)
        # Parting words such as "yes, cancel it" reach the agent, which may act on them before the end.
        self._user_has_left = move.leaves
        if move.leaves and (move.message is None or last_word or not self.task.etiquette.hears_parting_words):
            self.end("user_left")

    async def _run_calls(self, message: Message) -> str | None:
        """Run a message's calls in order, and return what the last one's tool says for the agent."""
        direct_reply = None
        for call in message.calls:
            result = await self._run_call(call, message.aside)
            self._journal += result.changes
            self._calls.append(
                CallRecord(call.name, result.status, len(result.changes), message.aside, result.fault)
            )
            failed = result.status in ("error", "crash")
            self._add(Message("tool", result.text, call_id=call.id, is_error=failed, aside=message.aside))
            direct_reply = result.direct_reply
        return direct_reply

    async def _run_call(self, call: ToolCall, by_user: bool) -> ToolResult:
        if not any(tool.name == call.name for tool in (self.task.user.tools if by_user else self.task.tools)):
            return ToolResult(self.task.etiquette.unknown_tool.format(name=call.name), "error")
        try:
            arguments = msgspec.json.decode(call.arguments.strip() or "{}")
        except (ValueError, RecursionError) as error:
            return ToolResult(f"Error: the arguments are not valid JSON ({error}).", "error")
        if not isinstance(arguments, dict):
            return ToolResult("Error: the arguments must be a JSON object.", "error")
        try:
            async with asyncio.timeout(self.limits.tool_seconds):
                return await self._sandbox.call(call.name, arguments, len(self._calls) + 1, by_user)
        except TimeoutError:
            raise ToolTimeoutError(
                f"The tool {call.name} did not return within {self.limits.tool_seconds:g} s (--tool-seconds)."
            ) from None

    def _add(self, message: Message) -> None:
        self._transcript.append(message)
        if not message.aside:
            self.messages.append(message)

    def _trial(self, verdict: Verdict) -> Trial:
        return Trial(
            task=self.task.id,
            repeat=self._repeat,
            verdict=verdict.result,
            findings=verdict.findings,
            error=verdict.error,
            official=verdict.official,
            official_reason=verdict.official_reason,
            stop=self.stop,
            flags=tuple(sorted(self._flags)),
            calls=self._calls,
            usage={role: usage for role, usage in self.usage.items() if usage.requests},
            refinements=tuple(self.refinements),
            seconds=time.monotonic() - self._started,
            messages=self._transcript,
            journal=self._journal,
        )


class ToolTimeoutError(TrialError):
    pass


def _reached(count: int, limit: int | None, default: int | None) -> bool:
    limit = default if limit is None else limit
    return limit is not None and count >= limit
