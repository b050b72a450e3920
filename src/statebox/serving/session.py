"""One served episode: actions in, observations out. No observation holds a finding or a fault's details."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from statebox.episode.episode import Episode
from statebox.episode.relay import Move, Relay
from statebox.episode.trial import Trial
from statebox.errors import InputError, TrialError
from statebox.grading.trace import Stop
from statebox.hosting.endpoints import ToolAnswer, ToolRequest
from statebox.models.chat import Message, ToolCall
from statebox.models.wire import messages_json
from statebox.redaction import redact
from statebox.serving.protocol import (
    Action,
    CallResult,
    CallTool,
    Finish,
    ListTools,
    Observation,
    Refusal,
    Result,
    State,
    SubmitMessage,
    SubmittedCall,
    Tool,
    ToolFailure,
)

_STOPS: dict[str, Stop] = {
    "agent_limit": "step_limit",
    "step_limit": "step_limit",
    "token_limit": "token_limit",
    "context_limit": "context_limit",
    "agent_crashed": "agent_crashed",
}
_REWARDS = {"pass": 1.0, "fail": 0.0}
_FAULT = "The episode has no verdict, through no fault of the agent's. The server's log says why."


class Session:
    def __init__(self, episode: Episode, id: str, idle_seconds: float, official: bool) -> None:
        self.id = id
        self.metadata: dict[str, Any] = {"episode_id": id}
        self.trial: Trial | None = None
        self._episode = episode
        self._official = official
        self._relay = Relay(episode, idle_seconds)
        self._steps = 0

    def start(self, when_over: Callable[["Session"], None]) -> None:
        self._playing = asyncio.create_task(self._play())
        self._playing.add_done_callback(lambda _: when_over(self))

    async def _play(self) -> None:
        try:
            self.trial = await self._relay.play()
        except Exception as error:  # Such as a wrong key for the judge. Other episodes may not need it.
            reason = str(error) if isinstance(error, InputError) else redact(repr(error))
            self.trial = self._episode.abandon("error", reason)

    async def close(self) -> None:
        self._playing.cancel()
        await asyncio.wait([self._playing])

    async def opening(self) -> Result:
        await self._relay.send(None)
        messages = self._episode.messages
        system = [message.content for message in messages if message.role == "system"]
        return await self._result(
            "reset",
            task=next((m.content for m in reversed(messages) if m.role == "user"), None),
            system_instructions=system[0] if system else None,
            bot_instructions="\n\n".join(system[1:]) or None,
            tools=self._tools(),
        )

    async def step(self, action: Action) -> Result:
        if isinstance(action, ListTools):
            await self._relay.send(None)
            return await self._result("tools", tools=self._tools())
        if isinstance(action, CallTool):
            return await self._call(action)
        if isinstance(action, SubmitMessage):
            return await self._say(action)
        await self._relay.send(_ending(action))
        return await self._result("terminal")

    async def call_over_mcp(self, request: ToolRequest) -> ToolAnswer:
        results = await self._act("", [SubmittedCall(request.name, request.arguments)])
        if not results:
            raise TrialError("The episode is over.")
        return ToolAnswer(results[0].content, results[0].is_error)

    def state(self) -> State:
        state = State(self.id, self._steps, self._episode.task.id, "active")
        if self._playing.done():
            state.system_error = self._verdict() == "error"
            state.status = "error" if state.system_error else "done"
        return state

    async def _act(self, text: str, calls: Sequence[SubmittedCall]) -> list[Message]:
        self._steps += not self._relay.is_over
        return await self._relay.send(Message("assistant", text, tuple(map(self._tool_call, calls))))

    def _tool_call(self, call: SubmittedCall) -> ToolCall:
        # The episode refuses arguments that are no JSON, so a call that could not be parsed never runs.
        arguments = call.arguments if call.parse_error is None else f"<{call.parse_error}>"
        return self._relay.tool_call(call.name, arguments, call.call_id)

    async def _call(self, action: CallTool) -> Result:
        calls = action.parallel_tool_calls or [
            SubmittedCall(action.tool_name or "", action.arguments, action.call_id)
        ]
        answers = await self._act("", calls)
        results = [
            CallResult(call.name, answer.call_id or "", answer.content, self._failure(call, answer))
            for call, answer in zip(calls, answers, strict=False)
        ]
        if len(answers) > len(calls):
            results[-1].direct_response = answers[-1].content
        if action.parallel_tool_calls or not results:
            return await self._result("tool_batch", tool_results=results or None)
        (only,) = results
        return await self._result(
            "tool",
            tool_name=only.name,
            call_id=only.call_id,
            tool_result=only.content,
            tool_error=only.tool_error,
            direct_response=only.direct_response,
        )

    def _failure(self, call: SubmittedCall, answer: Message) -> ToolFailure | None:
        if not answer.is_error:
            return None
        if call.parse_error is not None:
            return "invalid_args"
        is_known = any(tool.name == call.name for tool in self._episode.task.tools)
        return "execution_error" if is_known else "tool_not_found"

    async def _say(self, action: SubmitMessage) -> Result:
        calls = action.terminal_tool_calls
        if calls and not any(call.name in self._episode.task.etiquette.ending_tools for call in calls):
            raise Refusal("VALIDATION_ERROR", "None of terminal_tool_calls ends a turn. Use call_tool.")
        answers = await self._act(action.content or "", calls)
        said = answers[-1].content if answers else None
        return await self._result("user", response=action.content, user_message=said)

    def _tools(self) -> list[Tool]:
        return [Tool(tool.name, tool.description, tool.parameters) for tool in self._episode.task.tools]

    def _verdict(self) -> str:
        if self.trial is None:
            return "error"
        return (self.trial.official or "error") if self._official else self.trial.verdict

    async def _result(self, kind: Any, **fields: Any) -> Result:
        reward, metadata = None, self.metadata
        if done := self._relay.is_over:
            await asyncio.wait([self._playing])
            kind, verdict = "terminal", self._verdict()
            reward = _REWARDS.get(verdict)
            is_fault = reward is None
            fields |= {
                "finish_reason": self._episode.stop,
                "reward_type": "system_error" if is_fault else verdict,
                "system_error": is_fault,
                "test_summary": {
                    "passed": verdict == "pass",
                    "graded": not is_fault,
                    "is_system_error": is_fault,
                },
                "error": (self._relay.abandoned or _FAULT) if is_fault else None,
            }
            if self.trial:
                metadata = metadata | {"verdict": self.trial.verdict, "official": self.trial.official}
        observation = Observation(
            kind=kind,
            task_uid=self._episode.task.id,
            steps_taken=self._steps,
            messages=messages_json(self._episode.messages, ()),
            metadata=metadata,
            **fields,
        )
        return Result(observation, reward, done, metadata)


def _ending(action: Finish) -> Move:
    """A harness that gives up for a fault of its own must not earn the agent a 0."""
    if "error" in action.reason.lower():
        return TrialError(f"The client gave up: {action.reason[:200]}")
    return _STOPS.get(action.reason, "agent_done")
