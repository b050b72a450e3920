"""tau-bench's results: a JSON list with one object for each trial."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from statebox.episode.trial import Role, Trial
from statebox.grading.trace import Stop
from statebox.models.chat import Message, ToolCall, Usage
from statebox.runs.foreign.common import Source, call_records, repeat_from, verdict_of


class _Function(Struct):
    name: str
    arguments: str


class _Call(Struct):
    function: _Function
    id: str = ""


class _Message(Struct):
    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None


class _Result(Struct):
    task_id: int | str
    reward: float
    traj: list[_Message] = []
    info: dict[str, Any] = {}
    trial: int | None = None


def recognises(record: dict[str, Any]) -> bool:
    return "task_id" in record and "reward" in record


def read(record: dict[str, Any], source: Source) -> Iterator[Trial]:
    result = msgspec.convert(record, _Result)
    messages = [_message(message) for message in result.traj]
    crashed = "error" in result.info
    roles: dict[Role, str] = {"agent": "assistant", "user": "user"}
    yield Trial(
        task=str(result.task_id),
        repeat=repeat_from(result.trial),
        verdict="error" if crashed else verdict_of(result.reward),
        error=str(result.info["error"]) if crashed else None,
        official_reason=None if crashed else f"reward {result.reward:g}",
        stop="error" if crashed else _stop(result, messages),
        calls=call_records(messages),
        # The file holds no tokens and no agent's cost, and its `user_cost` is often one request's alone.
        usage={
            role: Usage(requests=sum(message.role == speaker for message in messages), cost=None)
            for role, speaker in roles.items()
        },
        messages=messages,
    )


def _message(message: _Message) -> Message:
    content = message.content or ""
    calls = tuple(ToolCall(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or ())
    failed = message.role == "tool" and content.startswith(("Error", "Unknown action"))
    return Message(message.role, content, calls, message.tool_call_id, failed)


def _stop(result: _Result, messages: list[Message]) -> Stop | None:
    if result.info.get("reward_info", True) is None:  # It is graded only when the conversation ends.
        return "step_limit"
    if not messages:
        return None
    return "user_left" if messages[-1].role == "user" else "agent_done"
